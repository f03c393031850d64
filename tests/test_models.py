"""Converted models against transformers, which reads the same weights its own way."""

import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

from adapters import noisy_adapter
from conftest import TEST_MODEL
from deskmate.errors import DeskmateError
from deskmate.inference import hub
from deskmate.inference.chat_model import ChatModel
from deskmate.inference.encoders import (
    EMBEDDER,
    ENTAILMENT,
    EXTRACTOR,
    MULTILINGUAL_RERANKER,
    RERANKER,
    Encoder,
    encoder_folder,
)
from deskmate.inference.engine.protocol import Generation
from deskmate.settings import Settings
from engines import Watched, divergence

PAIRS = [
    ("When is the exam?", "The exam is on March 3 in Room 204."),
    ("Calculators are not allowed.", "You may use a calculator."),
    ("Late work loses 10% a day.", "There is a penalty for late work."),
]


def weights(name):
    return hub.download(name, hub.WEIGHT_FILES)


async def encode(name, texts):
    with ThreadPoolExecutor(2) as executor:
        return await Encoder(name, encoder_folder(name, Settings().cache), executor).run(texts)


@torch.no_grad()
def reference(kind, name, texts):
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(weights(name)),
        kind.from_pretrained(weights(name), dtype=torch.float32),
    )
    return [model(**tokenizer(*text, return_tensors="pt"))[0][0].numpy() for text in texts]


@pytest.mark.slow
async def test_the_embedder_matches():
    texts = [text for pair in PAIRS for text in pair]
    expected = [
        states.mean(axis=0) for states in reference(transformers.AutoModel, EMBEDDER, [[text] for text in texts])
    ]
    for ours, theirs in zip(await encode(EMBEDDER, texts), expected, strict=True):
        assert ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs) > 0.985


@pytest.mark.slow
@pytest.mark.parametrize("name", [RERANKER, MULTILINGUAL_RERANKER, ENTAILMENT])
async def test_the_cross_encoders_match(name):
    expected = reference(transformers.AutoModelForSequenceClassification, name, PAIRS)
    np.testing.assert_allclose(await encode(name, PAIRS), expected, atol=0.7)


@pytest.mark.slow
async def test_the_extractor_matches():
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.download("FacebookAI/roberta-base", ["*.json"]))
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(weights(EXTRACTOR))
    for pair in PAIRS:
        expected = torch.stack(model(**tokenizer(*pair, return_tensors="pt"))[:2], dim=-1)[0].detach().numpy()
        [ours] = await encode(EXTRACTOR, [pair])
        assert np.corrcoef(ours.ravel(), expected.ravel())[0, 1] > 0.95
        assert abs(ours[0].sum() - expected[0].sum()) < 2  # The score of "no answer", on a scale of about 20.


def test_the_gguf_matches_in_tokens_template_and_logits(model_path):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Is HW 12 due at 11:59?\n\nCafé 🙂"},
    ]
    tokenizer = transformers.AutoTokenizer.from_pretrained(weights(TEST_MODEL))
    tokens = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]
    model = transformers.AutoModelForCausalLM.from_pretrained(weights(TEST_MODEL), dtype=torch.float32)
    expected = model(torch.tensor([tokens])).logits[0, -1].detach().numpy()

    runner = Watched(model_path)
    assert runner.vocabulary.prompt(messages) == tokens
    runner.run(Generation(messages, 1))
    assert divergence(expected, runner.logits[0][0]) < 0.02


def test_an_adapter_moves_the_logits_as_it_does_in_peft_and_only_for_its_own_request(tmp_path, model_path):
    model, runner = noisy_adapter(tmp_path / "a.gguf", 0.04), Watched(model_path)
    messages = [{"role": "user", "content": "When is the exam, and in which room will it be held?"}]
    expected = model(torch.tensor([runner.vocabulary.prompt(messages)])).logits[0, -1].detach().numpy()
    runner.run(*(Generation(messages, 1, adapter=adapter) for adapter in (None, str(tmp_path / "a.gguf"), None)))
    before, adapted, after = (divergence(expected, logits) for [logits] in runner.logits)
    assert adapted < 0.02 < min(before, after) / 5


def test_a_killed_conversion_leaves_no_model_and_the_next_one_finishes(tmp_path, model_path):
    model = ChatModel.named(str(weights(TEST_MODEL)), tmp_path)
    with subprocess.Popen([sys.executable, "-m", "deskmate.inference.build", model.source, model.path]) as builder:
        while not list(tmp_path.rglob("f16.gguf")) and builder.poll() is None:
            time.sleep(0.02)
        builder.kill()
    assert not model.path.exists()

    assert asyncio.run(model.fetch()).read_bytes() == model_path.read_bytes()
    assert list(tmp_path.rglob("*.gguf")) == [model.path]


async def test_weights_of_another_family_are_refused(tmp_path):
    with pytest.raises(DeskmateError, match="Only Llama-family"):
        await ChatModel.named(str(weights(EMBEDDER)), tmp_path).fetch()
