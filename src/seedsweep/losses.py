"""Targets and losses, as pure functions of network outputs.

Tensors are [rows] or [rows, actions], and a loss is one number per row.
"""

import torch
from torch import Tensor
from torch.nn import functional

ILLEGAL = -1e9  # finite, so that probability zero times its logarithm is still zero


def only_legal(scores: Tensor, legal: Tensor | None) -> Tensor:
    return scores if legal is None else scores.masked_fill(~legal, ILLEGAL)


def chosen(scores: Tensor, actions: Tensor) -> Tensor:
    """Each row's score for its own action."""
    return scores.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


def dueling_q(advantages: Tensor, values: Tensor) -> Tensor:
    """Q = V + A - mean(A), with the mean over actions (Wang et al. 2016, equation 9)."""
    return advantages + (values - advantages.mean(-1, keepdim=True))


def max_bootstrap(target_q: Tensor) -> Tensor:
    """max_a Q_target(s', a) (Mnih et al. 2015)."""
    return target_q.amax(-1)


def double_bootstrap(online_q: Tensor, target_q: Tensor) -> Tensor:
    """Q_target(s', argmax_a Q_online(s', a)) (van Hasselt et al. 2016)."""
    return chosen(target_q, online_q.max(-1).indices)


def td_target(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """r + γ V(s'), where the discount is 0 after a terminal step."""
    assert rewards.shape == discounts.shape == next_values.shape
    return rewards + discounts * next_values


def huber(predictions: Tensor, targets: Tensor) -> Tensor:
    """δ²/2 within 1 of the target, and |δ| - 1/2 beyond."""
    assert predictions.shape == targets.shape
    return functional.huber_loss(predictions, targets, reduction="none")


def squared_error(predictions: Tensor, targets: Tensor) -> Tensor:
    assert predictions.shape == targets.shape
    return functional.mse_loss(predictions, targets, reduction="none")


def policy_gradient(log_policy: Tensor, actions: Tensor, advantages: Tensor) -> Tensor:
    """-A log π(a|s), with the advantage held constant (Williams 1992)."""
    assert actions.shape == advantages.shape
    return chosen(log_policy, actions) * -advantages.detach()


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
