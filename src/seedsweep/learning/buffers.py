"""Where transitions wait to be learned from. A buffer also says when its agent learns."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from seedsweep.config.algos import ReplayConfig
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import Purpose, below, key, new_stream
from seedsweep.jit import bind, compiled, inline, kernel, prefetch
from seedsweep.learning.setup import Setup
from seedsweep.tracing.tracer import cannot_trace, recording

# A stored row is the observation, the action, the next observation, and then these three.
REWARD, TERMINAL, CUTS_RETURN = range(-3, 0)
# In a batch, the last two hold the discount and whether the next row goes on from this one.
DISCOUNT, CONTINUES = TERMINAL, CUTS_RETURN
PADDING = -1  # in place of CONTINUES


class Transition(NamedTuple):
    observation: Array
    action: Array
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
    first_update: int = 0  # the step on which a replay's first update falls due
    train_every: int = 0  # the steps between a replay's updates
    gradient_steps: int = 1  # how many updates fall due each time
    updates_per_learn: int = 1  # how many one call of `learn` takes
    is_rollout: bool = False  # a copy waits once its rows are full, and the last brings an update
    whole_episodes: bool = False  # a copy also waits once its episode ends

    def add(self, index: int, step: Transition) -> None:
        capacity = self.rows.shape[1]
        if capacity > 0:
            row = self.rows[index, self.stored[index] % capacity]
            copy_into(row, 0, step.observation)
            copy_into(row, len(step.observation), step.action)
            copy_into(row, len(step.observation) + len(step.action), step.next_observation)
            row[REWARD], row[TERMINAL] = step.reward, step.terminal
            row[CUTS_RETURN] = step.cuts_return
            self.stored[index] += 1

    def wants_more(self, index: int, done: bool) -> bool:
        is_full = self.is_rollout and self.stored[index] >= self.rows.shape[1]
        return not (is_full or (done and self.whole_episodes))

    def due_at(self, clock: Record, active: int) -> int:
        """The step on which the next update falls due."""
        if self.train_every:
            return int(self.first_update + clock.updates // self.gradient_steps * self.train_every)
        return int(clock.steps if self.is_rollout and not active else clock.steps + 1)


class Returns(NamedTuple):
    """What it takes to turn stored rows into a batch of n-step transitions."""

    n_step: int
    gamma: float
    width: int  # of an observation
    out: Array  # the batch's memory


class Batch:
    """One update's transitions, a row each. A field is worked out when it is first asked for."""

    __slots__ = ("__dict__", "_read", "_refills")

    observations: Tensor
    actions: Tensor  # if continuous, [rows, dimensions], before they were clipped to the bounds
    rewards: Tensor  # summed over the n steps, with discounting
    discounts: Tensor  # γ^n, or 0 after a terminal step
    next_observations: Tensor
    continues: Tensor  # in a rollout, whether the next row is this episode's next step
    valid: Tensor  # false for padding, which your own agent never gets

    def __init__(self, setup: Setup, rows: int, extras: Sequence[str] = ()) -> None:
        """`extras` names further fields, of a number per row, which `store` fills."""
        task = setup.task
        # Stored column by column, which is the order that a trace works in.
        self.columns = torch.zeros(task.row_size + len(extras), rows)
        self.transitions = self.columns[: task.row_size].numpy()
        sizes = [task.width, task.action_size, task.width, 3, len(extras)]
        observations, actions, next_observations, numbers, more = self.columns.T.split(sizes, 1)
        self._extras = dict(zip(extras, more.T, strict=True))
        self._fields: dict[str, Callable[[], Tensor]] = {
            "observations": lambda: setup.encode(observations),
            "actions": lambda: actions.clone() if task.is_continuous else actions[:, 0].long(),
            "rewards": lambda: setup.encode_rewards(numbers[:, REWARD]),
            "discounts": lambda: numbers[:, DISCOUNT].clone(),
            "next_observations": lambda: setup.encode(next_observations),
            "continues": lambda: numbers[:, CONTINUES] > 0,
            "valid": lambda: numbers[:, CONTINUES] > PADDING,
            **{name: lambda column=column: column.clone() for name, column in self._extras.items()},
        }
        self._device, self._encode, self._next_rows = setup.device, setup.encode, next_observations
        self._read: dict[tuple[str, Any], Tensor] = {}
        self._refills = 0

    def some_next_observations(self, chosen: Tensor) -> Tensor:
        """For a mask of rows. It spares turning the other rows' pictures into floats."""
        return self._encode(self._next_rows[chosen])

    def store(self, **extras: Tensor) -> None:
        for name, values in extras.items():
            self._extras[name].copy_(values)

    def __getattr__(self, name: str) -> Any:
        if name not in (names := vars(self).get("_fields", ())):
            raise AttributeError(f"A batch has no {name}, only {', '.join(names)}.")
        if (key := (name, recording())) not in self._read:  # each trace must read it for itself
            self._read[key] = self._fields[name]().to(self._device, non_blocking=True)
        outside = self._read.get((name, None))
        return outside if outside is not None and outside._version else self._read[key]

    def __trace_state__(self) -> str:
        """The fields that have been changed in place, which a trace must not miss."""
        untraced = ((name, tensor) for (name, trace), tensor in self._read.items() if not trace)
        return str([(name, self._refills) for name, tensor in untraced if tensor._version])

    def _replace(self, **fields: Tensor) -> Batch:
        changed = object.__new__(type(self))  # `copy.copy` makes calls that a trace refuses
        vars(changed).update(vars(self), **fields)
        changed._read, changed._refills = self._read, self._refills
        return changed

    def refilled(self) -> Batch:
        """Without what was read from the last transitions, or assigned over them."""
        self._read = {}
        self._refills += 1
        if not self._fields.keys().isdisjoint(vars(self)):
            for name in vars(self).keys() & self._fields.keys():
                delattr(self, name)
        return self


