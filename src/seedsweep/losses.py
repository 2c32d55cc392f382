"""Targets and losses, as pure functions of network outputs.

Tensors are [rows] or [rows, actions], and a loss is one number per row.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

ILLEGAL = -1e9  # finite, so that probability zero times its logarithm is still zero


def _same_shape(*tensors: Tensor) -> None:
    """Broadcasting [rows] against [rows, 1] would give a wrong loss with no error."""
    if len({tensor.shape for tensor in tensors}) > 1:
        shapes = " and ".join(str(list(tensor.shape)) for tensor in tensors)
        raise ValueError(f"a loss or target needs tensors of one shape, and got {shapes}")


def only_legal(scores: Tensor, legal: Tensor | None) -> Tensor:
    return scores if legal is None else scores.masked_fill(~legal, ILLEGAL)


def chosen(scores: Tensor, actions: Tensor) -> Tensor:
    """Each row's score for its own action. [rows, atoms, actions] gives [rows, atoms]."""
    if scores.ndim == actions.ndim + 2:
        actions = actions.unsqueeze(-1).expand(scores.shape[:-1])
    return scores.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


def dueling_q(advantages: Tensor, values: Tensor) -> Tensor:
    """Q = V + A - mean(A), with the mean over actions (Wang et al. 2016, equation 9)."""
    return advantages + (values - advantages.mean(-1, keepdim=True))


def max_bootstrap(target_q: Tensor) -> Tensor:
    """max_a Q_target(s', a) (Mnih et al. 2015)."""
    return target_q.amax(-1)


def td_target(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """r + γ V(s'), where the discount is 0 after a terminal step."""
    _same_shape(rewards, discounts, next_values)
    return rewards + discounts * next_values


def huber(predictions: Tensor, targets: Tensor) -> Tensor:
    """δ²/2 within 1 of the target, and |δ| - 1/2 beyond."""
    _same_shape(predictions, targets)
    return functional.huber_loss(predictions, targets, reduction="none")


def squared_error(predictions: Tensor, targets: Tensor) -> Tensor:
    _same_shape(predictions, targets)
    return functional.mse_loss(predictions, targets, reduction="none")


def entropy(log_policy: Tensor) -> Tensor:
    return -torch.sum(log_policy.exp() * log_policy, -1)


def log_softmax(logits: Tensor) -> Tensor:
    return logits.log_softmax(-1)


def discounted_sums(terms: Tensor, factors: Tensor) -> Tensor:
    """sums[t] = terms[t] + factors[t] sums[t + 1]. Each pass doubles how far the sums reach."""
    reach = 1
    while reach < len(terms):
        beyond = terms.new_zeros(reach)
        terms = terms + factors * torch.cat([terms[reach:], beyond])
        factors = factors * torch.cat([factors[reach:], beyond])
        reach *= 2
    return terms


def gae(errors: Tensor, continues: Tensor, gamma: float, gae_lambda: float) -> Tensor:
    """Σ (γλ)^k δ[t + k], to the end of the episode or the rollout (Schulman et al. 2016)."""
    return discounted_sums(errors, continues * (gamma * gae_lambda))


def lambda_returns(
    rewards: Tensor, discounts: Tensor, next_values: Tensor, continues: Tensor, lambda_: float
) -> Tensor:
    """G = r + γ ((1 - λ) V(s') + λ G'), or r + γ V(s') where there is no G' (Peng and Williams)."""
    onward = discounts * continues * lambda_
    return discounted_sums(td_target(rewards, discounts - onward, next_values), onward)


def standardised(values: Tensor) -> Tensor:
    """One row has no deviation, and is left as it is."""
    return (values - values.mean()) / (values.std() + 1e-8) if len(values) > 1 else values


def clipped_surrogate(ratios: Tensor, advantages: Tensor, clip_range: float | None) -> Tensor:
    """-min(r A, clip(r, 1 - ε, 1 + ε) A) (Schulman et al. 2017, equation 7)."""
    _same_shape(ratios, advantages)
    if clip_range is None:
        return -ratios * advantages
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    return -torch.minimum(ratios * advantages, clipped * advantages)


def clipped_squared_error(
    values: Tensor, old_values: Tensor, targets: Tensor, clip_range: float | None
) -> Tensor:
    """The larger of the value's error, and that of a value that moved by at most the range."""
    if clip_range is None:
        return squared_error(values, targets)
    clipped = old_values + (values - old_values).clamp(-clip_range, clip_range)
    return torch.maximum(squared_error(values, targets), squared_error(clipped, targets))


def squashed_gaussian(means: Tensor, log_stds: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """a = tanh(μ + σ noise), and its log-density (Haarnoja et al. 2018, equation 21)."""
    unsquashed = means + log_stds.exp() * noise
    gaussian = -0.5 * noise * noise - log_stds - 0.5 * math.log(math.tau)
    # log(1 - tanh²(u)), in a form that stays finite where tanh(u) rounds to 1.
    size = unsquashed.abs()
    log_slope = 2 * (math.log(2) - size - (1 + (-2 * size).exp()).log())
    return unsquashed.tanh(), (gaussian - log_slope).sum(-1)


def projected(returns: Tensor, probs: Tensor, low: float, high: float) -> Tensor:
    """Each return's probability, split between the two nearest atoms, which span low to high."""
    last = probs.shape[1] - 1
    positions = (returns - low) * (last / (high - low))
    below = positions.floor().clamp(0, last - 1)
    to_above = probs * (positions - below)
    shared = torch.zeros_like(probs).scatter_add(1, below.long(), probs - to_above)
    return shared.scatter_add(1, below.long() + 1, to_above)


def kl_divergence(probs: Tensor, log_estimates: Tensor) -> Tensor:
    return (probs * (probs.clamp(min=1e-20).log() - log_estimates)).sum(-1)


def quantile_huber(quantiles: Tensor, targets: Tensor) -> Tensor:
    """Σ_i mean_j |τ_i - 1[δ_ij < 0]| huber(δ_ij) (Dabney et al. 2018, equation 10)."""
    count = quantiles.shape[1]
    levels = (torch.arange(count, device=quantiles.device)[:, None] + 0.5) / count
    estimates, returns = torch.broadcast_tensors(quantiles[:, :, None], targets[:, None, :])
    weights = torch.where(returns < estimates, 1 - levels, levels)
    return (weights * huber(estimates, returns)).mean(2).sum(1)
