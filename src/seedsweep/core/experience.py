"""A ring of the latest transitions of each copy: DQN's replay, and the others' rollouts."""

from typing import NamedTuple

import numpy as np

from seedsweep.core.records import Array
from seedsweep.core.streams import below
from seedsweep.jit import compiled, inline, kernel, prefetch

# A row is the observation, the next observation, then these.
ACTION, REWARD, TERMINAL, ENDED = -4, -3, -2, -1


class Transition(NamedTuple):
    observation: Array
    action: int
    reward: float
    next_observation: Array  # the true final observation, if the episode ended
    terminal: bool  # nothing may be bootstrapped from the next observation
    ended: bool  # the next row does not continue this return


@inline
def copy_row(source: Array, start: int, target: Array, at: int, count: int) -> None:
    for index in range(count):
        target[np.uint64(at + index)] = source[np.uint64(start + index)]


@compiled
class Experience(NamedTuple):
    rows: Array  # [seeds, copies, capacity, row]
    stored: Array  # [seeds, copies]: transitions ever added

    def remember(self, seed: int, copy: int, step: Transition) -> None:
        capacity, width = self.rows.shape[2], len(step.observation)
        if capacity:
            row = self.rows[seed, copy, self.stored[seed, copy] % capacity]
            copy_row(step.observation, 0, row, 0, width)
            copy_row(step.next_observation, 0, row, width, width)
            row[ACTION], row[REWARD] = step.action, step.reward
            row[TERMINAL], row[ENDED] = step.terminal, step.ended
            self.stored[seed, copy] += 1

    def cut(self, seed: int, copy: int) -> None:
        """Keep returns from running past the latest transition."""
        if self.stored[seed, copy]:
            self.rows[seed, copy, (self.stored[seed, copy] - 1) % self.rows.shape[2], ENDED] = 1

    def is_full(self, seed: int, copy: int) -> bool:
        return bool(self.stored[seed, copy] >= self.rows.shape[2])


def new_experience(seeds: int, copies: int, capacity: int, width: int) -> Experience:
    rows = np.zeros((seeds, copies, capacity, 2 * width + 4), np.float32)
    return Experience(rows, np.zeros((seeds, copies), np.int64))


class Rows(NamedTuple):
    """Transitions gathered for one update, each array shaped [seeds, rows, ...]."""

    observations: Array
    actions: Array
    rewards: Array  # summed over the n steps, with discounting
    discounts: Array  # γ^n, or 0 after a terminal step
    next_observations: Array
    continues: Array  # rollouts only: the next row is the next step of this episode
    valid: Array  # False pads the seeds that have fewer rows, or no update due


def new_rows(seeds: int, count: int, width: int) -> Rows:
    shape = (seeds, count)
    return Rows(
        observations=np.zeros((*shape, width), np.float32),
        actions=np.zeros(shape, np.int64),
        rewards=np.zeros(shape, np.float32),
        discounts=np.zeros(shape, np.float32),
        next_observations=np.zeros((*shape, width), np.float32),
        continues=np.zeros(shape, bool),
        valid=np.zeros(shape, bool),
    )


@inline
def _gather(
    ring: Array, slot: int, steps: int, gamma: float, out: Rows, seed: int, row: int
) -> None:
    """Write the return over up to `steps` transitions, stopping at any episode end."""
    width = out.observations.shape[2]
    copy_row(ring[slot], 0, out.observations[seed, row], 0, width)
    out.actions[seed, row] = ring[slot, ACTION]
    total, discount = float(ring[slot, REWARD]) * 1.0, gamma
    for _ in range(steps - 1):
        if ring[slot, ENDED]:
            break
        slot = slot + 1 if slot + 1 < len(ring) else 0
        total += discount * ring[slot, REWARD]
        discount *= gamma
    copy_row(ring[slot], width, out.next_observations[seed, row], 0, width)
    out.rewards[seed, row] = total
    out.discounts[seed, row] = 0.0 if ring[slot, TERMINAL] else discount


@kernel
def sample(
    memory: Experience, clocks: Array, due: Array, n_step: int, gamma: float, out: Rows
) -> None:
    """Draw uniformly, with replacement. The newest transitions give shorter returns."""
    _, copies, capacity, _ = memory.rows.shape
    for seed in range(len(due)):
        out.valid[seed] = due[seed]
        if not due[seed]:
            continue
        stored = memory.stored[seed, 0]
        newest, held = (stored - 1) % capacity, min(stored, capacity)
        # Draw everything first, so that the cache misses overlap.
        draws = out.actions[seed]
        for row in range(len(draws)):
            copy = below(clocks[seed], copies) if copies > 1 else 0
            slot = below(clocks[seed], held)
            draws[row] = slot << 16 | copy
            prefetch(memory.rows[seed, copy, slot], 0)
            prefetch(memory.rows[seed, copy, slot], memory.rows.shape[3] - 1)
        for row in range(len(draws)):
            slot, copy = draws[row] >> 16, draws[row] & 0xFFFF
            later = newest - slot if slot <= newest else newest - slot + capacity
            _gather(memory.rows[seed, copy], slot, min(n_step, later + 1), gamma, out, seed, row)


@kernel
def latest(
    memory: Experience, clocks: Array, due: Array, n_step: int, gamma: float, out: Rows
) -> None:
    """No replay: take each transition once, as soon as its n steps are known."""
    _, copies, capacity, _ = memory.rows.shape
    count = out.valid.shape[1]
    for seed in range(len(due)):
        end = (clocks[seed].steps // count - clocks[seed].owed) * count - (n_step - 1) * copies
        for row in range(count):
            number = end - count + row
            out.valid[seed, row] = due[seed] and number >= 0
            if out.valid[seed, row]:
                ring = memory.rows[seed, number % copies]
                _gather(ring, number // copies % capacity, n_step, gamma, out, seed, row)


@kernel
def drain(memory: Experience, due: Array, gamma: float, out: Rows) -> None:
    """Move each due seed's rollouts into `out`, copy after copy."""
    for seed in range(len(due)):
        out.valid[seed] = False
        out.continues[seed] = False
        if not due[seed]:
            continue
        row = 0
        for copy in range(memory.rows.shape[1]):
            ring, count = memory.rows[seed, copy], memory.stored[seed, copy]
            for slot in range(count):
                _gather(ring, slot, 1, gamma, out, seed, row)
                out.continues[seed, row] = slot + 1 < count and not ring[slot, ENDED]
                out.valid[seed, row] = True
                row += 1
            memory.stored[seed, copy] = 0


@kernel
def discounted_sums(terms: Array, continues: Array, factor: float, sums: Array) -> None:
    """sums[t] = terms[t] + factor * sums[t + 1], restarting wherever a rollout breaks."""
    for seed in range(len(terms)):
        total = 0.0
        for row in range(terms.shape[1] - 1, -1, -1):
            total = terms[seed, row] + (factor * total if continues[seed, row] else 0.0)
            sums[seed, row] = total
