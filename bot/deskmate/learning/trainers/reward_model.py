"""The reward model: a cross-encoder that scores an answer to a question."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForSequenceClassification

from deskmate.inference.encoders import MAX_TOKENS
from deskmate.learning.trainers.loop import has_bfloat16

_TOKENS_AT_ONCE = 640


class RewardModel(torch.nn.Module):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self._tokenizer_file = Path(folder) / "tokenizer.json"
        self._tokenizer = Tokenizer.from_file(str(self._tokenizer_file))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.encode_special_tokens = True
        self.model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
        # The embeddings are frozen: a few hundred ratings would move only their own words, and so overfit.
        self.model.base_model.embeddings.requires_grad_(False)

    def forward(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """Scores question-answer pairs. Texts of like length are batched, since padding costs as much as text."""
        encodings = self._tokenizer.encode_batch(list(pairs))
        order = sorted(range(len(pairs)), key=lambda index: -len(encodings[index].ids))
        scores, done = [], 0
        while done < len(order):
            chunk = [encodings[index] for index in order[done:][: _TOKENS_AT_ONCE // len(encodings[order[done]].ids)]]
            ids, types, mask = (
                pad_sequence([torch.tensor(getattr(row, name)) for row in chunk], True).to(self.model.device)
                for name in ("ids", "type_ids", "attention_mask")
            )
            with torch.autocast(ids.device.type, torch.bfloat16, enabled=has_bfloat16() and self.training):
                scores.append(self.model(input_ids=ids, token_type_ids=types, attention_mask=mask).logits[:, 0])
            done += len(chunk)
        return torch.cat(scores)[torch.tensor(order).argsort()].float()

    @torch.no_grad()
    def rescale(self, factor: float) -> None:
        self.model.classifier.weight *= factor
        self.model.classifier.bias *= factor

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        shutil.copy(self._tokenizer_file, folder)
