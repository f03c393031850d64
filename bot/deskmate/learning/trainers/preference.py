"""DPO on rows of `prompt`, `chosen` and `rejected`, and KTO on rows of `prompt`, `completion` and `label`, by trl."""

import math
import shutil
from typing import Any

import trl
from datasets import Dataset
from transformers import TrainerCallback

from deskmate.learning.job_folder import Method, Row
from deskmate.learning.trainers.loop import TrainingLoop, has_bfloat16
from deskmate.learning.trainers.policy import escape_special_tokens, load_adapted, load_tokenizer, save_adapter

ROWS_A_STEP = 2  # KTO needs two, to estimate its divergence from the other's completion.
LEARNING_RATE, RATE_WITH_SFT = 5e-5, 4e-4
_ROWS_READ, _MOST_EPOCHS = 200, 2
_PLOTTED = {"loss": "loss", "rewards/margins": "margin", "rewards/accuracies": "agreement", "kl": "kl"}
_WHOLE = "whole"  # Marks a checkpoint that was written to its end.


class _LoopCallback(TrainerCallback):  # type: ignore[misc]
    """Gives trl's own loop the curve, the checkpoints and the pauses that the other methods get from loop.py."""

    def __init__(self, loop: TrainingLoop) -> None:
        self._run = loop

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._run.give_way()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # All processes take part in saving, so they cannot each go by their own clock.
        is_alone = self._run.accelerator.num_processes == 1
        control.should_save = (
            self._run.is_checkpoint_due(state.global_step) if is_alone else state.global_step % 20 == 1
        )

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            latest = self._run.folder.checkpoints / f"checkpoint-{state.global_step}"
            (latest / _WHOLE).touch()
            for older in set(latest.parent.glob("checkpoint-*")) - {latest}:
                shutil.rmtree(older)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if "loss" in logs:
            plotted = {ours: float(logs[theirs]) for theirs, ours in _PLOTTED.items() if theirs in logs}
            self._run.record(state.global_step, state.max_steps, plotted)


def train(loop: TrainingLoop) -> Row:
    job, tokenizer = loop.job, load_tokenizer(loop.job)
    replies = ("chosen", "rejected", "completion")
    rows = [
        {key: escape_special_tokens(text, tokenizer) if key in replies else text for key, text in r.items()}
        for r in job.train
    ]
    epochs = min(math.ceil(_ROWS_READ / len(rows)), _MOST_EPOCHS)
    steps = math.ceil(epochs * len(rows) / ROWS_A_STEP / loop.accelerator.num_processes)
    options: dict[str, Any] = {
        "output_dir": str(loop.folder.checkpoints),
        "max_steps": min(steps, job.steps or steps),
        "per_device_train_batch_size": ROWS_A_STEP,
        "learning_rate": RATE_WITH_SFT if job.imitates else LEARNING_RATE,
        "seed": job.seed,
        "max_length": None,  # The default would cut the reply off a long prompt.
        "bf16": has_bfloat16() and loop.accelerator.mixed_precision != "fp16",
        "fp16": loop.accelerator.mixed_precision == "fp16",
        "use_cpu": loop.accelerator.device.type == "cpu",
        "gradient_checkpointing": False,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    if job.method == Method.DPO:
        losses = ["sigmoid", "sft"] if job.imitates else ["sigmoid"]
        kind, config = trl.DPOTrainer, trl.DPOConfig(loss_type=losses, **options)
    else:
        # Most thumbs are up, so the weights give both classes the same total.
        ups = sum(row["label"] for row in job.train)
        weights = {"desirable_weight": len(rows) / 2 / ups, "undesirable_weight": len(rows) / 2 / (len(rows) - ups)}
        kind, config = trl.KTOTrainer, trl.KTOConfig(**weights, **options)
    model = load_adapted(job)
    trainer = kind(
        model,
        args=config,
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
        callbacks=[_LoopCallback(loop)],
    )
    whole = next(loop.folder.checkpoints.glob(f"*/{_WHOLE}"), None)
    trainer.train(resume_from_checkpoint=str(whole.parent) if whole else None)
    if loop.accelerator.is_main_process:
        save_adapter(model, loop.folder.weights)
    return {}
