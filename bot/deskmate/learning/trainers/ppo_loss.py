"""The arithmetic of PPO. Tensors have a row for each reply and a column for each token; `mask` leaves out padding."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class PPOConfig:
    kl: float = 0.05
    clip: float = 0.2
    value_weight: float = 0.1
    gamma: float = 1.0
    lam: float = 0.95


def token_rewards(scores: Tensor, logprobs: Tensor, reference: Tensor, mask: Tensor, config: PPOConfig) -> Tensor:
    """Each token gets a KL penalty against the reference policy, and the last one also gets the reply's score."""
    rewards = -config.kl * (logprobs - reference) * mask
    return rewards.scatter_add(1, mask.sum(1, keepdim=True) - 1, scores[:, None])


def advantages_and_returns(rewards: Tensor, values: Tensor, mask: Tensor, config: PPOConfig) -> tuple[Tensor, Tensor]:
    """Generalized advantage estimation (Schulman and others, 2016, equation 16). After the end, the value is 0."""
    values = values * mask
    next_values = torch.cat([values[:, 1:], torch.zeros_like(values[:, :1])], 1)
    td_errors = (rewards + config.gamma * next_values - values) * mask
    advantages, running = torch.zeros_like(values), torch.zeros_like(values[:, 0])
    for column in reversed(range(values.shape[1])):
        advantages[:, column] = running = td_errors[:, column] + config.gamma * config.lam * running
    return advantages, advantages + values


def whitened(advantages: Tensor, mask: Tensor) -> Tensor:
    real = advantages[mask]
    return (advantages - real.mean()) / (real.std(correction=0) + 1e-6) * mask


def ppo_loss(
    logprobs: Tensor,
    values: Tensor,
    old_logprobs: Tensor,
    old_values: Tensor,
    advantages: Tensor,
    returns: Tensor,
    mask: Tensor,
    config: PPOConfig,
) -> dict[str, Tensor]:
    """The clipped objective (Schulman and others, 2017, equation 7), and a value loss that is clipped alike."""
    ratio = (logprobs - old_logprobs)[mask].exp()
    clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
    policy_loss = -torch.minimum(ratio * advantages[mask], clipped * advantages[mask]).mean()
    near_values = old_values + (values - old_values).clamp(-config.clip, config.clip)
    value_loss = torch.maximum((values - returns) ** 2, (near_values - returns) ** 2)[mask].mean() / 2
    return {
        "loss": policy_loss + config.value_weight * value_loss,
        "value_loss": value_loss,
        "clipped_share": (ratio != clipped).float().mean(),
    }
