"""The generator's stages, in the prompt of a model that can judge, on tiny random models of other families."""

import json
from dataclasses import asdict

import pytest
import transformers
from safetensors.torch import load_file

from deskmate.answering.dry_run import DryRun
from deskmate.inference import hub
from deskmate.inference.base_weights import base_weights
from deskmate.inference.encoders import RERANKER
from deskmate.inference.registry import Tuning
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.job_folder import JobFolder, TrainingJob
from deskmate.learning.rated_questions import RatedAnswer, RatedQuestion
from deskmate.learning.trainers.__main__ import main

RULES = "Late essays are not accepted.\nThe essay is due on May 4.\nYou may retake the quiz if you were ill."
ANSWERS = {
    "When is the essay due?": ("The essay is due on May 4.", "Answer: The essay is due on May 4."),
    "Can I hand in a late essay?": ("No. Late essays are not accepted.", "No: Late essays are not accepted."),
    "Can I retake the quiz?": (
        "It depends. You may retake the quiz if you were ill.",
        "Depends: You may retake the quiz if you were ill.",
    ),
    "Is there a car park?": ("no answer", "Missing"),
    "Who marks the poster?": ("no answer", "Missing"),
}


def rated(question, right):
    answers = [RatedAnswer(right, 3, True, ""), RatedAnswer("Yes. I like trains.", -3, True, "")]
    return RatedQuestion(None, question, [RULES], answers, [(0, 1, 3)], frozenset(), 2)


@pytest.mark.slow
async def test_each_stage_takes_a_step_in_the_grounded_prompt(app, tmp_path, monkeypatch):
    async def can_judge():
        return True

    monkeypatch.setattr(app.engine, "can_judge", can_judge)
    monkeypatch.setattr("deskmate.learning.examples.GROUNDED_TOKENS", 6)
    builder = ExampleBuilder(DryRun(app.conversation), app.pool)
    questions, rows = [rated(question, right) for question, (right, _) in ANSWERS.items()], {}
    for method in ("sft", "ppo", "dpo"):
        fields = [example.fields for example in await getattr(builder, f"for_{method}")(questions, Tuning())]
        rows[method] = [{**row, "weight": 1, "prompt": await app.engine.render(row["prompt"])} for row in fields]
        assert rows[method] and all("Begin with one word" in row["prompt"] for row in rows[method])
    wanted = [completion for _, completion in ANSWERS.values()]
    assert [row["completion"] for row in rows["sft"]] == [row["chosen"] for row in rows["dpo"]] == wanted

    tokenizer = transformers.AutoTokenizer.from_pretrained(base_weights(app.settings))
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "vocab_size": len(tokenizer)}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "pad_token_id": 0, "eos_token_id": 2}
    reward = str(hub.download(RERANKER, hub.WEIGHT_FILES))
    for family in ("qwen2", "phi3"):
        base, start, before = tmp_path / family, None, None
        config = transformers.AutoConfig.for_model(family, **sizes)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(base)
        tokenizer.save_pretrained(base)
        for method, train in rows.items():
            (folder := JobFolder(base / method)).path.mkdir()
            job = TrainingJob(method, str(base), train, steps=1, adapter=start, reward=reward)
            folder.job_file.write_text(json.dumps(asdict(job)))
            main(str(folder.path))
            weights = load_file(folder.weights / "adapter_model.safetensors")
            after = sum(weight.abs().sum() for name, weight in weights.items() if "lora_B" in name)
            assert len(folder.curve()) == 1 and after not in (0, before), (family, method)
            start, before = str(folder.weights), after
