"""Making an environment's draws repeat, whichever random generator it takes them from."""

import contextlib
import inspect
import random
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

# What to look for in source code, to tell that it draws from each global generator.
USES = {
    "numpy": r"\b(np|numpy)\.random\b|from numpy import .*random|scipy\.stats|\.sample\(",
    "random": r"(?m)^\s*(import|from) (\w+, )*random\b",
    "torch": r"\btorch\b",
}
SEARCH_DEPTH = 3  # how far into an environment's attributes to look for NumPy's generators


def used_by(source: str) -> list[str]:
    return [name for name, pattern in USES.items() if re.search(pattern, source)]


@dataclass
class _Global:
    get_state: Callable[[], Any]
    set_state: Callable[[Any], None]
    seed: Callable[[int], Any]
    other_state: Any  # the one that is not in use


def _seed_numpy(key: int) -> None:
    np.random.seed(key % 2**32)  # noqa: NPY002


class OwnGenerators:
    """Inside `with`, the named global generators have states that nothing else draws from."""

    def __init__(self, names: Iterable[str] = USES) -> None:
        self._globals: list[_Global] = []
        if "numpy" in names:  # swapping the whole bit generator is quicker than copying its state
            get, put = np.random.mtrand.get_bit_generator, np.random.mtrand.set_bit_generator
            self._globals.append(_Global(get, put, _seed_numpy, np.random.MT19937(0)))
        if "random" in names:
            state = random.getstate()
            self._globals.append(_Global(random.getstate, random.setstate, random.seed, state))
        if "torch" in names and (torch := sys.modules.get("torch")):
            cpu = torch.default_generator
            self._globals.append(
                _Global(cpu.get_state, cpu.set_state, cpu.manual_seed, cpu.get_state())
            )

    def seed(self, key: int) -> None:
        """Call it inside `with`."""
        for generator in self._globals:
            generator.seed(key)

    def _swap(self, *exception: object) -> None:
        for generator in self._globals:
            state = generator.get_state()
            generator.set_state(generator.other_state)
            generator.other_state = state

    __enter__ = __exit__ = _swap


class Entropy:
    """Stands in for the operating system's, which seeds generators that are given no seed."""

    def __init__(self, key: int) -> None:
        self._source = random.Random(key)
        self._issued: list[int] = []
        self._python_generators: list[random.Random] = []

    @property
    def was_drawn(self) -> bool:
        return bool(self._issued)

    def _draw(self, bits: int) -> int:
        self._issued.append(self._source.getrandbits(bits))
        return self._issued[-1]

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        original_seed = random.Random.seed

        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            if a is None:
                self._python_generators.append(generator)
                a = self._draw(64)
            original_seed(generator, a, version)

        with (
            mock.patch.object(np.random.bit_generator, "randbits", self._draw),
            mock.patch.object(random.Random, "seed", seed),
        ):
            yield

    def reseed(self, owners: list[Any], key: int) -> None:
        """Give new streams to the generators that it seeded. NumPy's are looked for in `owners`."""
        for number, generator in enumerate(self._python_generators):
            generator.seed(f"{key} {number}")
        for number, bits in enumerate(_bit_generators(owners, SEARCH_DEPTH)):
            if getattr(bits.seed_seq, "entropy", None) in self._issued:
                bits.state = type(bits)([key, number]).state


def _bit_generators(values: Iterable[Any], depth: int) -> Iterator[Any]:
    for value in values:
        if isinstance(value, np.random.Generator):
            yield value.bit_generator
        elif isinstance(value, np.random.RandomState):
            yield value._bit_generator
        elif depth and not inspect.ismodule(value):
            attributes = getattr(value, "__dict__", None)
            if isinstance(attributes, dict):
                yield from _bit_generators(attributes.values(), depth - 1)
