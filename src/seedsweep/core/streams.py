"""Random streams keyed by (seed, purpose, episode).

A stream is the `random` field of a record. The generator is SplitMix64 (Steele et al. 2014).
"""

import functools
import math
from enum import IntEnum
from typing import Any

import numpy as np

from seedsweep.core import elementary
from seedsweep.core.records import Array, Record
from seedsweep.jit import inline

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


class Purpose(IntEnum):
    TRAIN = 0
    EVAL = 1
    REPLAY = 2
    AGENT = 3
    LAYOUT = 4  # what an environment draws as it is made


@functools.lru_cache
def key(seed: int, purpose: Purpose) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(1, np.uint64)[0])


def new_stream(key: int) -> Array:
    """For a part that has no record of its own. Draw from the array's one element."""
    return np.array([(key,)], [("random", "u8")])


@inline
def scramble(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def branch(parent: Any, number: int) -> Any:
    """The key of a numbered child stream."""
    return scramble(parent + np.uint64(number + 1) * _INCREMENT)


@inline
def uniform(owner: Record) -> float:
    """A draw from [0, 1)."""
    owner.random += _INCREMENT
    return np.int64(scramble(owner.random) >> np.uint64(11)) * 2.0**-53


@inline
def below(owner: Record, count: int) -> int:
    """A whole number from 0 to count - 1."""
    return int(uniform(owner) * count)


@inline
def normal(owner: Record) -> float:
    """A standard normal draw, by Box and Muller's transform."""
    mantissa, exponent = math.frexp((1.0 - uniform(owner)) * math.sqrt(0.5))
    radius = math.sqrt(abs(2.0 * elementary.log(mantissa * math.sqrt(2), exponent)))
    return float(radius * elementary.cos(2.0 * math.pi * uniform(owner)))
