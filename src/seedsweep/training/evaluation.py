"""The evaluation protocol: its own environments and streams, and no effect on training."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from seedsweep.agents.base import Agent, Cadence
from seedsweep.config.run import Config
from seedsweep.core.exploration import Exploration
from seedsweep.core.records import EPISODE, Array
from seedsweep.core.streams import Purpose
from seedsweep.core.task import UNLIMITED, evaluation_cut
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World
from seedsweep.training.player import Player, make_rules

COMPILED_COPIES, PYTHON_COPIES = 64, 5  # episodes played side by side, per seed


class Evaluation(NamedTuple):
    episodes: Array  # [seeds, episodes], of dtype EPISODE
    predicted: Array  # [seeds, episodes]: the agent's value of each start


def protocol(run: Config) -> Exploration:
    config = run.eval
    if run.algo.kind == "random":
        return Exploration()
    epsilon = config.epsilon or 0.0
    return Exploration(config.policy == "sampled", epsilon, epsilon)


class Evaluator:
    """Episode k of a seed has the same stream at every point, and in every variant."""

    def __init__(self, agent: Agent, world: World) -> None:
        config = agent.group.config.eval
        cut = evaluation_cut(agent.group.config, world.task)
        all_starts = config.starts == "all" and isinstance(world.dynamics, Mdp)
        self.starts = len(world.dynamics.starts) if all_starts else 0  # type: ignore[union-attr]
        cadence = Cadence(whole_episodes=True)
        rules = make_rules(agent, world, cut, protocol(agent.group.config), cadence, False)
        self.copies = PYTHON_COPIES if world.make else COMPILED_COPIES
        self.player = Player(agent, world, self.copies, rules, Purpose.EVAL)
        self.player.arena.clocks["stop"] = UNLIMITED

    def count(self, episodes: Array) -> Array:
        return episodes * (self.starts or 1)

    def start_wave(self, first: int, counts: Array) -> Array:
        """Reset a copy for each episode from `first` on, and say which copies play."""
        arena = self.player.arena
        numbers = first + np.arange(self.copies)
        playing: Array = numbers < counts[:, None]
        arena.lanes["waiting"] = ~playing
        arena.lanes["start"] = numbers % self.starts if self.starts else -1
        arena.clocks["logged"] = 0
        self.player.open_episodes(numbers)
        self.player.begin_round()
        return playing

    def evaluate(self, counts: Array) -> Generator[None, None, Evaluation]:
        """Play `counts[seed]` episodes for each seed, yielding often so that it can be stopped."""
        player, arena = self.player, self.player.arena
        shape = len(counts), -(-counts.max() // self.copies) * self.copies
        result = Evaluation(np.zeros(shape, EPISODE), np.zeros(shape))
        for first in range(0, shape[1], self.copies):
            playing = self.start_wave(first, counts)
            predicted = player.agent.values(arena.observations, playing)
            result.predicted[:, first : first + self.copies] = predicted
            while player.play():
                yield
            seeds, order = np.nonzero(np.arange(self.copies) < arena.clocks["logged"][:, None])
            ended = arena.log[seeds, order]
            result.episodes[seeds, first + ended["copy"]] = ended
        result.episodes["episode"] = np.arange(shape[1])
        return result
