"""Copies of a Gymnasium environment, stepped from Python into the compiled loop's records.

Every episode is reset with a seed of its own, so that seed and the actions lead back to it.
"""

import traceback
from array import array
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from seedsweep.core.frames import FrameStore
from seedsweep.core.records import Array, Record
from seedsweep.core.streams import Purpose
from seedsweep.envs.observers import FrameObserver, Observer
from seedsweep.envs.world import World
from seedsweep.errors import SeedFailed
from seedsweep.jit import compiled


def reset_seed(stream: int, purpose: Purpose) -> int:
    """32 bits, which any generator accepts: even for training and odd for evaluation."""
    return (stream >> 33) << 1 | purpose


class Copy:
    """One environment, made when it is first needed."""

    def __init__(
        self, world: World, frames: FrameObserver | None, now: Array, ahead: Array
    ) -> None:
        self._world, self._frames = world, frames
        self._count = len(world.task.features) - world.task.finite_horizon
        self._now, self._ahead = now, ahead
        self._features_ahead, self._masked = ahead[: self._count], world.task.masked
        self.seed, self.actions = 0, array("i")

    @cached_property
    def env(self) -> gymnasium.Env[Any, Any]:
        assert self._world.make is not None
        return self._world.make()

    @cached_property
    def observer(self) -> Observer | FrameObserver:
        return self._frames or Observer(self.env.observation_space, self._world.coarse_size)

    @cached_property
    def _first_action(self) -> int:
        return int(self.env.action_space.start)  # type: ignore[attr-defined]

    def reset(self, seed: int) -> None:
        self.seed, self.actions = seed, array("i")
        observation, info = self.env.reset(seed=seed)
        self._now[: self._count] = self.observer.features(observation, True)
        if self._masked:
            write_mask(info["action_mask"], self._now)

    def step(self, action: int) -> tuple[Any, bool, bool, bool]:
        self.actions.append(action)
        observation, reward, terminated, truncated, info = self.env.step(
            action + self._first_action
        )
        self._features_ahead[:] = self.observer.features(observation, False)
        if self._masked:
            write_mask(
                info.get("action_mask", ()) if terminated else info["action_mask"], self._ahead
            )
        return float(reward), terminated, truncated, info.get("life_lost", False)

    def save(self) -> dict[str, Array]:
        episode = {"seed": np.array(self.seed), "actions": np.array(self.actions)}
        return episode | self.observer.save()

    def restore(self, saved: Mapping[str, Array], in_episode: bool) -> bool:
        """Replay the episode in progress, and say whether that led to the same observation."""
        self.observer.restore(saved)
        self.seed, self.actions = int(saved["seed"]), array("i", saved["actions"].tolist())
        if not in_episode:
            return True
        observation, _ = self.env.reset(seed=self.seed)
        for action in self.actions:
            observation, _, terminated, truncated, _ = self.env.step(action + self._first_action)
            if terminated or truncated:
                return False
        return self.observer.shows(observation, self._now[: self._count])


def write_mask(mask: Any, observation: Array) -> None:
    """A state with no legal action, such as a last one, counts as allowing all."""
    if len(mask):
        observation[-len(mask) :] = mask if np.any(mask) else 1


@compiled
class SteppedInPython(NamedTuple):
    """Stands in for compiled dynamics."""

    unused: int = 0

    def is_in_python(self) -> bool:
        return True

    def reset(self, env: Record, observation: Array) -> None:
        pass

    def step(self, env: Record, observation: Array) -> None:
        pass


class PythonEnvs:
    """All the copies of one loop. There are none where the environment is compiled."""

    def __init__(
        self, world: World, state: Any, purpose: Purpose, frames: FrameStore | None, history: int
    ) -> None:
        self._purpose, envs = purpose, state.envs
        self._active, self._needs_reset = envs["active"], envs["needs_reset"]
        self._streams, self._actions = envs["random"], envs["action"]
        self._results = envs[["reward", "terminated", "truncated", "life_lost"]]
        rows = zip(state.observations, state.next_observations, strict=True) if world.make else ()
        self.copies = [
            Copy(world, FrameObserver(frames, history) if frames else None, *pair) for pair in rows
        ]

    def reset(self) -> None:
        try:
            for index in (self._needs_reset & self._active).nonzero()[0].tolist():
                self.copies[index].reset(reset_seed(int(self._streams[index]), self._purpose))
                self._needs_reset[index] = False
        except Exception as error:
            raise _failure(error) from error

    def step(self) -> None:
        try:
            for index, copy in enumerate(self.copies):
                if self._active.item(index):
                    self._results[index] = copy.step(self._actions.item(index))
        except Exception as error:
            raise _failure(error) from error

    def close(self) -> None:
        for copy in self.copies:
            if "env" in vars(copy):
                copy.env.close()


def _failure(error: Exception) -> SeedFailed:
    where = traceback.extract_tb(error.__traceback__)[-1]
    cause = f"{type(error).__name__}: {error} ({where.filename}:{where.lineno})"
    return SeedFailed(f"the environment raised {cause}")