class Buffer:
    """On its own, it keeps nothing and never asks for an update."""

    unsaved: tuple[str, ...] = ("_returns", "_batches")  # what checkpoints leave out

    def __init__(self, setup: Setup, capacity: int = 0, **schedule: Any) -> None:
        rows = np.zeros((setup.num_envs, capacity, setup.task.row_size), np.float32)
        self.ring = Ring(rows, np.zeros(setup.num_envs, np.int64), **schedule)
        self.setup, self.gamma = setup, getattr(setup.config.algo, "gamma", 1.0)
        if setup.frames:
            setup.frames.reserve(setup.num_envs, capacity)

    def end_episode(self, index: int) -> None:
        """Keep returns from running past a copy's latest transition."""
        if stored := self.ring.stored[index]:
            self.ring.rows[index, (stored - 1) % self.ring.rows.shape[1], CUTS_RETURN] = 1


class Replay(Buffer):
    """The agent learns `gradient_steps` times per `every` steps, from step `first` on."""

    def __init__(
        self,
        setup: Setup,
        size: int,
        batch_size: int,
        first: int = 1,
        every: int = 1,
        n_step: int = 1,
        gradient_steps: int = 1,
    ) -> None:
        super().__init__(
            setup,
            capacity=math.ceil(min(size, setup.config.steps or size) / setup.num_envs),
            first_update=max(int(first), 1),
            train_every=int(every),
            gradient_steps=int(gradient_steps),
        )
        self.stream = new_stream(key(setup.seed, Purpose.REPLAY))
        self.draws = np.zeros((batch_size, 2), np.int64)  # the copy and the slot of each row
        self._batch = Batch(setup, batch_size)
        self._returns = Returns(n_step, self.gamma, setup.task.width, self._batch.transitions)
        rows, stored = self.ring.rows, self.ring.stored
        self._sample = bind(_sample, rows, stored, self._returns, self.stream, self.draws)

    @classmethod
    def configured(cls, setup: Setup) -> Self:
        """As the keys of a replay algorithm ask."""
        config = setup.config.algo
        assert isinstance(config, ReplayConfig)
        schedule = config.first_update, config.train_every, config.n_step, config.gradient_steps
        return cls(setup, *config.buffer_and_batch, *schedule)

    def sample(self) -> Batch:
        """With replacement, into the same batch. The newest transitions give shorter returns."""
        cannot_trace("it samples the replay")
        self._sample()
        return self._batch.refilled()

    def latest(self) -> Batch:
        """The newest transitions whose n steps are known."""
        cannot_trace("it reads the replay")
        known = self.setup.agent_steps[0] - (self._returns.n_step - 1) * self.setup.num_envs
        _latest(self.ring.rows, self._returns, known)
        return self._batch.refilled()


