"""Local models that think. Each template has the shape of a published family's, and each model is a fixed chain."""

import pytest

from engines import Watched, asking
from tiny_models import chain_model

ANSWERS = {"\n\n": "Y", "<|message|>": "Y", "Y": "e", "e": "s"}
REASONS = {"\n": "N", "N": "o", "o": "</think>", "</think>": "\n\n"}
OPENS = REASONS | {"\n": "<think>", "<think>": "N"}


def template(prompt="", reply=""):
    return (
        "{% for m in messages %}<|im_start|>{{ m.role }}{{ '\\n' }}"
        "{% if m.role == 'assistant' %}" + reply + "{% endif %}{{ m.content }}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}" + prompt + "{% endif %}"
    )


SHOWS_REASONING = "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{{ '\\n\\n' }}{% endif %}"
SWITCHED = "{% if '/think' not in messages[0].content %}<think></think>{{ '\\n\\n' }}{% endif %}"
THINKERS = {
    "the prompt opens a thought, as in DeepSeek-R1": (template("<think>{{ '\\n' }}"), REASONS),
    "the reply has a channel, as in gpt-oss": (template(reply="<|channel|>final<|message|>"), REASONS),
    "only past turns show thoughts, as in Seed-OSS": (template(reply=SHOWS_REASONING), OPENS),
    "the template shows nothing, as in Phi-4-reasoning": (template(), OPENS),
    "a link in the instructions switches thinking on, as in SmolLM3": (template(SWITCHED), OPENS),
}


@pytest.mark.parametrize(("chat_template", "follows"), THINKERS.values(), ids=THINKERS)
def test_reasoning_is_neither_the_reply_nor_weighed(tmp_path, chat_template, follows):
    runner = Watched(chain_model(tmp_path / "m.gguf", follows | ANSWERS, template=chat_template))
    question = asking("Is it open book?", system="The book is at example.org/thinkpython.")
    assert runner.run(question) == ["Yes"]

    runner.add(0, question, ["Yes", "No"])
    [[yes, no]] = [e["result"]["weights"] for _ in range(3) for e in runner.step() if "result" in e]
    assert yes > -0.1 > -5 > no


def test_a_model_that_starts_to_think_after_all_is_stopped(tmp_path):
    follows = OPENS | ANSWERS | {"s": "<think>"}
    assert Watched(chain_model(tmp_path / "m.gguf", follows, template=template())).run(asking("Well?")) == ["Yes"]


def test_a_model_that_does_not_think_keeps_its_prompt_and_its_tags(tmp_path):
    follows = {"\n": "A", "A": "<code>", "<code>": "x", "x": "</code>"}
    runner = Watched(chain_model(tmp_path / "m.gguf", follows, template=template()))
    assert runner.vocabulary.text(asking("Well?").messages).endswith("Well?<|im_end|><|im_start|>assistant\n")
    assert runner.run(asking("Well?")) == ["A<code>x</code>"]
