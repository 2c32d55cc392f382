"""An agent and its copies of an environment, driven through the compiled rounds."""

import numpy as np

from seedsweep.agents.base import Agent, Cadence
from seedsweep.config.algos import LearnerConfig
from seedsweep.core.exploration import Exploration
from seedsweep.core.group import new_clocks
from seedsweep.core.records import EPISODE, LANE, Array
from seedsweep.core.streams import Purpose
from seedsweep.envs.hosted import Hosted
from seedsweep.envs.world import World
from seedsweep.training import rounds
from seedsweep.training.rounds import Arena, Rules, SteppedInPython

LOG_ROOM = 4096  # episodes per seed between collections
COMPILED_ROUNDS, PYTHON_ROUNDS = 20_000, 16  # per call, so that a stop request is seen soon


class Player:
    def __init__(
        self, agent: Agent, world: World, copies: int, rules: Rules, purpose: Purpose
    ) -> None:
        group, training = agent.group, purpose == Purpose.TRAIN
        lanes = np.zeros((len(group), copies), LANE)
        lanes["start"] = -1
        self.agent, self.rules = agent, rules
        self.arena = Arena(
            clocks=group.clocks if training else new_clocks(group.seeds, purpose),
            lanes=lanes,
            observations=np.zeros((*lanes.shape, world.task.width), np.float32),
            arrivals=np.zeros((*lanes.shape, world.task.width), np.float32),
            scores=np.zeros((*lanes.shape, world.task.actions)),
            log=np.zeros((len(group), copies + LOG_ROOM * training), EPISODE),
            memory=agent.memory,
        )
        self._dynamics = world.dynamics or SteppedInPython()
        history = agent.memory.rows.shape[2] * training
        self.hosted = Hosted(world, group, self.arena, purpose, history) if world.make else None
        self.failures = self.hosted.failures if self.hosted else {}

    def open_episodes(self, episodes: Array) -> None:
        shaped = np.broadcast_to(episodes, self.arena.lanes.shape).copy()
        rounds.open_episodes(self.arena, self.rules, shaped)

    def begin_round(self) -> bool:
        moves = rounds.begin(self.arena, self.rules, self._dynamics)
        if moves and self.hosted:
            self.hosted.reset()
        return moves

    def choose(self) -> None:
        """Choose the moving copies' actions, and take them if the dynamics are compiled."""
        agent, arena = self.agent, self.arena
        if agent.scores_in_python:
            agent.score(arena.observations, arena.lanes["moving"], arena.scores)
        rounds.act(arena, self.rules, agent.policy, self._dynamics)

    def play(self, most: int = COMPILED_ROUNDS) -> bool:
        """Play until each seed must pause, or for a short while. Say whether any moved."""
        agent, arena, rules = self.agent, self.arena, self.rules
        if not (self.hosted or agent.scores_in_python):
            return rounds.play(arena, rules, agent.policy, self._dynamics, most)
        for played in range(min(most, PYTHON_ROUNDS)):
            if not self.begin_round():
                return played > 0
            self.choose()
            if self.hosted:
                self.hosted.step()
            rounds.record(arena, rules, agent.policy)
        return True

    def close(self) -> None:
        if self.hosted:
            self.hosted.close()


def make_rules(
    agent: Agent, world: World, cut: int, exploration: Exploration, cadence: Cadence, learning: bool
) -> Rules:
    config, task = agent.group.config, world.task
    learner = config.algo if isinstance(config.algo, LearnerConfig) else None
    return Rules(
        exploration=exploration,
        learning=learning,
        budget=config.budget,
        by_episodes=learning and config.episodes is not None,
        cut=cut,
        horizon=(task.time_limit or 0) * task.finite_horizon,
        features=len(task.features),
        gamma=learner.gamma if learner else 1.0,
        clip_rewards=bool(learner and learner.clip_rewards),
        truncation_is_terminal=bool(learner and learner.truncation_is_terminal),
        **cadence._asdict(),
    )
