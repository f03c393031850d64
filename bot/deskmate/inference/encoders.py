"""The small models that embed, rerank, judge entailment and extract answers, on ONNX Runtime."""

import asyncio
import functools
import logging
import re
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deskmate.inference import hub

log = logging.getLogger(__name__)

Vector = NDArray[np.float32]

EMBEDDER = "intfloat/e5-small-v2"
"""For intent and history, whichever embedder the search uses."""
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MULTILINGUAL_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
ENTAILMENT = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
PARAPHRASE = "sentence-transformers/all-MiniLM-L6-v2"
"""Was trained on duplicate questions, among other pairs. It is loaded only once there are questions to compare."""
EXTRACTOR = "deepset/roberta-base-squad2"
"""Marks the answer to a question in a text, and was trained to mark none where the text only comes close."""
_TOKENIZERS = {EXTRACTOR: "FacebookAI/roberta-base"}  # For a model that has its parent's in an older format only.
MAX_TOKENS = 384
_KEEPS_LENGTH = "keeps-length"  # Marks an embedder whose vectors are not meant to be scaled to length 1.
_PASSAGES_AT_ONCE = 16
_LINES_KEPT, _QUESTIONS_KEPT = 10_000, 64
_TUNED_KEPT = 16  # Each takes 35 MB.
_MODELS_KEPT = 8
_GRAPH_VERSION = 1  # Raise it when bert_graph.py changes what it writes.


class Inference(NamedTuple):
    """How likely a premise is to do each to a statement, in the order of that model's labels."""

    entails: float
    leaves_open: float
    contradicts: float


def encoder_folder(name: str, cache: Path) -> Path:
    return cache / "encoders" / f"{hub.cache_name(name)}.v{_GRAPH_VERSION}"


def write_encoder(checkpoint: Path, folder: Path, tokenizer: Path | None = None) -> Path:
    from deskmate.inference.bert_graph import write_graph

    write_graph(checkpoint, folder / "model.onnx")
    shutil.copy((tokenizer or checkpoint) / "tokenizer.json", folder)
    modules = checkpoint / "modules.json"
    if modules.exists() and "Normalize" not in modules.read_text("utf-8"):
        (folder / _KEEPS_LENGTH).touch()
    return folder


@functools.lru_cache(_MODELS_KEPT)
def load_encoder(folder: Path, modified: int) -> tuple[Any, Any]:
    """The tokenizer and the session. A process shares them between its apps, since each takes up to 400 MB."""
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.encode_special_tokens = True  # "[SEP]" in a question is text.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return tokenizer, onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])


class Encoder:
    """One model, built and loaded on first use. Each text takes one thread of the executor."""

    def __init__(self, name: str, folder: Path, executor: Executor) -> None:
        self.name = name
        self.folder = folder
        self._executor = executor
        self._loading = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None

    async def run(self, texts: Sequence[str | tuple[str, str]]) -> Vector:
        """One row of output for each text or pair."""
        loop = asyncio.get_running_loop()
        if not self._loaded:
            await asyncio.to_thread(self._load)
        return np.array(
            await asyncio.gather(*(loop.run_in_executor(self._executor, self._run, text) for text in texts))
        )

    def vocabulary(self) -> dict[str, int]:
        return dict(self._load()[0].get_vocab())

    def _run(self, text: str | tuple[str, str]) -> Vector:
        tokenizer, session = self._load()
        encoding = tokenizer.encode(*text) if isinstance(text, tuple) else tokenizer.encode(text)
        inputs = {"tokens": encoding.ids, "types": encoding.type_ids, "positions": range(len(encoding.ids))}
        output: Vector = session.run(None, {name: np.array([row], np.int64) for name, row in inputs.items()})[0][0]
        return output

    def _load(self) -> tuple[Any, Any]:
        with self._loading:
            if not self._loaded:
                hub.build_once(self.folder, self._build)
                self._loaded = load_encoder(self.folder, (self.folder / "model.onnx").stat().st_mtime_ns)
            return self._loaded

    def _build(self, scratch: Path) -> Path:
        log.info("Downloading and converting %s (once)", self.name)
        checkpoint = hub.download(self.name, [*hub.WEIGHT_FILES, "modules.json", "1_Pooling/config.json"])
        tokenizer = hub.download(_TOKENIZERS[self.name], ["tokenizer.json"]) if self.name in _TOKENIZERS else None
        return write_encoder(checkpoint, scratch, tokenizer)


