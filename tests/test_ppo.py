"""PPO's arithmetic, against values that were worked out apart from it."""

import math
import random

import pytest
import torch
from torch import tensor

from conftest import TEST_MODEL
from deskmate.inference import hub
from deskmate.learning.job_folder import TrainingJob
from deskmate.learning.trainers.policy import Policy
from deskmate.learning.trainers.ppo_loss import PPOConfig, advantages_and_returns, ppo_loss, token_rewards

MASK = tensor([[True, True, True], [True, False, False]])


def test_the_last_token_earns_the_score_and_each_pays_for_its_divergence():
    ours, reference = tensor([[-1.0, -2, -3], [-1, 9, 9]]), tensor([[-2.0, -2, -1], [-3, 0, 0]])
    rewards = token_rewards(tensor([1.0, -2.0]), ours, reference, MASK, PPOConfig())
    torch.testing.assert_close(rewards, tensor([[-0.05, 0, 1.1], [-2.1, 0, 0]]))


def test_advantages_are_the_discounted_sum_of_the_papers_definition():
    chance = random.Random(1)
    for _ in range(30):
        length, config = chance.randint(1, 7), PPOConfig(gamma=chance.choice([1, 0.9]), lam=chance.choice([0.95, 0, 1]))
        rewards, values = ([chance.uniform(-2, 2) for _ in range(8)] for _ in range(2))
        after = [*values[1:length], 0]
        deltas = [rewards[t] + config.gamma * after[t] - values[t] for t in range(length)]
        expected = [sum((config.gamma * config.lam) ** k * d for k, d in enumerate(deltas[t:])) for t in range(length)]
        got, returns = advantages_and_returns(
            tensor([rewards]), tensor([values]), torch.arange(8)[None] < length, config
        )
        assert got[0, :length].tolist() == pytest.approx(expected, abs=1e-5)
        assert (returns - got)[0, :length].tolist() == pytest.approx(values[:length], abs=1e-5)


def test_the_loss_clips_only_what_would_gain_from_moving_further():
    # Ratios 1.5, 0.5, 1.5 and 1.1 with advantages 2, 2, -1 and 1 give 2.4, 1, -1.5 and 1.1, whose mean is 0.75.
    logprobs = tensor([[math.log(1.5), math.log(0.5), math.log(1.5)], [math.log(1.1), 5, 5]], requires_grad=True)
    advantages = tensor([[2.0, 2, -1], [1, 7, 7]])
    # From 0, with returns of 1: 0.9 counts as 0.2. The squared errors are 0.64, 0.81, 4 and 1, half of whose mean is
    # 0.80625.
    values, zeros = tensor([[0.9, 0.1, -1], [0, 7, 7]]), torch.zeros(2, 3)
    result = ppo_loss(logprobs, values, zeros, zeros, advantages, torch.ones(2, 3), MASK, PPOConfig())
    assert result["loss"].item() == pytest.approx(-0.75 + 0.080625)
    result["loss"].backward()
    torch.testing.assert_close(logprobs.grad, tensor([[0, -0.25, 0.375], [-0.275, 0, 0]]))


@pytest.mark.slow
@torch.no_grad()
def test_a_batch_with_a_shared_start_reads_as_each_reply_alone():
    policy = Policy(TrainingJob("sft", str(hub.download(TEST_MODEL, hub.WEIGHT_FILES)), [])).float()
    prompts = [policy.prompt_tokens(f"The exam is {rest}") for rest in ("on", "held in the big hall at")]
    replies = [policy.reply_tokens(text) for text in (" May 3.", " Friday", " noon, they say.", " ten")]
    output = policy.evaluate(prompts, replies)
    for row, reply in enumerate(replies):
        prompt = prompts[row // 2]
        alone = policy.model(tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        torch.testing.assert_close(
            output.logprobs[row, : len(reply)], alone[range(len(reply)), reply], atol=1e-3, rtol=0
        )
