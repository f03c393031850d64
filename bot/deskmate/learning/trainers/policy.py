"""The policy: the chat model with its LoRA adapter. Prompts arrive already rendered by the engine's template."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from deskmate.learning.job_folder import TrainingJob
from deskmate.learning.trainers.loop import has_bfloat16

RANK = 16
Tokens = list[int]


@dataclass(frozen=True)
class PolicyOutput:
    """Each tensor has a row for each reply, and a column for each of its tokens."""

    logprobs: Tensor
    states: Tensor
    """The hidden state from which each token was predicted."""
    mask: Tensor


def load_tokenizer(job: TrainingJob) -> Any:
    return AutoTokenizer.from_pretrained(job.base)


def load_adapted(job: TrainingJob) -> Any:
    """Loads the base model with the job's adapter, or with a new one. The adapter is always in float32."""
    base = AutoModelForCausalLM.from_pretrained(job.base, dtype=torch.bfloat16 if has_bfloat16() else torch.float32)
    if job.adapter:
        return PeftModel.from_pretrained(base, job.adapter, is_trainable=True)
    return get_peft_model(base, LoraConfig(r=RANK, lora_alpha=RANK, target_modules="all-linear", task_type="CAUSAL_LM"))


def save_adapter(model: Any, folder: Path) -> None:
    model.save_pretrained(folder, selected_adapters=["default"], save_embedding_layers=False)


def escape_special_tokens(reply: str, tokenizer: Any) -> str:
    """Breaks up any special token that a user's text spells out, so that it is tokenized as plain text."""
    for special in tokenizer.added_tokens_encoder:
        reply = reply.replace(special, f"{special[0]}\u200b{special[1:]}")
    return reply


class Policy(torch.nn.Module):
    def __init__(self, job: TrainingJob) -> None:
        super().__init__()
        self.model = load_adapted(job).eval()
        self.tokenizer = load_tokenizer(job)
        self.end: int = self.tokenizer.eos_token_id

    def prompt_tokens(self, prompt: str) -> Tokens:
        return list(self.tokenizer(prompt, add_special_tokens=False).input_ids)

    def reply_tokens(self, reply: str) -> Tokens:
        return [*self.prompt_tokens(escape_special_tokens(reply, self.tokenizer)), self.end]

    def evaluate(self, prompts: Sequence[Tokens], replies: Sequence[Tokens]) -> PolicyOutput:
        """The replies' log-probabilities. Each prompt has the same number of replies, listed next to each other."""
        cache, attention, last = self._prefill(prompts, len(replies) // len(prompts))
        targets, mask = self._padded(replies, "right")
        states = self._step(torch.cat([last, targets[:, :-1]], 1), torch.cat([attention, mask], 1), cache)
        # Logits for padding would cost as much as a quarter of a small model.
        logits = self.model.get_output_embeddings()(states[mask]).float()
        logprobs = -torch.nn.functional.cross_entropy(logits, targets[mask], reduction="none")
        return PolicyOutput(logprobs.new_zeros(mask.shape).masked_scatter(mask, logprobs), states, mask)

    @torch.no_grad()
    def generate(self, prompts: Sequence[Tokens], each: int, most_tokens: int, *, greedy: bool = False) -> list[Tokens]:
        """Samples `each` replies for every prompt. A reply that is complete ends with the end token."""
        cache, attention, last = self._prefill(prompts, each)
        replies: list[Tokens] = [[] for _ in last]
        writing = torch.arange(len(last), device=last.device)
        for _ in range(most_tokens):
            attention = torch.cat([attention, torch.ones_like(last, dtype=torch.bool)], 1)
            logits = self.model.get_output_embeddings()(self._step(last, attention, cache)[:, -1]).float()
            last = logits.argmax(-1, keepdim=True) if greedy else torch.multinomial(logits.softmax(-1), 1)
            for row, token in zip(writing.tolist(), last[:, 0].tolist(), strict=True):
                replies[row].append(token)
            unfinished = (last[:, 0] != self.end).nonzero()[:, 0]
            if not len(unfinished):
                break
            if len(unfinished) < len(last):
                cache.batch_select_indices(unfinished)
                writing, attention, last = writing[unfinished], attention[unfinished], last[unfinished]
        return replies

    def _prefill(self, prompts: Sequence[Tokens], each: int) -> tuple[Any, Tensor, Tensor]:
        """Fills the KV cache up to each prompt's last token. The shared prefix, about half of a prompt, runs once."""
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        shared = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
        cache = DynamicCache()
        tokens, attention = self._padded([shared], "left")
        self._step(tokens, attention, cache)
        cache.batch_repeat_interleave(len(prompts))
        tokens, mask = self._padded([prompt[len(shared) :] for prompt in prompts], "left")
        attention = torch.cat([attention.expand(len(prompts), -1), mask[:, :-1]], 1)
        if tokens.shape[1] > 1:
            self._step(tokens[:, :-1], attention, cache)
        cache.batch_repeat_interleave(each)
        return cache, attention.repeat_interleave(each, 0), tokens[:, -1:].repeat_interleave(each, 0)

    def _step(self, tokens: Tensor, attention: Tensor, cache: Any) -> Tensor:
        positions = (attention.cumsum(1) - 1)[:, -tokens.shape[1] :]
        decoder = self.model.get_base_model().model
        with torch.autocast(tokens.device.type, torch.bfloat16, enabled=decoder.dtype == torch.bfloat16):
            states: Tensor = decoder(tokens, attention, positions, cache, use_cache=True).last_hidden_state
        return states.to(decoder.dtype)

    def _padded(self, rows: Sequence[Tokens], side: str) -> tuple[Tensor, Tensor]:
        tokens = pad_sequence([torch.tensor(row) for row in rows], True, -1, side).to(self.model.device)
        return tokens.clamp(min=0), tokens >= 0
