"""The range of a categorical head's atoms, where the user gives none."""

import math
from collections.abc import Collection
from typing import Any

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
    if algo.clip_rewards or algo.normalise_rewards:
        return {"algo": {"support": [-CLIP, CLIP]}}
    horizon = 1 / (1 - algo.gamma) if algo.gamma < 1 else world.task.time_limit or EPISODE_CAP
    least, most = world.scoring.rewards
    # A return is bootstrapped past the time limit, so that limit does not bound it.
    lowest, highest = world.possible_returns(math.ceil(round(horizon, 6)))
    low, high = min(0, least, lowest), max(0, most, highest)
    if math.isfinite(high - low) and low < high:
        return {"algo": {"support": [round(low, 6), round(high, 6)]}}
    if "algo.normalise_rewards" in given:
        raise UserError(
            "A categorical head needs the range of the returns, which is not known here. "
            "Set algo.support=[LOW,HIGH], or algo.normalise_rewards=true."
        )
    return {"algo": {"support": [-CLIP, CLIP], "normalise_rewards": True}}
