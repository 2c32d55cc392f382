"""Applying `env.wrappers`, and taking out the wrappers whose job belongs to the agent."""

import copy
import itertools
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from seedsweep.config.envs import GymConfig
from seedsweep.envs.isolation import Env, layers
from seedsweep.errors import UserError
from seedsweep.usercode import import_class

# For each key of `algo`: the wrapper that it replaces, and the kind that would change its output.
NORMALISERS: dict[str, tuple[Any, Any, str]] = {
    "normalise_observations": (
        wrappers.NormalizeObservation,
        wrappers.TransformObservation,
        "observation",
    ),
    "normalise_rewards": (wrappers.NormalizeReward, gymnasium.RewardWrapper, "reward"),
}
RESHAPING = wrappers.FlattenObservation, wrappers.ReshapeObservation, wrappers.DtypeObservation


def wrapped(env: Env, config: GymConfig) -> Env:
    for path, arguments in config.wrapper_arguments:
        wrapper = import_class(path, gymnasium.Wrapper)
        try:
            env = wrapper(env, **_with_tuples(copy.deepcopy(arguments)))
        except Exception as error:
            raise UserError(
                f"In env.wrappers, {path} raised {type(error).__name__}: {error}"
            ) from error
    return env


def _with_tuples(arguments: dict[str, Any]) -> dict[str, Any]:
    """YAML has no tuples, and Gymnasium's wrappers insist on one for a shape."""
    return {
        k: tuple(v) if k in ("shape", "bins") and isinstance(v, list) else v
        for k, v in arguments.items()
    }


def without_normalisers(env: Env, keep: str | None = None) -> tuple[Env, list[str]]:
    """Their statistics would start afresh in evaluation, and their rewards would reach the table.

    Return the keys of `algo` that take their place. Those clip too, so a clip outside one goes.
    """
    chain, keys = layers(env), []
    for key, (normaliser, changer, method) in NORMALISERS.items():
        found = [at for at, layer in enumerate(chain) if isinstance(layer, normaliser)]
        if not found or key == keep:
            continue
        keys.append(key)
        outside = [
            w for w in chain[: found[-1]] if isinstance(w, changer) and not isinstance(w, RESHAPING)
        ]
        for wrapper in outside:
            if not _only_clips(wrapper, method):
                raise UserError(
                    f"{type(wrapper).__name__} changes what {normaliser.__name__} gives. Put it "
                    f"inside that wrapper, or remove both and set algo.{key}=true."
                )
        chain = [
            layer for layer in chain if not (isinstance(layer, normaliser) or layer in outside)
        ]
    for outer, inner in itertools.pairwise(chain):
        outer.env = inner
    return chain[0], keys


def _only_clips(wrapper: Any, method: str) -> bool:
    shape = wrapper.env.observation_space.shape if method == "observation" else ()
    values = [np.full(shape, value, np.float32) for value in (-0.75, 0, 0.5)]
    return all(np.array_equal(getattr(wrapper, method)(value), value) for value in values)
