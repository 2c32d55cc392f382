"""From a program's instructions to the words that the machine runs."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from seedsweep.core.records import Array
from seedsweep.tracing import machine
from seedsweep.tracing.formulas import FORMULAS
from seedsweep.tracing.machine import HEADER, OPCODES, STOP
from seedsweep.tracing.program import Instruction, Operand, Program

_ELEMENTWISE = {OPCODES[name] for name in FORMULAS}


def words(instructions: list[Instruction], moved: dict[int, int]) -> Array:
    """`moved` has the new address of each storage that has one."""
    code: list[int] = []
    for opcode, size, operands in instructions:
        code += opcode, HEADER + 3 * len(operands), *size
        for storage, start, _, strides in operands:
            code += moved.get(storage, storage) + start, *strides
    return np.array([*code, STOP], np.int64)


def link(program: Program) -> tuple[Array, Tensor]:
    """The words, and an arena in which temporaries take turns, so that they stay in the cache."""
    instructions = _needed(program)
    sizes = {storage: memory.nbytes for storage, memory in program.temporaries.items()}
    last_use = {o.storage: at for at, step in enumerate(instructions) for o in step.operands}
    offsets: dict[int, int] = {}
    free: dict[int, list[int]] = defaultdict(list)  # offsets, by size
    top = 0
    for at, instruction in enumerate(instructions):
        out, *inputs = instruction.operands
        ending = {
            o.storage: None for o in inputs if o.storage in sizes and last_use[o.storage] == at
        }
        if out.storage in sizes and out.storage not in offsets:
            size = sizes[out.storage]
            if instruction.opcode in _ELEMENTWISE:  # it can overwrite an input that ends here
                for storage in [s for s in ending if sizes[s] == size][:1]:
                    if all(o[1:] == out[1:] for o in inputs if o.storage == storage):
                        free[size].append(offsets[storage])
                        del ending[storage]
            offsets[out.storage], top = (free[size].pop(), top) if free[size] else (top, top + size)
        for storage in ending:
            free[sizes[storage]].append(offsets[storage])
    arena = torch.zeros(top // 4)
    return words(instructions, {s: arena.data_ptr() + at for s, at in offsets.items()}), arena


def _needed(program: Program) -> list[Instruction]:
    """Without the instructions whose results nothing reads."""
    needed = []
    reads: dict[int, list[Operand]] = defaultdict(list)
    for instruction in reversed(program.instructions):
        out, *inputs = instruction.operands
        is_read = any(r.start < out.stop and out.start < r.stop for r in reads[out.storage])
        if is_read or out.storage not in program.temporaries:
            needed.append(instruction)
            for operand in inputs:
                reads[operand.storage].append(operand)
    return needed[::-1]


def run_once(program: Program) -> None:
    """With each temporary where it is."""
    code = words(program.instructions, {})
    machine.run(code.ctypes.data)


def matmul(a: Tensor, b: Tensor, start: Tensor | None = None) -> Tensor:
    """start + a @ b, at once."""
    result = (program := Program()).matmul(a, b, start)
    run_once(program)
    return result
