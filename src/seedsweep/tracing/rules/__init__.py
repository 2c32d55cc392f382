"""Torch's operations in terms of the few that the machine has.

Where there is no rule here, torch's own decomposition serves. Those take a second to import, so
everything that the built-in agents use has a rule.
"""

from typing import Any

import torch

from seedsweep.tracing.rules import arithmetic, indexing, layers, random

RULES = arithmetic.RULES | indexing.RULES | layers.RULES | random.RULES


def find(op: Any) -> Any:
    rule = RULES.get(op.overloadpacket.__name__) or getattr(op, "impl_aten", None)
    if not (rule := rule or torch._decomp.decomposition_table.get(op)):
        raise NotImplementedError(f"it uses {op}, which has no rule")
    return rule


def out_of_place(name: str) -> Any:
    if name not in RULES and not name.endswith("_"):
        raise NotImplementedError(f"it uses {name}, which writes to its arguments")
    return RULES.get(name) or getattr(torch.ops.aten, name[:-1])
