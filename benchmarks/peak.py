"""The float32 peak of one core, in GFLOP/s: multiply-adds that never leave the registers."""

import timeit

import torch

from seedsweep.tracing.linker import run_once
from seedsweep.tracing.machine import TILE_VECTORS
from seedsweep.tracing.program import Program
from seedsweep.tracing.vectors import LANES

ROWS, COLUMNS, DEPTH = 6, TILE_VECTORS * LANES, 10**7

if __name__ == "__main__":
    # Each step of the product rereads the same few floats.
    a, b = torch.zeros(ROWS, 1).expand(ROWS, DEPTH), torch.zeros(COLUMNS).expand(DEPTH, COLUMNS)
    program, out = Program(), torch.zeros(ROWS, COLUMNS)
    program.emit(f"tiles {ROWS}x{TILE_VECTORS}", (ROWS, COLUMNS, DEPTH), out, a, b, out)
    seconds = min(timeit.repeat(lambda: run_once(program), number=1, repeat=20))
    print(2 * out.numel() * DEPTH / seconds / 1e9)
