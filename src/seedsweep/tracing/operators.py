"""Torch operators of our own. Each is one instruction in a trace, and also runs in eager torch."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from seedsweep.tracing import formulas

_LIBRARY = torch.library.Library("seedsweep", "DEF")


def _define(schema: str, eager: Callable[..., Any]) -> Any:
    name = _LIBRARY.define(schema)
    _LIBRARY.impl(name, eager, "CompositeExplicitAutograd")
    return getattr(torch.ops.seedsweep, name)


def _arguments(formula: Callable[..., Any], first: int = 0) -> str:
    return ", ".join(f"Tensor x{at}" for at in range(first, formula.__code__.co_argcount))


def _fused(name: str) -> Any:
    formula = formulas.FORMULAS[name]
    return _define(f"{name}({_arguments(formula)}) -> Tensor", formula)


def _overwrite(formula: Callable[..., Any], *arguments: Tensor) -> None:
    for state, new in zip(arguments, formula(*arguments), strict=False):
        state.copy_(new)


def _in_place(formula: Callable[..., Any]) -> Any:
    written = "Tensor(a!) weight, Tensor(b!) mean, Tensor(c!) square"
    schema = f"{formula.__name__}({written}, {_arguments(formula, first=3)}) -> ()"
    return _define(schema, functools.partial(_overwrite, formula))


adam_step, rmsprop_step = _in_place(formulas.adam), _in_place(formulas.rmsprop)
squared_gap, scaled_gap = _fused("squared_gap"), _fused("scaled_gap")
norm_backward = _fused("norm_backward")
draw = _define("draw(int[] shape) -> Tensor", torch.rand)
sum_of_squares = _define("squares(Tensor x) -> Tensor", lambda x: torch.linalg.vector_norm(x) ** 2)
