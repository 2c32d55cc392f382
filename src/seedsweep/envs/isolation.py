"""Keeping what an environment does to its process away from other copies, seeds and the output."""

import contextlib
import inspect
import os
import random
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import gymnasium
import numpy as np

Env = gymnasium.Env[Any, Any]
# How code that draws from each global generator gives itself away.
USES = {
    "numpy": r"\b(np|numpy)\.random\b|from numpy import .*random|scipy\.stats|\.sample\(",
    "random": r"(?m)^\s*(import|from) (\w+, )*random\b",
    "torch": r"\btorch\b",
}


def layers(env: Env) -> list[Any]:
    """Its wrappers from the outermost in, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def foreign_classes(env: Env) -> list[type]:
    """The classes that define it, apart from Gymnasium's and ours."""
    known = ("gymnasium", "seedsweep", *sys.stdlib_module_names)
    classes = dict.fromkeys(kind for layer in layers(env) for kind in type(layer).__mro__)
    return [kind for kind in classes if kind.__module__.partition(".")[0] not in known]


def source_of(definitions: list[Any]) -> str:
    texts = []
    for definition in definitions:
        with contextlib.suppress(OSError, TypeError):  # a compiled one has none
            texts.append(inspect.getsource(definition))
    return "\n".join(texts)


@contextlib.contextmanager
def settings_kept() -> Iterator[None]:
    """Undo changes to the working folder, the signal handlers, and NumPy's and torch's defaults."""
    torch: Any = sys.modules.get("torch")
    with contextlib.chdir("."), np.errstate(), contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                undo.callback(signal.signal, number, signal.getsignal(number) or signal.SIG_DFL)
        if torch:
            undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            undo.callback(torch.set_grad_enabled, torch.is_grad_enabled())
            undo.callback(torch.set_num_threads, torch.get_num_threads())
        yield


@contextlib.contextmanager
def process_kept() -> Iterator[None]:
    """The same, and the environment variables too."""
    with settings_kept(), mock.patch.dict(os.environ):
        yield


def close_quietly(env: Env) -> None:
    """For a copy that is only looked at. Training reports an error, if it happens there too."""
    with contextlib.suppress(Exception):
        env.close()


class OwnGenerators:
    """Within it, the named global generators are this object's own."""

    def __init__(self, names: list[str]) -> None:
        self._torch: Any = sys.modules.get("torch") if "torch" in names else None
        self._numpy = np.random.MT19937(0) if "numpy" in names else None
        self._python = random.getstate() if "random" in names else None
        self._torch_state = self._torch and self._torch.get_rng_state()

    def seed(self, key: int) -> None:
        if self._numpy:
            np.random.seed(key % 2**32)  # noqa: NPY002
        if self._python:
            random.seed(key)
        if self._torch:
            self._torch.default_generator.manual_seed(key)

    def _swap(self, *_: object) -> None:
        if own := self._numpy:
            self._numpy = np.random.mtrand.get_bit_generator()  # type: ignore[assignment]
            np.random.mtrand.set_bit_generator(own)
        if state := self._python:
            self._python = random.getstate()
            random.setstate(state)
        if self._torch:
            own_state, self._torch_state = self._torch_state, self._torch.get_rng_state()
            self._torch.set_rng_state(own_state)

    __enter__ = __exit__ = _swap


class Isolated(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It has a working folder and global generators of its own. Each reset seeds them."""

    unsaved = ("_generators",)

    def __init__(self, env: Env, folder: str, uses: list[str]) -> None:
        super().__init__(env)
        self._generators, self._folder = OwnGenerators(uses), folder
        self._has_moved = folder != os.getcwd()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        with settings_kept(), self._generators:
            os.chdir(self._folder)
            self._generators.seed(seed or 0)
            result, self._folder = self.env.reset(seed=seed), os.getcwd()
        self._has_moved = self._folder != os.getcwd()
        return result

    def step(self, action: Any) -> Any:
        with self._generators:
            if not self._has_moved:
                return self.env.step(action)
            with contextlib.chdir(self._folder):
                return self.env.step(action)


def construct(make: Callable[[], Env], layout_key: int = 0, own_key: int = 0) -> tuple[Env, bool]:
    """Make an environment, and say whether that drew fresh entropy.

    Whatever it draws as it is made, such as a map, follows `layout_key`. Unseeded generators that
    it keeps then go on from `own_key`, so that copies share their layout and not their luck.
    """
    source, issued, unseeded = random.Random(layout_key), set(), []
    seed_python = random.Random.seed

    def entropy(bits: int) -> int:
        issued.add(value := source.getrandbits(bits))
        return value

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        unseeded.extend([generator] if a is None else [])
        seed_python(generator, entropy(64) if a is None else a, version)

    with (
        settings_kept(),
        (generators := OwnGenerators(list(USES))),
        mock.patch.object(np.random.bit_generator, "randbits", entropy),
        mock.patch.object(random.Random, "seed", seed),
    ):
        generators.seed(layout_key)
        env, folder = make(), os.getcwd()
    for number, generator in enumerate(unseeded):
        generator.seed(f"{own_key} {number}")
    for number, bits in enumerate(_bit_generators(layers(env), depth=3)):
        if getattr(bits.seed_seq, "entropy", None) in list(issued):
            bits.state = type(bits)([own_key, number]).state
    if classes := foreign_classes(env):
        text = source_of(list(dict.fromkeys(map(inspect.getmodule, classes))))
        env = Isolated(env, folder, [name for name, use in USES.items() if re.search(use, text)])
    return env, bool(issued)


def _bit_generators(values: Any, depth: int) -> Iterator[Any]:
    for value in values:
        if isinstance(value, np.random.Generator | np.random.RandomState):
            yield getattr(value, "bit_generator", None) or value._bit_generator  # type: ignore[union-attr]
        elif (
            depth
            and isinstance(getattr(value, "__dict__", None), dict)
            and not inspect.ismodule(value)
        ):
            yield from _bit_generators(vars(value).values(), depth - 1)
