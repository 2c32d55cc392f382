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
    """It writes into the loop's `row` and `next_row`. Its environment is made at first use.

    `keys` seed what the environment draws as it is made, and after: see `isolation.construct`.
    """

    def __init__(
        self, world: World, observer: Observer, row: Array, next_row: Array, keys: tuple[int, int]
    ) -> None:
        self._world, self.observer, self._keys = world, observer, keys
        task = world.task
        observed = len(task.features) - task.finite_horizon  # the loop writes the time that is left
        self._features, self._next_features = row[:observed], next_row[:observed]
        self._legal, self._next_legal = row[-task.actions :], next_row[-task.actions :]
        self._is_masked, self._action_size = task.masked, task.action_size
        self._env: Any = None
        self._observation: Any = None
        self.info: contract.Info = {}
        self.has_unread_info = False
        # The history: each episode's reset seed, where its controls begin, and all the controls.
        self.seeds, self._starts, self._controls = array("q"), array("q"), array("d")

    @property
    def env(self) -> Any:
        if self._env is None:
            assert self._world.make is not None
            self._env, _ = isolation.construct(self._world.make, *self._keys)
        return self._env

    @property
    def steps(self) -> int:
        """In this episode."""
        return (len(self._controls) - self._starts[-1]) // self._action_size if self._starts else 0

    def reset(self, seed: int) -> None:
        if self._world.is_episodic:
            del self.seeds[:], self._starts[:], self._controls[:]
        self.seeds.append(seed)
        self._starts.append(len(self._controls))
        self._observation, self.info = contract.reset(self.env, seed)
        self.has_unread_info = True
        self._features[...] = self.observer.features(self._observation, True)
        if self._is_masked:
            self._legal[...] = contract.legal(self._world.actions, self.info)

    def step(self, control: list[float]) -> tuple[float, bool, bool, bool]:
        """Return the reward, and whether it terminated, was truncated and lost a life."""
        self._controls.fromlist(control)
        action = self._world.actions.action(control)
        observation, reward, terminated, truncated, info = contract.step(self._env, action)
        self._observation, self.info = observation, info
        self._next_features[...] = self.observer.features(observation, False)
        if self._is_masked:
            self._next_legal[...] = contract.legal(self._world.actions, info, terminated)
        return reward, terminated, truncated, info.get("life_lost", False)

    def close(self) -> None:
        """The next use makes a new one."""
        env, self._env = self._env, None
        if env is not None:
            with isolation.settings_kept():
                env.close()

    def _observation_hash(self) -> str:
        return hashlib.sha256(as_bytes(*self._world.layout.split(self._observation))).hexdigest()

    def _state_hash(self, digest: Digest) -> str:
        """Of what it may carry from one episode to the next."""
        return "" if self._world.is_episodic else digest(self.env)

    def save(self, digest: Digest) -> dict[str, Array]:
        hashes = [self._observation_hash(), self._state_hash(digest)] if self.seeds else ["", ""]
        return self.observer.save() | {
            "seeds": np.array(self.seeds),
            "starts": np.array(self._starts),
            "actions": np.array(self._controls),
            "marks": np.array(hashes),
        }

    def restore(self, saved: Mapping[str, Array], in_episode: bool, digest: Digest) -> bool:
        """Replay the last episode or, if that is not enough, all of them. Say whether it worked."""
        self.observer.restore(saved)
        self.seeds, self._starts = array("q", saved["seeds"]), array("q", saved["starts"])
        self._controls = array("d", saved["actions"].tobytes())
        self.has_unread_info = in_episode
        if not self.seeds:
            return True
        observation_hash, state_hash = saved["marks"].tolist()
        last = len(self.seeds) - 1
        if self._replay(last, observation_hash) and self._state_hash(digest) == state_hash:
            return True
        self.close()
        return self._replay(0, observation_hash)

    def _replay(self, first: int, observation_hash: str) -> bool:
        """From episode `first` on. Say whether that led to the same observation as before."""
        size = self._action_size
        spans = itertools.pairwise([*self._starts[first:], len(self._controls)])
        for seed, (start, end) in zip(self.seeds[first:], spans, strict=True):
            self._observation, self.info = contract.reset(self.env, seed)
            for at in range(start, end, size):
                action = self._world.actions.action(self._controls[at : at + size])
                self._observation, _, *ended, self.info = contract.step(self.env, action)
                if any(ended) and at + size < end:
                    return False
        return self._observation_hash() == observation_hash
