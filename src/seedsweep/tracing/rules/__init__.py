"""Torch's operations in terms of the few that the machine has.

Where there is no rule here, torch's own decomposition serves. Those take a second to import, so
everything that the built-in agents use has a rule.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from seedsweep.tracing.formulas import FUSED, STEPS
from seedsweep.tracing.rules import arithmetic, indexing, layers, random

aten, ours = torch.ops.aten, torch.ops.seedsweep
_LIBRARY = torch.library.Library("seedsweep", "DEF")
RULES = arithmetic.RULES | indexing.RULES | layers.RULES | random.RULES


def _define(schema: str, eager: Callable[..., Any]) -> None:
    _LIBRARY.impl(_LIBRARY.define(schema), eager, "CompositeExplicitAutograd")


def _step(formula: Callable[..., Any], *arguments: Tensor) -> None:
    for state, new in zip(arguments, formula(*arguments), strict=False):
        state.copy_(new)


# Operations of our own, each of which is one instruction. This is what they do in eager torch.
_define("draw(int[] shape) -> Tensor", torch.rand)
_define("squares(Tensor x) -> Tensor", lambda x: torch.linalg.vector_norm(x) ** 2)
for _name, _formula in STEPS.items():
    _inputs = ", ".join(f"Tensor x{at}" for at in range(3, _formula.__code__.co_argcount))
    _schema = f"{_name}(Tensor(a!) weight, Tensor(b!) mean, Tensor(c!) square, {_inputs}) -> ()"
    _define(_schema, functools.partial(_step, _formula))
for _name, _formula in FUSED.items():
    _inputs = ", ".join(f"Tensor x{at}" for at in range(_formula.__code__.co_argcount))
    _define(f"{_name}({_inputs}) -> Tensor", _formula)
adam_step, rmsprop_step, sum_of_squares = ours.adam, ours.rmsprop, ours.squares


def find(op: Any) -> Any:
    rule = RULES.get(op.overloadpacket.__name__) or getattr(op, "impl_aten", None)
    if not (rule := rule or torch._decomp.decomposition_table.get(op)):
        raise NotImplementedError(f"it uses {op}, which has no rule")
    return rule


def out_of_place(name: str) -> Any:
    if name not in RULES and not name.endswith("_"):
        raise NotImplementedError(f"it uses {name}, which writes to its arguments")
    return RULES.get(name) or getattr(aten, name[:-1])
