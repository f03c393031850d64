"""PPO against the reward model. A row holds a `prompt`, the `question` that is judged, and a reply's `most_tokens`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from deskmate.answering.verdict import MISSING, VERDICTS
from deskmate.answering.write import as_shown, as_statement
from deskmate.learning.job_folder import Row
from deskmate.learning.trainers.loop import Objective, TrainingLoop
from deskmate.learning.trainers.policy import Policy, Tokens, save_adapter
from deskmate.learning.trainers.ppo_loss import PPOConfig, advantages_and_returns, ppo_loss, token_rewards, whitened
from deskmate.learning.trainers.reward_model import RewardModel
from deskmate.text.facts import figures, figures_backed_by

PROMPTS_A_STEP, REPLIES_A_PROMPT = 4, 4
PROMPTS_AN_UPDATE = 2
LEARNING_RATE = 3e-4
MOST_STEPS = 40
MOST_KL = 8.0  # In nats for a reply. Above it, a step follows only the KL penalty, back towards the reference.
_FLAW_PENALTY = 2.0  # For a reply that has no verdict, never ends or invents a number. The reward model is blind to it.
_HELD_OUT_ROWS = 24


@dataclass(frozen=True)
class Rollout:
    measures: dict[str, Tensor]
    prompts: Sequence[Tokens]
    replies: Sequence[Tokens]
    logprobs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor


class PPOObjective(Objective):
    def __init__(self, policy: Policy, reward_model: RewardModel, start: str) -> None:
        super().__init__()
        self.policy, self.reward_model, self.config = policy, reward_model.requires_grad_(False).eval(), PPOConfig()
        policy.model.load_adapter(start, "reference", is_trainable=False)
        policy.model.set_adapter("default")
        self.value_head = torch.nn.Linear(policy.model.config.hidden_size, 1)
        for weight in self.value_head.parameters():
            torch.nn.init.zeros_(weight)

    def minibatches(self, batch: Sequence[Row]) -> Iterator[Rollout]:
        prompts = [self.policy.prompt_tokens(row["prompt"]) for row in batch]
        replies = self.policy.generate(prompts, REPLIES_A_PROMPT, batch[0]["most_tokens"])
        with torch.no_grad():
            old = self.policy.evaluate(prompts, replies)
            with self.as_reference():
                reference = self.policy.evaluate(prompts, replies).logprobs
            values, scores = self._values(old.states), self.scores(batch, replies).view(len(batch), -1)
            kl = (old.logprobs - reference).sum(1).mean()
            # A pairwise loss leaves each question's level of reward arbitrary, so only differences count.
            centred = (scores - scores.mean(1, keepdim=True)).flatten() * (kl < MOST_KL)
            rewards = token_rewards(centred, old.logprobs, reference, old.mask, self.config)
            advantages, returns = advantages_and_returns(rewards, values, old.mask, self.config)
            advantages = whitened(advantages, old.mask)
        measures = {"reward": scores.mean(), "kl": kl, "tokens": old.mask.sum(1).float().mean()}
        for start in range(0, len(batch), PROMPTS_AN_UPDATE):
            rows = slice(start * REPLIES_A_PROMPT, (start + PROMPTS_AN_UPDATE) * REPLIES_A_PROMPT)
            width = max(map(len, replies[rows]))
            tensors = (tensor[rows, :width] for tensor in (old.logprobs, values, advantages, returns))
            yield Rollout(measures, prompts[start : start + PROMPTS_AN_UPDATE], replies[rows], *tensors)

    def forward(self, rollout: Rollout) -> dict[str, Tensor]:
        now = self.policy.evaluate(rollout.prompts, rollout.replies)
        old = rollout.logprobs, rollout.values, rollout.advantages, rollout.returns
        return ppo_loss(now.logprobs, self._values(now.states), *old, now.mask, self.config) | rollout.measures

    def scores(self, rows: Sequence[Row], replies: Sequence[Tokens]) -> Tensor:
        asked = [row for row in rows for _ in range(len(replies) // len(rows))]
        written = self.policy.tokenizer.batch_decode(replies, skip_special_tokens=True)
        verdicts = [text.partition(":")[0].strip() for text in written]
        texts = [as_shown(verdict, as_statement(text)) for verdict, text in zip(verdicts, written, strict=True)]
        flaws = [
            reply[-1] != self.policy.end
            or verdict not in VERDICTS
            or not figures(text) <= figures_backed_by(row["prompt"])
            for row, reply, verdict, text in zip(asked, replies, verdicts, texts, strict=True)
        ]
        scores: Tensor = self.reward_model([(row["question"], text) for row, text in zip(asked, texts, strict=True)])
        # The reward model has never seen a refusal. It gets 0, between an answer that is rated up and one rated down.
        scores = scores * scores.new_tensor([verdict != MISSING for verdict in verdicts])
        return scores - _FLAW_PENALTY * scores.new_tensor(flaws)

    @contextmanager
    def as_reference(self) -> Iterator[None]:
        """Switches to the reference policy, which is the adapter that this stage started from."""
        self.policy.model.set_adapter("reference", inference_mode=True)
        try:
            yield
        finally:
            self.policy.model.set_adapter("default")

    def _values(self, states: Tensor) -> Tensor:
        # Scaled to length 1, or one step of the head would move a value further than any reward.
        values: Tensor = self.value_head(torch.nn.functional.normalize(states.float(), dim=-1) * 4)[..., 0]
        return values


def train(loop: TrainingLoop) -> Row:
    job = loop.job
    objective = PPOObjective(Policy(job), RewardModel(job.reward or ""), job.adapter or "")
    epochs = min(math.ceil(MOST_STEPS * PROMPTS_A_STEP / len(job.train)), 3)
    loop.fit(objective, loop.batches(PROMPTS_A_STEP, epochs)[: job.steps or MOST_STEPS], LEARNING_RATE)
    if loop.accelerator.is_main_process:
        save_adapter(objective.policy.model, loop.folder.weights)
    return _held_out_scores(loop, objective)


@torch.no_grad()
def _held_out_scores(loop: TrainingLoop, objective: PPOObjective) -> Row:
    """Measures the reward on greedy replies, as they are served, and the KL divergence on sampled ones."""
    policy, rows = objective.policy, loop.job.held_out[:_HELD_OUT_ROWS]
    measured: dict[str, list[float]] = {"held_out_reward_before": [], "held_out_reward": [], "held_out_kl": []}
    for batch in (rows[start : start + 2 * PROMPTS_A_STEP] for start in range(0, len(rows), 2 * PROMPTS_A_STEP)):
        loop.give_way()
        prompts, most_tokens = [policy.prompt_tokens(row["prompt"]) for row in batch], batch[0]["most_tokens"]
        after, sampled = (policy.generate(prompts, 1, most_tokens, greedy=greedy) for greedy in (True, False))
        with objective.as_reference():
            before = policy.generate(prompts, 1, most_tokens, greedy=True)
            reference = policy.evaluate(prompts, sampled).logprobs
        measured["held_out_reward_before"] += objective.scores(batch, before).tolist()
        measured["held_out_reward"] += objective.scores(batch, after).tolist()
        measured["held_out_kl"] += (policy.evaluate(prompts, sampled).logprobs - reference).sum(1).tolist()
    return {name: round(fmean(values), 4) for name, values in measured.items() if values}