class Rollout(Buffer):
    """The agent learns once each copy has played `steps` steps, or else a whole episode."""

    extras: Sequence[str] = ()  # of its batches

    def __init__(self, setup: Setup, steps: int, whole_episodes: bool = False) -> None:
        super().__init__(setup, steps, is_rollout=True, whole_episodes=whole_episodes)
        self._batches: dict[int, tuple[Batch, Callable[[], None]]] = {}

    def take(self, padded: bool = False) -> Batch:
        """Everything, copy after copy. Padding to a power of two keeps the traces few."""
        cannot_trace("it reads the rollout")
        rows = sum(self.ring.stored.tolist())
        rows = max(32, 1 << (rows - 1).bit_length()) if padded else rows
        if not (padded or rows in self._batches):
            self._batches = {}  # exact sizes seldom come again
        batch, fill = self._sized(rows)
        fill()
        return batch.refilled()

    def _sized(self, rows: int) -> tuple[Batch, Callable[[], None]]:
        """A batch, and what moves the rollout into it."""
        if rows not in self._batches:
            batch = Batch(self.setup, rows, self.extras)
            arguments = self.ring.rows, self.ring.stored, self.gamma, batch.transitions
            self._batches[rows] = batch, bind(_take, *arguments)
        return self._batches[rows]


@inline
def _gather(rows: Array, slot: int, steps: int, returns: Returns, row: int) -> None:
    """Write a row of the batch: the return over up to `steps` steps, or to the episode's end."""
    first, total, discount = rows[slot], np.float64(rows[slot, REWARD]), returns.gamma
    for _ in range(steps - 1):
        if rows[slot, CUTS_RETURN]:
            break
        slot = slot + 1 if slot + 1 < len(rows) else 0
        total += discount * rows[slot, REWARD]
        discount *= returns.gamma
    out = returns.out[:, row]
    next_start = len(out) + REWARD - returns.width  # of the next observation
    copy_into(out, 0, first[:next_start])
    copy_into(out, next_start, rows[slot, next_start:REWARD])
    out[REWARD], out[DISCOUNT] = total, 0.0 if rows[slot, TERMINAL] else discount


@inline
def gather_drawn(rows: Array, stored: Array, returns: Returns, draws: Array) -> None:
    capacity = rows.shape[1]
    newest = (stored[0] - 1) % capacity
    for row in range(len(draws)):  # ask for everything first, so that the cache misses overlap
        prefetch(rows[draws[row, 0], draws[row, 1]], 0)
        prefetch(rows[draws[row, 0], draws[row, 1]], rows.shape[2] - 1)
    for row in range(len(draws)):
        index, slot = draws[row, 0], draws[row, 1]
        later = newest - slot if slot <= newest else newest - slot + capacity
        _gather(rows[index], slot, min(returns.n_step, later + 1), returns, row)


@kernel
def _sample(rows: Array, stored: Array, returns: Returns, stream: Array, draws: Array) -> None:
    copies, held = len(rows), min(stored[0], rows.shape[1])
    for row in range(len(draws)):
        draws[row, 0] = below(stream[0], copies) if copies > 1 else 0
        draws[row, 1] = below(stream[0], held)
    gather_drawn(rows, stored, returns, draws)


@kernel
def _latest(rows: Array, returns: Returns, end: int) -> None:
    count = returns.out.shape[1]
    for row in range(count):
        time, index = divmod(end - count + row, len(rows))
        _gather(rows[index], time % rows.shape[1], returns.n_step, returns, row)


@kernel
def _take(rows: Array, stored: Array, gamma: float, out: Array) -> None:
    row = 0
    for index in range(len(rows)):
        for slot in range(stored[index]):
            step = rows[index, slot]
            copy_into(out[:, row], 0, step)
            out[DISCOUNT, row] = 0.0 if step[TERMINAL] else gamma
            out[CONTINUES, row] = slot + 1 < stored[index] and not step[CUTS_RETURN]
            row += 1
        stored[index] = 0
    for padding in range(row, out.shape[1]):
        out[CONTINUES, padding] = PADDING
