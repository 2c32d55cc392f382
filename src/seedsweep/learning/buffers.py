"""Where transitions wait to be learned from. A buffer also says when its agent learns."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seedsweep.core.records import Array, Record
from seedsweep.core.streams import Purpose, below, key
from seedsweep.jit import bind, compiled, inline, kernel, prefetch
from seedsweep.learning.setup import Setup
from seedsweep.tracing.tracer import cannot_trace, recording

# A stored row is the observation, the next observation, and then these four.
ACTION, REWARD, TERMINAL, CUTS_RETURN = range(-4, 0)
# In a batch, the last two hold the discount and whether the next row goes on from this one.
DISCOUNT, CONTINUES = TERMINAL, CUTS_RETURN


class Transition(NamedTuple):
    observation: Array
    action: int
    reward: float
    next_observation: Array  # the true final observation, if the episode ended
    terminal: bool  # nothing may be bootstrapped from the next observation
    cuts_return: bool  # a sum of rewards stops here: the episode ended, or a life was lost


@inline
def copy_into(target: Array, at: int, source: Array) -> None:
    for index in range(len(source)):
        target[np.uint64(at + index)] = source[index]


@compiled
class Ring(NamedTuple):
    """The latest transitions of each copy of the environment, as the compiled loop sees them."""

    rows: Array  # [copies, capacity, row]
    stored: Array  # [copies]: transitions ever added
    first: int = 0  # the step of a replay's first update
    every: int = 0  # the steps between a replay's updates
    is_rollout: bool = False  # a copy waits once its rows are full, and the last brings an update
    whole_episodes: bool = False  # a copy also waits once its episode ends

    def add(self, index: int, step: Transition) -> None:
        capacity = self.rows.shape[1]
        if capacity > 0:
            row = self.rows[index, self.stored[index] % capacity]
            copy_into(row, 0, step.observation)
            copy_into(row, len(step.observation), step.next_observation)
            row[ACTION], row[REWARD] = step.action, step.reward
            row[TERMINAL], row[CUTS_RETURN] = step.terminal, step.cuts_return
            self.stored[index] += 1

    def wants_more(self, index: int, done: bool) -> bool:
        is_full = self.is_rollout and self.stored[index] >= self.rows.shape[1]
        return not (is_full or (done and self.whole_episodes))

    def due_at(self, clock: Record, active: int) -> int:
        """The step on which the next update falls due."""
        if self.every:
            return int(self.first + clock.updates * self.every)
        return int(clock.steps if self.is_rollout and not active else clock.steps + 1)


class Batch:
    """One update's transitions, a row each. A field is worked out when it is first asked for."""

    __slots__ = ("__dict__", "_read")

    observations: Tensor
    actions: Tensor
    rewards: Tensor  # summed over the n steps, with discounting
    discounts: Tensor  # γ^n, or 0 after a terminal step
    next_observations: Tensor
    continues: Tensor  # in a rollout, whether the next row is this episode's next step
    valid: Tensor  # false for padding, which your own agent never gets

    def __init__(self, setup: Setup, rows: int) -> None:
        # Stored column by column, which is the order that a trace works in.
        self.table = table = torch.zeros(2 * setup.task.width + 4, rows).T
        now, ahead, _ = table.split([setup.task.width, setup.task.width, 4], 1)
        self._fields: dict[str, Callable[[], Tensor]] = {
            "observations": lambda: setup.encode(now),
            "actions": lambda: table[:, ACTION].long().clamp(min=0),
            "rewards": lambda: setup.encode_rewards(table[:, REWARD]),
            "discounts": lambda: table[:, DISCOUNT].clone(),
            "next_observations": lambda: setup.encode(ahead),
            "continues": lambda: table[:, CONTINUES] > 0,
            "valid": lambda: table[:, ACTION] >= 0,
        }
        self._device = setup.device
        self._read: dict[tuple[str, Any], Tensor] = {}

    def __getattr__(self, name: str) -> Any:
        if name not in Batch.__annotations__:
            raise AttributeError(f"A batch has no {name}, only {', '.join(Batch.__annotations__)}.")
        if (key := (name, recording())) not in self._read:  # each trace must read it for itself
            self._read[key] = self._fields[name]().to(self._device, non_blocking=True)
        outside = self._read.get((name, None))
        return outside if outside is not None and outside._version else self._read[key]

    def __trace_state__(self) -> str:
        """The fields that have been changed in place, which a trace must not miss."""
        return str(
            [
                id(tensor)
                for (_, trace), tensor in self._read.items()
                if tensor._version and not trace
            ]
        )

    def _replace(self, **fields: Tensor) -> "Batch":
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed

    def refilled(self) -> "Batch":
        """Without what was read from the last transitions, or assigned over them."""
        self._read = {}
        if not self._fields.keys().isdisjoint(vars(self)):
            for name in vars(self).keys() & self._fields.keys():
                delattr(self, name)
        return self


