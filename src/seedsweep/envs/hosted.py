"""Copies of a Gymnasium environment, stepped from Python into the compiled loop's records.

Every episode is reset with a seed of its own, so that seed and the actions lead back to it.
"""

import traceback
from array import array
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.core.streams import Purpose
from seedsweep.envs.observers import FrameObserver, Observer
from seedsweep.envs.world import World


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


class Hosted:
    """A copy for every lane. One that raises fails its own seed and no other."""

    def __init__(
        self, world: World, group: Group, arena: Any, purpose: Purpose, history: int
    ) -> None:
        self._purpose, self._clocks = purpose, arena.clocks
        seeds, self._per_seed = arena.lanes.shape
        self._lanes = lanes = arena.lanes.reshape(-1)
        self._moving, self._fresh, self._actions = lanes["moving"], lanes["fresh"], lanes["action"]
        self._results = lanes[["reward", "terminated", "truncated", "life_lost"]]
        self.failures: dict[int, str] = {}
        self.copies = [
            Copy(
                world,
                FrameObserver(group.frames[seed], history) if group.frames else None,
                arena.observations[seed, copy],
                arena.arrivals[seed, copy],
            )
            for seed, copy in np.ndindex(seeds, self._per_seed)
        ]

    def of_seed(self, seed: int) -> list[Copy]:
        return self.copies[seed * self._per_seed : (seed + 1) * self._per_seed]

    def reset(self) -> None:
        for lane in (self._fresh & self._moving).nonzero()[0].tolist():
            try:
                self.copies[lane].reset(reset_seed(int(self._lanes["random"][lane]), self._purpose))
            except Exception as error:
                self._fail(lane, error)
            self._fresh[lane] = False

    def step(self) -> None:
        lanes, actions, results = self._moving.nonzero()[0], self._actions.tolist(), []
        for lane in lanes.tolist():
            try:
                results.append(self.copies[lane].step(actions[lane]))
            except Exception as error:
                results.append((0.0, False, False, False))
                self._fail(lane, error)
        self._results[lanes] = results

    def _fail(self, lane: int, error: Exception) -> None:
        seed = lane // self._per_seed
        where = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({where.filename}:{where.lineno})"
        self.failures.setdefault(seed, f"the environment raised {cause}")
        self._clocks["live"][seed] = False
        self._moving[seed * self._per_seed : (seed + 1) * self._per_seed] = False

    def close(self) -> None:
        for copy in self.copies:
            if "env" in vars(copy):
                copy.env.close()
