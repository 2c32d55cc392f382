"""One copy of a Gymnasium environment, and the way back to where it stood.

Every episode is reset with a seed of its own, so seeds and actions are all that a resume needs.
"""

import hashlib
import itertools
from array import array
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from seedsweep.core.records import Array
from seedsweep.envs import contract, isolation
from seedsweep.envs.fingerprint import as_bytes
from seedsweep.envs.observers import Observer
from seedsweep.envs.world import World

Digest = Callable[[Any], str]  # of all the state that Python can see in an environment


class Copy:
    """It writes into the loop's rows `now` and `ahead`, and is made when it is first needed."""

    def __init__(
        self, world: World, observer: Observer, now: Array, ahead: Array, keys: tuple[int, int]
    ) -> None:
        self._world, self.observer, self._keys = world, observer, keys
        self._now, self._ahead = now, ahead
        count = len(world.task.features) - world.task.finite_horizon
        self._features_now, self._features_ahead = now[:count], ahead[:count]
        self._env: Any = None
        self._observation: Any = None
        self.info: Mapping[str, Any] = {}
        self.has_unread_info = False
        # The history: each episode's reset seed, where its actions begin, and all the actions.
        self.seeds, self._starts, self._actions = array("q"), array("q"), array("d")
        self._action_size = world.task.action_size

    @property
    def env(self) -> Any:
        if self._env is None:
            assert self._world.make is not None
            self._env, _ = isolation.construct(self._world.make, *self._keys)
        return self._env

    @property
    def steps(self) -> int:
        """In this episode."""
        return (len(self._actions) - self._starts[-1]) // self._action_size if self._starts else 0

    def reset(self, seed: int) -> None:
        if self._world.is_episodic:
            del self.seeds[:], self._starts[:], self._actions[:]
        self.seeds.append(seed)
        self._starts.append(len(self._actions))
        self._observation, self.info = contract.reset(self.env, seed)
        self.has_unread_info = True
        self._features_now[:] = self.observer.features(self._observation, True)
        if self._world.task.masked:
            self._now[-self._world.task.actions :] = contract.legal(self._world.actions, self.info)

    def step(self, control: list[float]) -> tuple[float, bool, bool, bool]:
        world = self._world
        self._actions.extend(control)
        self._observation, reward, terminated, truncated, info = contract.step(
            self._env, world.actions.action(control)
        )
        self._features_ahead[:], self.info = self.observer.features(self._observation, False), info
        if world.task.masked:
            self._ahead[-world.task.actions :] = contract.legal(world.actions, info, terminated)
        return reward, terminated, truncated, info.get("life_lost", False)

    def close(self) -> None:
        """The next use makes a new one."""
        env, self._env = self._env, None
        if env is not None:
            with isolation.settings_kept():
                env.close()

    def _marks(self, digest: Digest) -> list[str]:
        """Hashes of its last observation, and of any state that it may carry between episodes."""
        if not self.seeds:
            return ["", ""]
        seen = hashlib.sha256(as_bytes(*self._world.layout.split(self._observation))).hexdigest()
        return [seen, "" if self._world.is_episodic else digest(self.env)]

    def save(self, digest: Digest) -> dict[str, Array]:
        history = {"seeds": self.seeds, "starts": self._starts, "actions": self._actions}
        arrays = {name: np.array(values) for name, values in history.items()}
        return arrays | {"marks": np.array(self._marks(digest))} | self.observer.save()

    def restore(self, saved: Mapping[str, Array], in_episode: bool, digest: Digest) -> bool:
        """Replay the last episode or, if that is not enough, all of them. Say whether it worked."""
        self.observer.restore(saved)
        self.seeds, self._starts = array("q", saved["seeds"]), array("q", saved["starts"])
        self._actions, marks = array("d", saved["actions"].tobytes()), saved["marks"].tolist()
        self.has_unread_info = in_episode
        if not self.seeds or (self._replay(len(self.seeds) - 1) and self._marks(digest) == marks):
            return True
        self.close()
        return self._replay(0) and self._marks(digest)[0] == marks[0]

    def _replay(self, first: int) -> bool:
        size = self._action_size
        bounds = itertools.pairwise([*self._starts[first:], len(self._actions)])
        for seed, (start, end) in zip(self.seeds[first:], bounds, strict=True):
            self._observation, self.info = contract.reset(self.env, seed)
            for at in range(start, end, size):
                action = self._world.actions.action(self._actions[at : at + size])
                self._observation, _, *ends, self.info = contract.step(self.env, action)
                if any(ends) and at + size < end:
                    return False
        return True
