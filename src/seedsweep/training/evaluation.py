"""The evaluation protocol: its own environments and streams, and no effect on training."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from seedsweep.agents import Agent
from seedsweep.core.exploration import Exploration
from seedsweep.core.records import EPISODE, Array
from seedsweep.core.task import UNLIMITED, evaluation_cut
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World
from seedsweep.training.loop import Loop

COMPILED_COPIES, PYTHON_COPIES = 16, 5  # episodes played side by side


class Trajectory(NamedTuple):
    observations: Array  # one more than there are steps
    states: Array  # as many, of a compiled environment
    actions: Array  # a row each, as the environment took them
    rewards: Array
    reset_seed: int | None  # for an environment that Python steps


def protocol(agent: Agent) -> Exploration:
    """How an evaluation chooses actions."""
    config = agent.setup.config
    if config.algo.kind == "random":
        return agent.exploration
    sampled, epsilon = config.eval.policy == "sampled", config.eval.epsilon or 0.0
    return Exploration(sampled, epsilon, epsilon, squashed=agent.exploration.squashed)


class Evaluator:
    """Episode k of a seed has the same stream at every point, and in every variant."""

    def __init__(self, agent: Agent, world: World) -> None:
        config, mdp = agent.setup.config, world.dynamics
        self._starts = 0  # how many start states are taken in turn, unless they are drawn
        if config.eval.starts == "all" and isinstance(mdp, Mdp):
            self._starts = len(mdp.starts)
        # Where episodes may follow on from each other, one new copy plays them all in turn.
        self._is_episodic = world.is_episodic
        copies = COMPILED_COPIES if world.dynamics else PYTHON_COPIES if world.is_episodic else 1
        self.loop = Loop(agent, world, copies, evaluation_cut(config, world.task), protocol(agent))

    def _batches_of_episodes(self, episodes: int) -> Iterator[int]:
        """Reset a copy for each of the next few episodes, and yield how many those are."""
        loop, count = self.loop, episodes * (self._starts or 1)
        loop.clock["stop"] = UNLIMITED
        for first in range(0, count, len(loop.envs)):
            numbers = first + np.arange(len(loop.envs))
            loop.envs["active"], loop.clock["logged"] = numbers < count, 0
            loop.envs["start"] = numbers % self._starts if self._starts else -1
            loop.begin_episodes(numbers)
            loop.reset()
            yield min(len(loop.envs), count - first)
        if not self._is_episodic:
            loop.python_envs.close()

    def evaluate(self, episodes: int) -> Generator[None, None, tuple[Array, Array, list[float]]]:
        """The episodes, their infos, and each start's value. It yields, so it can be stopped."""
        parts, infos, values = [], [], []
        self.loop.actor.renew()
        for count in self._batches_of_episodes(episodes):
            values += self.loop.actor.values().tolist()
            while self.loop.play():
                yield
            log = self.loop.state.log[:count]
            parts.append(log[np.argsort(log["env_index"])])
            infos.append(self.loop.python_envs.take_infos(parts[-1]))
        records = np.concatenate(parts, dtype=EPISODE)
        records["episode"] = np.arange(len(records))
        return records, np.concatenate(infos), values

    def trajectories(self, episodes: int) -> Iterator[Trajectory]:
        """The same episodes, step by step."""
        loop, state = self.loop, self.loop.state
        for count in self._batches_of_episodes(episodes):
            seen, states, steps = [state.observations.copy()], [state.states.copy()], []
            while loop.play(rounds=1):
                seen.append(state.next_observations.copy())
                states.append(state.states.copy())
                steps.append(np.column_stack([state.controls, loop.envs["reward"]]))
            paths, records = (np.array(seen), np.array(states)), np.array(steps)
            for entry in np.sort(state.log[:count], order="env_index"):
                index, length = entry["env_index"], entry["length"]
                seed = loop.python_envs.copies[index].seeds[-1] if loop.python_envs.copies else None
                own = records[:length, index]
                observations, visited = (path[: length + 1, index] for path in paths)
                yield Trajectory(observations, visited, own[:, :-1], own[:, -1], seed)
