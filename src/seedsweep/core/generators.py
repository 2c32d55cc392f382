"""The generators that a whole process shares. Each seed sets them, and checkpoints keep them."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

TRACE_STREAM = torch.zeros(1, dtype=torch.int64)  # what torch's random functions use in a trace


def seed(key: int) -> None:
    random.seed(key)
    np.random.seed(key % 2**32)  # noqa: NPY002 - users' code may draw from it
    TRACE_STREAM[0] = key % 2**63
    for generator in _torch_generators():
        generator.manual_seed(key)


def _torch_generators() -> list[torch.Generator]:
    return [torch.default_generator, *torch.cuda.default_generators]


def get_state() -> list[Any]:
    torch_states = [generator.get_state() for generator in _torch_generators()]
    return [random.getstate(), np.random.get_state(), TRACE_STREAM.clone(), torch_states]  # noqa: NPY002


def set_state(state: list[Any]) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])  # noqa: NPY002
    TRACE_STREAM.copy_(state[2])
    for generator, saved in zip(_torch_generators(), state[3], strict=False):
        generator.set_state(saved)


@contextlib.contextmanager
def kept() -> Iterator[None]:
    """For work in the caller's own process."""
    before = get_state()
    try:
        yield
    finally:
        set_state(before)
