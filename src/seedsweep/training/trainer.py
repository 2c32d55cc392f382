"""The training loop. It yields what happens; the sweep writes it down."""

import math
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from seedsweep import agents
from seedsweep.config.envs import SuccessRule
from seedsweep.config.run import Config
from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.core.streams import Purpose
from seedsweep.core.task import EPISODE_CAP, UNLIMITED, copies, evaluation_cut
from seedsweep.envs import world as worlds
from seedsweep.training.evaluation import Evaluation, Evaluator
from seedsweep.training.player import Player, make_rules
from seedsweep.training.rounds import take_due


class Episodes(NamedTuple):
    index: int  # type: ignore[assignment]  # of the seed within its group
    phase: str
    records: Array
    success: Array | None


class Evaluated(NamedTuple):
    index: int  # type: ignore[assignment]
    row: dict[str, Any]


class Ended(NamedTuple):
    index: int  # type: ignore[assignment]
    failure: str | None


# None marks a moment at which a checkpoint may be taken, or the loop abandoned.
Event = Episodes | Evaluated | Ended | None


def successes(rule: SuccessRule, records: Array) -> Array | None:
    if not rule.is_set:
        return None
    met = records["terminated"] | (not rule.terminated)
    if rule.min_return is not None:
        met &= records["score"] >= rule.min_return
    return np.asarray(met & (records["length"] <= (rule.max_length or UNLIMITED)))


class Trainer:
    def __init__(self, config: Config, seeds: list[int]) -> None:
        world = worlds.build(config.env, config.algo)
        self.config, self.grid = config, np.array(config.grid)
        self.group = Group(config, world.task, seeds)
        self.clocks = self.group.clocks
        self.agent = agent = agents.build(self.group)
        # A budget in episodes needs episodes that end.
        cut = world.task.time_limit or (EPISODE_CAP if config.episodes else UNLIMITED)
        rules = make_rules(agent, world, cut, agent.exploration, agent.cadence, True)
        self.player = Player(agent, world, copies(config), rules, Purpose.TRAIN)
        self.player.open_episodes(np.arange(copies(config)))
        self._eval_env = config.eval_env
        self.eval_world = worlds.build(self._eval_env, config.algo) if config.eval.env else world
        self.evaluator = Evaluator(agent, self.eval_world)
        self._train_rule = world.success_rule(config.env.success, cut)
        eval_cut = evaluation_cut(config, self.eval_world.task)
        self._eval_rule = self.eval_world.success_rule(self._eval_env.success, eval_cut)
        self._unreported = np.ones(len(seeds), bool)

    def run(self) -> Iterator[Event]:
        while self.clocks["live"].any():
            self.clocks["stop"] = self.grid[np.minimum(self.clocks["point"], len(self.grid) - 1)]
            yield from self._train_to_stop()
            yield from self.evaluate()

    def _train_to_stop(self) -> Iterator[Event]:
        clocks, agent, player = self.clocks, self.agent, self.player
        due = np.zeros(len(clocks), bool)
        while True:
            if player.play():
                while take_due(clocks, due):
                    agent.update(due)
                yield None
            elif clocks["logged"].any():
                yield from self._collect()
            else:
                return

    def settle(self) -> Iterator[Event]:
        """Hand over all that is pending, so that a checkpoint holds sound seeds and no more."""
        yield from self._collect()
        yield from self._end_failures()

    def _collect(self) -> Iterator[Event]:
        for index in np.flatnonzero(self.clocks["logged"]).tolist():
            records = self.player.arena.log[index, : self.clocks["logged"][index]].copy()
            self.clocks["logged"][index] = 0
            if not np.isfinite(records["score"]).all():
                self.player.failures.setdefault(index, "a reward was not finite")
            yield Episodes(index, "train", records, successes(self._train_rule, records))

    def evaluate(self) -> Iterator[Event]:
        """Evaluate every live seed at the point that it has reached."""
        yield from self._end_failures()
        clocks, protocol = self.clocks, self.config.eval
        final = clocks["point"] == len(self.grid) - 1
        assert protocol.episodes and protocol.final_episodes
        counts = self.evaluator.count(np.where(final, protocol.final_episodes, protocol.episodes))
        result = yield from self.evaluator.evaluate(counts * clocks["live"])
        for index in np.flatnonzero(~np.isfinite(result.episodes["score"]).all(1)).tolist():
            self.player.failures.setdefault(index, "a reward was not finite")
        yield from self._end_failures()
        diagnostics = self.agent.take_diagnostics()
        for index in np.flatnonzero(clocks["live"]).tolist():
            own = Evaluation(*(part[index, : counts[index]] for part in result))
            extra = {name: values[index].item() for name, values in diagnostics.items()}
            yield from self._report(index, own, extra)
            clocks["point"][index] += 1
            if final[index]:
                yield self._end(index, None)

    def _report(self, index: int, result: Evaluation, extra: dict[str, Any]) -> Iterator[Event]:
        clock, records = self.clocks[index], result.episodes
        records["env_steps"] = clock["steps"]
        success = successes(self._eval_rule, records)
        yield Episodes(index, "eval", records, success)
        row = {
            "eval_at": int(self.grid[clock["point"]]),
            "env_steps": int(clock["steps"]),
            "updates": int(clock["updates"]),
            "mean_return": _mean(records["score"]),
            "success_rate": math.nan if success is None else _mean(success),
            "mean_length": _mean(records["length"]),
            "predicted_value": _mean(result.predicted),
            "discounted_return": _mean(records["discounted"]),
        }
        yield Evaluated(index, row | extra)

    def _end_failures(self) -> Generator[Ended, None, None]:
        failures = self.evaluator.player.failures | self.player.failures
        for weights in self.agent.weights().values():
            totals = torch.as_tensor(weights).reshape(len(self.clocks), -1).sum(1)
            for index in np.flatnonzero(~totals.isfinite().cpu().numpy()).tolist():
                failures.setdefault(index, "the weights stopped being finite")
        for index, cause in failures.items():
            if self._unreported[index]:
                yield self._end(index, cause)

    def _end(self, index: int, failure: str | None) -> Ended:
        self.clocks["live"][index] = self._unreported[index] = False
        return Ended(index, failure)

    def close(self) -> None:
        self.player.close()
        self.evaluator.player.close()


def _mean(values: Array) -> float:
    return math.fsum(values.tolist()) / len(values)