class Buffer:
    """On its own, it keeps nothing and never asks for an update."""

    unsaved = ("_arguments", "_batches")  # by checkpoints

    def __init__(self, setup: Setup, capacity: int = 0, **schedule: Any) -> None:
        rows = np.zeros((setup.num_envs, capacity, 2 * setup.task.width + 4), np.float32)
        self.ring = Ring(rows, np.zeros(setup.num_envs, np.int64), **schedule)
        self.setup, self.gamma = setup, getattr(setup.config.algo, "gamma", 1.0)
        if setup.frames:
            setup.frames.reserve(setup.num_envs, capacity)

    def end_episode(self, index: int) -> None:
        """Keep returns from running past a copy's latest transition."""
        if stored := self.ring.stored[index]:
            self.ring.rows[index, (stored - 1) % self.ring.rows.shape[1], CUTS_RETURN] = 1


class Replay(Buffer):
    """The agent learns once per `every` steps, from step `first` on. Its batch is reused."""

    def __init__(
        self,
        setup: Setup,
        size: int,
        batch_size: int,
        first: int = 1,
        every: int = 1,
        n_step: int = 1,
    ) -> None:
        capacity = -(-min(size, setup.config.steps or size) // setup.num_envs)
        super().__init__(setup, capacity, first=max(int(first), 1), every=int(every))
        self.stream = np.array([(key(setup.seed, Purpose.REPLAY),)], [("random", "u8")])
        self._batch, self._n_step = Batch(setup, batch_size), n_step
        self._arguments = (
            self.ring.rows,
            self.ring.stored,
            n_step,
            self.gamma,
            self._batch.table.T.numpy(),
        )
        self._sample = bind(
            _sample, *self._arguments, self.stream, np.zeros((batch_size, 2), np.int64)
        )

    def sample(self) -> Batch:
        """Uniformly, with replacement. The newest transitions give shorter returns."""
        cannot_trace("it samples the replay")
        self._sample()
        return self._batch.refilled()

    def latest(self) -> Batch:
        """The newest transitions whose n steps are known."""
        cannot_trace("it reads the replay")
        known = self.setup.agent_steps[0] - (self._n_step - 1) * self.setup.num_envs
        _latest(*self._arguments, known)
        return self._batch.refilled()


class Rollout(Buffer):
    """The agent learns once each copy has played `steps` steps, or else a whole episode."""

    def __init__(self, setup: Setup, steps: int, whole_episodes: bool = False) -> None:
        super().__init__(setup, steps, is_rollout=True, whole_episodes=whole_episodes)
        self._batches: dict[int, tuple[Batch, Callable[[], None]]] = {}

    def take(self, padded: bool = False) -> Batch:
        """Everything, copy after copy. Padding to a power of two keeps the traces few."""
        cannot_trace("it reads the rollout")
        rows = sum(self.ring.stored.tolist())
        rows = max(32, 1 << (rows - 1).bit_length()) if padded else rows
        if rows not in self._batches:
            self._batches = self._batches if padded else {}  # exact sizes seldom come again
            batch = Batch(self.setup, rows)
            arguments = self.ring.rows, self.ring.stored, self.gamma, batch.table.T.numpy()
            self._batches[rows] = batch, bind(_take, *arguments)
        batch, fill = self._batches[rows]
        fill()
        return batch.refilled()


@inline
def _gather(rows: Array, slot: int, steps: int, gamma: float, out: Array) -> None:
    """Write the return over up to `steps` transitions, stopping at any episode's end."""
    first, total, discount = rows[slot], np.float64(rows[slot, REWARD]), gamma
    for _ in range(steps - 1):
        if rows[slot, CUTS_RETURN]:
            break
        slot = slot + 1 if slot + 1 < len(rows) else 0
        total += discount * rows[slot, REWARD]
        discount *= gamma
    width = (len(out) - 4) // 2
    for feature in range(width):
        out[feature], out[width + feature] = first[feature], rows[slot, width + feature]
    out[ACTION], out[REWARD] = first[ACTION], total
    out[DISCOUNT] = 0.0 if rows[slot, TERMINAL] else discount


@kernel
def _sample(
    rows: Array, stored: Array, n_step: int, gamma: float, out: Array, stream: Array, draws: Array
) -> None:
    copies, capacity, _ = rows.shape
    newest, held = (stored[0] - 1) % capacity, min(stored[0], capacity)
    for row in range(len(draws)):  # draw everything first, so that the cache misses overlap
        index = draws[row, 0] = below(stream[0], copies) if copies > 1 else 0
        slot = draws[row, 1] = below(stream[0], held)
        prefetch(rows[index, slot], 0)
        prefetch(rows[index, slot], rows.shape[2] - 1)
    for row in range(len(draws)):
        index, slot = draws[row, 0], draws[row, 1]
        later = newest - slot if slot <= newest else newest - slot + capacity
        _gather(rows[index], slot, min(n_step, later + 1), gamma, out[:, row])


@kernel
def _latest(rows: Array, stored: Array, n_step: int, gamma: float, out: Array, end: int) -> None:
    for row in range(out.shape[1]):
        time, index = divmod(end - out.shape[1] + row, len(rows))
        _gather(rows[index], time % rows.shape[1], n_step, gamma, out[:, row])


@kernel
def _take(rows: Array, stored: Array, gamma: float, out: Array) -> None:
    row = 0
    for index in range(len(rows)):
        for slot in range(stored[index]):
            _gather(rows[index], slot, 1, gamma, out[:, row])
            out[CONTINUES, row] = slot + 1 < stored[index] and not rows[index, slot, CUTS_RETURN]
            row += 1
        stored[index] = 0
    for padding in range(row, out.shape[1]):
        out[ACTION, padding], out[CONTINUES, padding] = -1, 0
