"""PPO against the reward model. A row holds a `prompt`, and the `question` for which replies are judged."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from deskmate.answering.write import GROUNDED_TOKENS, as_statement
from deskmate.learning.job_folder import Row
from deskmate.learning.trainers.judge import Judge
from deskmate.learning.trainers.loop import Objective, Run
from deskmate.learning.trainers.policy import Policy, Tokens, save_adapter
from deskmate.learning.trainers.ppo_loss import Recipe, advantages_and_returns, ppo_loss, token_rewards, whitened
from deskmate.text.facts import figures, figures_backed_by

PROMPTS_A_STEP, REPLIES_A_PROMPT = 4, 4
PROMPTS_AN_UPDATE = 2
LEARNING_RATE = 3e-4
MOST_STEPS = 40
MOST_KL = 8.0  # Nats a reply. Past it, a step follows the penalty alone, and so goes back towards the reference.
_FLAW = 2.0  # What a reply loses if it never ends, or has a figure of its own. The reward model sees no passage.
_HELD_OUT_ROWS = 24


@dataclass(frozen=True)
class Rollout:
    prompts: Sequence[Tokens]
    replies: Sequence[Tokens]
    log_chances: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor
    measures: dict[str, Tensor]


class Reinforcing(Objective):
    def __init__(self, policy: Policy, judge: Judge, start: str) -> None:
        super().__init__()
        self.policy, self.judge, self.recipe = policy, judge.requires_grad_(False).eval(), Recipe()
        policy.model.load_adapter(start, "reference", is_trainable=False)
        policy.model.set_adapter("default")
        self.value_head = torch.nn.Linear(policy.model.config.hidden_size, 1)
        for weight in self.value_head.parameters():
            torch.nn.init.zeros_(weight)

    def minibatches(self, batch: Sequence[Row]) -> Iterator[Rollout]:
        prompts = [self.policy.prompt_tokens(row["prompt"]) for row in batch]
        replies = self.policy.write(prompts, REPLIES_A_PROMPT, GROUNDED_TOKENS)
        with torch.no_grad():
            old = self.policy.read(prompts, replies)
            with self.as_reference():
                reference = self.policy.read(prompts, replies).log_chances
            values, scores = self._values(old.states), self.scores(batch, replies).view(len(batch), -1)
            kl = (old.log_chances - reference).sum(1).mean()
            # A pairwise loss leaves each question's level of reward arbitrary, so only differences count.
            centred = (scores - scores.mean(1, keepdim=True)).flatten() * (kl < MOST_KL)
            rewards = token_rewards(centred, old.log_chances, reference, old.mask, self.recipe)
            advantages, returns = advantages_and_returns(rewards, values, old.mask, self.recipe)
            advantages = whitened(advantages, old.mask)
        measures = {"reward": scores.mean(), "kl": kl, "tokens": old.mask.sum(1).float().mean()}
        for start in range(0, len(batch), PROMPTS_AN_UPDATE):
            rows = slice(start * REPLIES_A_PROMPT, (start + PROMPTS_AN_UPDATE) * REPLIES_A_PROMPT)
            width = max(map(len, replies[rows]))
            chances, worth, gains, totals = (t[rows, :width] for t in (old.log_chances, values, advantages, returns))
            yield Rollout(
                prompts[start : start + PROMPTS_AN_UPDATE], replies[rows], chances, worth, gains, totals, measures
            )

    def forward(self, rollout: Rollout) -> dict[str, Tensor]:
        now = self.policy.read(rollout.prompts, rollout.replies)
        old = rollout.log_chances, rollout.values, rollout.advantages, rollout.returns
        return ppo_loss(now.log_chances, self._values(now.states), *old, now.mask, self.recipe) | rollout.measures

    def scores(self, rows: Sequence[Row], replies: Sequence[Tokens]) -> Tensor:
        asked = [row for row in rows for _ in range(len(replies) // len(rows))]
        texts = list(map(as_statement, self.policy.tokenizer.batch_decode(replies, skip_special_tokens=True)))
        flaws = [
            reply[-1] != self.policy.end or not figures(text) <= figures_backed_by(row["prompt"])
            for row, reply, text in zip(asked, replies, texts, strict=True)
        ]
        scores: Tensor = self.judge([(row["question"], text) for row, text in zip(asked, texts, strict=True)])
        return scores - _FLAW * scores.new_tensor(flaws)

    @contextmanager
    def as_reference(self) -> Iterator[None]:
        """The model as it was before this stage: a second adapter on the same weights."""
        self.policy.model.set_adapter("reference", inference_mode=True)
        try:
            yield
        finally:
            self.policy.model.set_adapter("default")

    def _values(self, states: Tensor) -> Tensor:
        # Scaled to length 1, or one step of the head would move a value further than any reward.
        values: Tensor = self.value_head(torch.nn.functional.normalize(states.float(), dim=-1) * 4)[..., 0]
        return values


def train(run: Run) -> Row:
    job = run.job
    objective = Reinforcing(Policy(job), Judge(job.reward or ""), job.adapter or "")
    epochs = min(math.ceil(MOST_STEPS * PROMPTS_A_STEP / len(job.train)), 3)
    run.fit(objective, run.batches(PROMPTS_A_STEP, epochs)[: job.steps or MOST_STEPS], LEARNING_RATE)
    if run.accelerator.is_main_process:
        save_adapter(objective.policy.model, run.workshop.weights)
    return _held_out_scores(run, objective)


@torch.no_grad()
def _held_out_scores(run: Run, objective: Reinforcing) -> Row:
    """Rewards are of the greedy reply, which is what we serve. The divergence is of sampled ones, as it is defined."""
    policy, rows = objective.policy, run.job.held_out[:_HELD_OUT_ROWS]
    measured: dict[str, list[float]] = {"held_out_reward_before": [], "held_out_reward": [], "held_out_kl": []}
    for batch in (rows[start : start + 2 * PROMPTS_A_STEP] for start in range(0, len(rows), 2 * PROMPTS_A_STEP)):
        run.give_way()
        prompts = [policy.prompt_tokens(row["prompt"]) for row in batch]
        after, sampled = (policy.write(prompts, 1, GROUNDED_TOKENS, greedy=greedy) for greedy in (True, False))
        with objective.as_reference():
            before = policy.write(prompts, 1, GROUNDED_TOKENS, greedy=True)
            reference = policy.read(prompts, sampled).log_chances
        measured["held_out_reward_before"] += objective.scores(batch, before).tolist()
        measured["held_out_reward"] += objective.scores(batch, after).tolist()
        measured["held_out_kl"] += (policy.read(prompts, sampled).log_chances - reference).sum(1).tolist()
    return {name: round(fmean(values), 4) for name, values in measured.items() if values}
