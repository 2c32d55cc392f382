"""One seed's training and evaluations. It yields what happens; the sweep writes it down."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from seedsweep import agents
from seedsweep.config.envs import SuccessRule
from seedsweep.config.run import Config
from seedsweep.core import generators
from seedsweep.core.records import Array
from seedsweep.core.streams import Purpose, key
from seedsweep.core.task import EPISODE_CAP, UNLIMITED, num_envs
from seedsweep.envs import world as worlds
from seedsweep.errors import SeedFailed
from seedsweep.training import serialise
from seedsweep.training.evaluation import Evaluator
from seedsweep.training.loop import Loop


class Episodes(NamedTuple):
    phase: str
    records: Array
    success: Array | None
    infos: Array  # a column for each of `env.info_keys`


class Trained:
    """The budget is spent, and the final evaluation comes next."""


# A dict is a row of evaluations.csv. None marks a moment at which a checkpoint may be taken.
Event = Episodes | Trained | dict[str, Any] | None


def _episodes(phase: str, records: Array, infos: Array, rule: SuccessRule) -> Episodes:
    if not np.isfinite(records["episode_return"]).all():
        raise SeedFailed("a reward was not finite")
    met = records["length"] <= (rule.max_length or UNLIMITED)
    if rule.terminated:
        met &= records["terminated"]
    if rule.min_return is not None:
        met &= records["episode_return"] >= rule.min_return
    if rule.is_success:
        met, infos = met & (infos[:, -1] > 0), infos[:, :-1]
    return Episodes(phase, records, met if rule.is_set else None, infos)


class Trainer:
    def __init__(self, config: Config, seed: int) -> None:
        world = worlds.build(config.env, config.algo)
        self.config, self.seed, self.eval_points = config, seed, config.eval_points
        self.evaluations_done = 0
        self.agent = agents.build(config, world.task, seed)
        # A budget in episodes needs episodes that end.
        limit = world.task.time_limit or (EPISODE_CAP if config.episodes else UNLIMITED)
        self.loop = Loop(self.agent, world, num_envs(config), limit)
        eval_env = config.eval_env if config.eval.env else config.env
        self.eval_world = worlds.build(eval_env, config.algo) if config.eval.env else world
        self.evaluator = Evaluator(self.agent, self.eval_world)
        self._train_rule = world.success_rule(config.env.success, limit)
        eval_limit = self.evaluator.loop.settings.max_episode_steps
        self._eval_rule = self.eval_world.success_rule(eval_env.success, eval_limit)
        self.keeps_no_foreign_state = not (config.own_modules or world.make or self.eval_world.make)
        # As they were when the current evaluation began, if there is one.
        self.generators_before: list[Any] | None = None
        self.agent_before: dict[str, Array] | None = None

    @property
    def has_begun_to_learn(self) -> bool:
        return bool(self.loop.clock["updates"]) or self.config.algo.kind == "random"

    @property
    def _is_at_the_end(self) -> bool:
        return self.evaluations_done == len(self.eval_points) - 1

    def run(self) -> Iterator[Event]:
        while self.evaluations_done < len(self.eval_points):
            self.loop.clock["stop"] = self.eval_points[self.evaluations_done]
            while self.loop.play() or self.loop.clock["logged"]:
                yield from self._collect()
                yield None
            if self._is_at_the_end:
                yield Trained()
            yield from self.evaluate()

    def _collect(self) -> Iterator[Event]:
        if logged := self.loop.clock["logged"]:
            self.loop.clock["logged"] = 0
            records = self.loop.state.log[:logged].copy()
            infos = self.loop.python_envs.take_infos(records)
            yield _episodes("train", records, infos, self._train_rule)

    def check_weights(self) -> None:
        learned = [p for part in self.agent.optimisers() for p in part.parameters]
        sums = (torch.as_tensor(w).detach().sum() for w in learned or self.agent.weights().values())
        if not all(map(math.isfinite, sums)):
            raise SeedFailed("the weights stopped being finite")

    def evaluate(self) -> Iterator[Event]:
        self.check_weights()
        clock, protocol = self.loop.clock, self.config.eval
        count = protocol.final_episodes if self._is_at_the_end else protocol.episodes
        assert count
        self.generators_before = generators.get_state()
        if self.config.own_modules:  # whose acting may change the agent, as a normaliser's does
            unused = self.agent.for_training_only()
            saved = serialise.save(self.agent, "agent", unused, strict=False)
            self.agent_before = {name: array.copy() for name, array in saved.items()}
        generators.seed(key(self.seed, Purpose.EVAL))
        records, infos, values = yield from self.evaluator.evaluate(count)
        generators.set_state(self.generators_before)
        self.undo_evaluation()
        self.generators_before, records["env_steps"] = None, clock["steps"]
        yield (episodes := _episodes("eval", records, infos, self._eval_rule))
        yield {
            "eval_at": self.eval_points[self.evaluations_done],
            "env_steps": int(clock["steps"]),
            "updates": int(clock["updates"]),
            "mean_return": _mean(records["episode_return"]),
            "success_rate": math.nan if episodes.success is None else _mean(episodes.success),
            "mean_length": _mean(records["length"]),
            "predicted_value": _mean(np.array(values)),
            "discounted_return": _mean(records["discounted_return"]),
            "training_return": self._take_training_return(),
            **self.agent.take_diagnostics(),
        }
        self.evaluations_done += 1

    def evaluate_as_final(self, env_steps: int, updates: int) -> Iterator[Event]:
        """For a saved policy, whose training ended at these counts."""
        self.loop.clock["steps"], self.loop.clock["updates"] = env_steps, updates
        self.evaluations_done = len(self.eval_points) - 1
        return self.evaluate()

    def _take_training_return(self) -> float:
        clock = self.loop.clock
        total, count = float(clock["recent_returns"]), int(clock["recent_episodes"])
        clock["recent_returns"] = clock["recent_episodes"] = 0
        return total / count if count else math.nan

    def undo_evaluation(self) -> None:
        if self.agent_before:
            serialise.load(self.agent, "agent", self.agent_before, strict=False)
        self.agent_before = None

    def close(self) -> list[str]:
        """Return what went wrong in closing the environments."""
        self.loop.python_envs.close()
        self.evaluator.loop.python_envs.close()
        return sorted(self.loop.python_envs.notes | self.evaluator.loop.python_envs.notes)


def _mean(values: Array) -> float:
    return math.fsum(values.tolist()) / len(values)
