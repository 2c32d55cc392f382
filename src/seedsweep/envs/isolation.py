"""Keeping what an environment does to its process away from other copies, seeds and the output."""

import contextlib
import inspect
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import gymnasium
import numpy as np

from seedsweep.core.signals import STOP_SIGNALS
from seedsweep.envs import generators

Env = gymnasium.Env[Any, Any]


def layers(env: Env) -> list[Any]:
    """Its wrappers from the outermost in, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def foreign_classes(env: Env) -> list[type]:
    """The classes that define it, apart from Gymnasium's and ours."""
    known = ("gymnasium", "seedsweep", *sys.stdlib_module_names)
    classes = dict.fromkeys(kind for layer in layers(env) for kind in type(layer).__mro__)
    return [kind for kind in classes if kind.__module__.partition(".")[0] not in known]


def source_of(definitions: Iterable[Any]) -> str:
    texts = []
    for definition in definitions:
        with contextlib.suppress(OSError, TypeError):  # a compiled one has none
            texts.append(inspect.getsource(definition))
    return "\n".join(texts)


@contextlib.contextmanager
def settings_kept() -> Iterator[None]:
    """Undo changes to the working folder, the signal handlers, and NumPy's and torch's defaults."""
    folder = os.getcwd()
    may_set_handlers = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS if may_set_handlers}
    if torch := sys.modules.get("torch"):
        dtype, threads = torch.get_default_dtype(), torch.get_num_threads()
        is_grad_enabled = torch.is_grad_enabled()
    try:
        with np.errstate():
            yield
    finally:
        if torch:
            torch.set_default_dtype(dtype)
            torch.set_num_threads(threads)
            torch.set_grad_enabled(is_grad_enabled)
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        os.chdir(folder)


@contextlib.contextmanager
def process_kept() -> Iterator[None]:
    """The same, and the environment variables too."""
    with settings_kept(), mock.patch.dict(os.environ):
        yield


def close_quietly(env: Env) -> None:
    """For a copy that is only looked at. Training reports an error, if it happens there too."""
    with contextlib.suppress(Exception):
        env.close()


class Isolated(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It has a working folder and global generators of its own. Each reset seeds them."""

    unsaved = ("_generators",)  # left out when a checkpoint hashes its attributes

    def __init__(self, env: Env, folder: str, uses: list[str]) -> None:
        super().__init__(env)
        self._generators, self._folder = generators.OwnGenerators(uses), folder
        self._draws_globally, self._has_moved = bool(uses), folder != os.getcwd()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        # Any reset may start a simulator, which may change the process as a constructor does.
        with settings_kept(), self._generators:
            os.chdir(self._folder)
            self._generators.seed(seed or 0)
            result = self.env.reset(seed=seed)
            self._folder = os.getcwd()
        self._has_moved = self._folder != os.getcwd()
        return result

    def step(self, action: Any) -> Any:
        if self._has_moved:
            with contextlib.chdir(self._folder), self._generators:
                return self.env.step(action)
        if self._draws_globally:
            with self._generators:
                return self.env.step(action)
        return self.env.step(action)

    def render(self) -> Any:
        with contextlib.chdir(self._folder):
            return self.env.render()

    def close(self) -> None:
        with contextlib.chdir(self._folder):
            self.env.close()


def construct(make: Callable[[], Env], layout_key: int = 0, own_key: int = 0) -> tuple[Env, bool]:
    """Make an environment, and say whether it made a generator without a seed.

    Whatever it draws as it is made, such as a map, follows `layout_key`. Unseeded generators that
    it keeps then go on from `own_key`, so that copies share their layout and not their luck.
    """
    own, entropy = generators.OwnGenerators(), generators.Entropy(layout_key)
    with settings_kept(), own, entropy.installed():
        own.seed(layout_key)
        env = make()
        folder = os.getcwd()
    entropy.reseed(layers(env), own_key)
    if classes := foreign_classes(env):
        source = source_of({inspect.getmodule(kind) for kind in classes})
        env = Isolated(env, folder, generators.used_by(source))
    return env, entropy.was_drawn
