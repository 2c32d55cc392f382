"""Applying `env.wrappers`, and taking out the wrappers whose job belongs to the agent."""

import copy
import itertools
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import wrappers

from seedsweep.config.envs import GymConfig
from seedsweep.envs.isolation import Env, layers
from seedsweep.errors import UserError
from seedsweep.usercode import import_class


class Normalising(NamedTuple):
    wrapper: Any
    transform: Any  # the kind of wrapper that would change its output...
    method: str  # ...in this method


# By the key of `algo` that takes its place.
NORMALISERS = {
    "normalise_observations": Normalising(
        wrappers.NormalizeObservation, wrappers.TransformObservation, "observation"
    ),
    "normalise_rewards": Normalising(wrappers.NormalizeReward, gymnasium.RewardWrapper, "reward"),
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
        name: tuple(value) if name in ("shape", "bins") and isinstance(value, list) else value
        for name, value in arguments.items()
    }


def without_normalisers(env: Env, keep: str | None = None) -> tuple[Env, list[str]]:
    """Return the environment without them, and the keys of `algo` that take their place.

    Their statistics would start afresh in evaluation, and their rewards would reach the table.
    """
    chain, keys = layers(env), []
    for key, normaliser in NORMALISERS.items():
        found = [layer for layer in chain if isinstance(layer, normaliser.wrapper)]
        if found and key != keep:
            keys.append(key)
            removed = found + _clips(chain[: chain.index(found[-1])], key)
            chain = [layer for layer in chain if layer not in removed]
    for outer, inner in itertools.pairwise(chain):
        outer.env = inner
    return chain[0], keys


def _clips(outside: list[Any], key: str) -> list[Any]:
    """The wrappers that clip a normaliser's output, and so go with it. Refuse other changes."""
    normaliser, clips = NORMALISERS[key], []
    for wrapper in outside:
        if not isinstance(wrapper, normaliser.transform) or isinstance(wrapper, RESHAPING):
            continue
        if not _only_clips(wrapper, normaliser.method):
            raise UserError(
                f"{type(wrapper).__name__} changes what {normaliser.wrapper.__name__} gives. Put "
                f"it inside that wrapper, or remove both and set algo.{key}=true."
            )
        clips.append(wrapper)
    return clips


def _only_clips(wrapper: Any, method: str) -> bool:
    """Judged by whether it leaves a few small values alone."""
    shape = wrapper.env.observation_space.shape if method == "observation" else ()
    values = [np.full(shape, value, np.float32) for value in (-0.75, 0, 0.5)]
    return all(np.array_equal(getattr(wrapper, method)(value), value) for value in values)
