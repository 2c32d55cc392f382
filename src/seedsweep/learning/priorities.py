"""Prioritised replay, in its proportional form (Schaul et al. 2016)."""

from typing import Any, NamedTuple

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
# The highest priority so far, and how many of each copy's transitions the tree has seen.
TALLY = np.dtype([("highest", "f8"), ("known", "i8")])


class SumTree(NamedTuple):
    sums: Array  # node n holds the sum of nodes 2n and 2n + 1, and the second half are the leaves
    tally: Array
    nodes: Array  # the latest batch's leaves. Once they are stored, it is free for other work.
    points: Array  # room for a draw's random points


class PrioritisedReplay(Replay):
    """A transition is drawn in proportion to error^α. A new one has the highest priority so far."""

    def __init__(self, setup: Setup, *sizes: Any) -> None:
        super().__init__(setup, *sizes)
        config = setup.config.algo
        assert isinstance(config, DqnConfig)
        self._alpha, self._first_beta = config.priority_exponent, config.importance_exponent
        self._progress = setup.progress
        copies, capacity, _ = self.ring.rows.shape
        rows, leaves = len(self.draws), 1 << (copies * capacity - 1).bit_length()
        # Of the latest batch. The loss sets them, and the next draw stores them in the tree.
        self.priorities = torch.zeros(rows)
        self.tree = SumTree(
            sums=np.zeros(2 * leaves),
            tally=np.array([(1.0, 0)], TALLY),
            nodes=np.zeros(rows, np.int64),
            points=np.zeros(rows),
        )
        replay = self.ring.rows, self.ring.stored, self._returns, self.draws
        self._sample = bind(_sample, replay, self.tree, self.priorities.numpy(), self.stream)

    def weighted(self, losses: Tensor, errors: Tensor) -> Tensor:
        """Undo the bias of the latest draw, by (N P)^-β over its largest, and note the errors."""
        if losses.shape != self.priorities.shape:
            raise ValueError("With algo.prioritised, a loss is one number per row.")
        beta = self._first_beta + (1 - self._first_beta) * self._progress
        weights: Tensor = ((self.priorities.min() / self.priorities).log() * beta).exp()
        self.priorities.copy_((errors.detach().abs() + LEAST_ERROR) ** self._alpha)
        return losses * weights.to(losses.device)


@kernel
def _sample(replay: Any, tree: SumTree, priorities: Array, stream: Array) -> None:
    rows, stored, returns, draws = replay
    capacity = rows.shape[1]
    if tree.tally[0].known:
        _store_priorities(tree, priorities)
    _add_new(tree, len(rows), capacity, stored[0], returns.n_step)
    _descend(tree, stream)
    for at, node in enumerate(tree.nodes):
        priorities[at] = tree.sums[node]
        draws[at, 0], draws[at, 1] = divmod(node - len(tree.sums) // 2, capacity)
    gather_drawn(rows, stored, returns, draws)


@inline
def _store_priorities(tree: SumTree, priorities: Array) -> None:
    for at, node in enumerate(tree.nodes):
        tree.sums[node] = priorities[at]
        tree.tally[0].highest = max(tree.tally[0].highest, priorities[at])
    _sum_up(tree.sums, tree.nodes)


@inline
def _add_new(tree: SumTree, copies: int, capacity: int, stored: int, n_step: int) -> None:
    """A transition waits until its n steps are known, or its priority would come from too few."""
    tally, leaf = tree.tally[0], tree.nodes[:1]
    for time in range(max(tally.known - n_step + 1, stored - capacity, 0), stored):
        is_complete = time + n_step <= stored
        if is_complete or time >= tally.known:
            for index in range(copies):
                leaf[0] = len(tree.sums) // 2 + index * capacity + time % capacity
                tree.sums[leaf[0]] = tally.highest if is_complete else 0.0
                _sum_up(tree.sums, leaf)
    tally.known = stored


@inline
def _sum_up(sums: Array, nodes: Array) -> None:
    """A level at a time, so that the cache misses overlap. Sums made afresh never drift."""
    while nodes[0] > 1:
        for at in range(len(nodes)):
            nodes[at] = node = np.uint64(nodes[at] >> 1)
            sums[node] = sums[node + node] + sums[node + node + np.uint64(1)]


@inline
def _descend(tree: SumTree, stream: Array) -> None:
    """Find the leaves at one random point in each of as many equal parts of the total."""
    sums, nodes, points = tree.sums, tree.nodes, tree.points
    for at in range(len(nodes)):
        nodes[at], points[at] = 1, (at + uniform(stream[0])) * sums[1] / len(nodes)
    while nodes[0] < len(sums) // 2:
        for at in range(len(nodes)):
            left = np.uint64(2 * nodes[at])
            # Rounding must not lead into a part that is empty.
            goes_right = (points[at] >= sums[left]) & (sums[left + np.uint64(1)] > 0)
            points[at] -= sums[left] * goes_right
            nodes[at] = left + goes_right
