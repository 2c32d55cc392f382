"""Prioritised replay, in its proportional form (Schaul et al. 2016)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from seedsweep.config.algos import DqnConfig
from seedsweep.core.records import Array
from seedsweep.core.streams import uniform
from seedsweep.jit import bind, inline, kernel
from seedsweep.learning.buffers import Replay, gather_drawn
from seedsweep.learning.setup import Setup

LEAST_ERROR = 1e-6  # so that every transition keeps a chance
TALLY = np.dtype([("highest", "f8"), ("known", "i8")])  # priority; transitions per copy in the tree


class PrioritisedReplay(Replay):
    """A transition is drawn in proportion to error^α. A new one has the highest priority so far."""

    def __init__(self, setup: Setup, *sizes: Any) -> None:
        super().__init__(setup, *sizes)
        config = setup.config.algo
        assert isinstance(config, DqnConfig)
        self._alpha, self._first_beta = config.priority_exponent, config.importance_exponent
        self._progress = setup.progress
        copies, capacity, _ = self.ring.rows.shape
        # Node n holds the sum of nodes 2n and 2n + 1. The second half are the transitions'.
        self.tree = np.zeros(2 << (copies * capacity - 1).bit_length())
        self.tally = np.array([(1.0, 0)], TALLY)
        # For the latest batch: its priorities, which the next draw writes back, and its nodes.
        self.priorities, self.nodes = torch.zeros(len(self.draws)), np.zeros(len(self.draws), int)
        state = (
            self.tree,
            self.tally,
            self.priorities.numpy(),
            self.nodes,
            np.zeros(len(self.draws)),
        )
        self._sample = bind(_sample, self._arguments, self.stream, self.draws, *state)

    def weighted(self, losses: Tensor, errors: Tensor) -> Tensor:
        """Undo the bias of the latest draw, by (N P)^-β over its largest, and note the errors."""
        if losses.shape != self.priorities.shape:
            raise ValueError("With algo.prioritised, a loss is one number per row.")
        beta = self._first_beta + (1 - self._first_beta) * self._progress
        weights: Tensor = ((self.priorities.min() / self.priorities).log() * beta).exp()
        self.priorities.copy_((errors.detach().abs() + LEAST_ERROR) ** self._alpha)
        return losses * weights.to(losses.device)


@inline
def _sum_up(tree: Array, nodes: Array) -> None:
    """A level at a time, so that the cache misses overlap. Sums made afresh never drift."""
    while nodes[0] > 1:
        for at in range(len(nodes)):
            nodes[at] = node = np.uint64(nodes[at] >> 1)
            tree[node] = tree[node + node] + tree[node + node + np.uint64(1)]


@inline
def _set(tree: Array, leaf: int, priority: float) -> None:
    node = len(tree) // 2 + leaf
    tree[node] = priority
    while node > 1:
        node >>= 1
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@kernel
def _sample(
    arguments: Any, stream: Array, draws: Array, tree: Array, tally: Array, priorities: Array,
    nodes: Array, points: Array,
) -> None:  # fmt: skip
    (copies, capacity, _), stored, n_step = arguments[0].shape, arguments[1][0], arguments[2]
    if tally[0].known:
        for at in range(len(nodes)):
            tree[nodes[at]] = priorities[at]
            tally[0].highest = max(tally[0].highest, priorities[at])
        _sum_up(tree, nodes)
    # A transition waits until its n steps are known, or its priority would come from too few.
    for time in range(max(tally[0].known - n_step + 1, stored - capacity, 0), stored):
        for index in range(copies):
            leaf, is_complete = index * capacity + time % capacity, time + n_step <= stored
            if is_complete or time >= tally[0].known:
                _set(tree, leaf, tally[0].highest if is_complete else 0.0)
    tally[0].known = stored
    _descend(tree, nodes, points, stream)
    for at in range(len(nodes)):
        priorities[at] = tree[nodes[at]]
        draws[at, 0], draws[at, 1] = divmod(nodes[at] - len(tree) // 2, capacity)
    gather_drawn(*arguments, draws)  # type: ignore[call-arg]


@inline
def _descend(tree: Array, nodes: Array, points: Array, stream: Array) -> None:
    """Find the leaves at one random point in each of as many equal parts of the total."""
    for at in range(len(nodes)):
        nodes[at], points[at] = 1, (at + uniform(stream[0])) * tree[1] / len(nodes)
    while nodes[0] < len(tree) // 2:
        for at in range(len(nodes)):
            left = np.uint64(2 * nodes[at])
            # Rounding must not lead into a part that is empty.
            goes_right = (points[at] >= tree[left]) & (tree[left + np.uint64(1)] > 0)
            points[at] -= tree[left] * goes_right
            nodes[at] = left + goes_right
