"""The range of a categorical head's atoms, where the user gives none."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from seedsweep.config.algos import DqnConfig
from seedsweep.config.run import Config
from seedsweep.core.normaliser import CLIP
from seedsweep.core.task import EPISODE_CAP
from seedsweep.envs.world import World
from seedsweep.errors import UserError


def settled(config: Config, world: World, given: Collection[str]) -> dict[str, Any]:
    """Every return that the learner could see. Rewards of unknown size are normalised to fit."""
    algo = config.algo
    if not isinstance(algo, DqnConfig) or algo.distribution != "categorical" or algo.support:
        return {}
    if algo.normalise_rewards or (algo.clip_rewards and config.env.kind == "atari"):
        return {"algo": {"support": [-CLIP, CLIP]}}  # which is also Bellemare et al.'s
    horizon = 1 / (1 - algo.gamma) if algo.gamma < 1 else world.task.time_limit or EPISODE_CAP
    ends: Any = world.scoring.rewards
    if algo.clip_rewards:
        ends = np.clip(ends, -1, 1) * horizon
    else:  # a return is bootstrapped past the time limit, so that limit does not bound it
        ends = world.possible_returns(math.ceil(round(horizon, 6)))
    low, high = float(min(0, ends[0])), float(max(0, ends[1]))
    if math.isfinite(high - low) and low < high:
        return {"algo": {"support": [round(low, 6), round(high, 6)]}}
    if "algo.normalise_rewards" in given:
        raise UserError(
            "A categorical head needs the range of the returns, which is not known here. "
            "Set algo.support=[LOW,HIGH], or algo.normalise_rewards=true."
        )
    return {"algo": {"support": [-CLIP, CLIP], "normalise_rewards": True}}