class Embedder(Encoder):
    def __init__(self, name: str, folder: Path, executor: Executor) -> None:
        super().__init__(name, folder, executor)
        self._lines: dict[str, Vector] = {}
        self._questions: dict[str, Vector] = {}

    async def lines(self, texts: Sequence[str]) -> Vector:
        """As `passages`, but the latest are kept: a course's questions come back to the same few hundred."""
        found = {text: self._lines.pop(text) for text in texts if text in self._lines}
        new = list(set(texts) - found.keys())
        found.update(zip(new, await self.passages(new), strict=True))
        self._lines |= found
        for text in list(islice(self._lines, max(len(self._lines) - _LINES_KEPT, 0))):
            del self._lines[text]
        return np.array([found[text] for text in texts])

    async def question(self, text: str) -> Vector:
        """The latest few are kept, because several steps embed the same message."""
        if text not in self._questions:
            [vector] = await self._embed("query", [text])
            self._questions = dict([*self._questions.items(), (text, vector)][-_QUESTIONS_KEPT:])
        return self._questions[text]

    async def passages(self, texts: Sequence[str]) -> list[Vector]:
        # A few at a time, so that a student's question never queues behind a whole book.
        batches = (texts[start : start + _PASSAGES_AT_ONCE] for start in range(0, len(texts), _PASSAGES_AT_ONCE))
        return [vector for batch in batches for vector in await self._embed("passage", batch)]

    async def _embed(self, role: str, texts: Sequence[str]) -> list[Vector]:
        prefix = f"{role}: " if re.search(r"\be5\b", self.name) else ""  # That family was trained with them.
        rows = await self.run([prefix + text for text in texts])
        keeps_length = (self.folder / _KEEPS_LENGTH).exists()
        return list(rows if keeps_length else rows / np.linalg.norm(rows, axis=1, keepdims=True))


class Encoders:
    def __init__(self, cache: Path, executor: Executor) -> None:
        self.embedder = functools.cache(lambda name: Embedder(name, encoder_folder(name, cache), executor))
        self.reranker, self.multilingual_reranker, self.entailment, self.extractor = (
            Encoder(name, encoder_folder(name, cache), executor)
            for name in (RERANKER, MULTILINGUAL_RERANKER, ENTAILMENT, EXTRACTOR)
        )
        self.tuned = functools.lru_cache(_TUNED_KEPT)(lambda folder: Encoder(str(folder), folder, executor))

    async def embed_question(self, text: str) -> Vector:
        return await self.embedder(EMBEDDER).question(text)

    async def relevance(self, question: str, passages: Sequence[str], *, english: bool = True) -> list[float]:
        """Logits, from about -11 for unrelated text to +11."""
        reranker = self.reranker if english else self.multilingual_reranker
        return [float(row[0]) for row in await reranker.run([(question, passage) for passage in passages])]

    async def infer(self, premise: str, statement: str) -> Inference:
        odds = np.exp((await self.entailment.run([(premise, statement)]))[0])
        return Inference(*map(float, odds / odds.sum()))

    async def likeness(self, one: str, other: str) -> float:
        """The cosine of two short texts, from about 0 for unrelated ones to 1."""
        embedder = self.embedder(PARAPHRASE)
        return float(await embedder.question(one) @ await embedder.question(other))

    async def answerability(self, question: str, text: str) -> float:
        """By how many logits the best answer in the text beats "no answer", for which the first token stands."""
        [scores] = await self.extractor.run([(question, text)])
        return float(scores[1:].max(axis=0).sum() - scores[0].sum())

    def english_words(self) -> list[str]:
        """The 20,000 or so that the reranker knows whole, which makes a dictionary of common words."""
        return [word for word in self.reranker.vocabulary() if word.isascii() and word.isalpha()]
