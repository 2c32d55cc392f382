"""The float32 peak of one core, in GFLOP/s: multiply-adds that never leave the registers."""

import time

import numba
import numpy as np
from seedsweep.kernels.simd import LANES, PANEL, make_tile

ROWS, DEPTH = 6, 10**7
tile = make_tile(ROWS, PANEL)


@numba.njit
def spin(values, out, still, depth):
    # `still` is a stride of 0 that the compiler cannot see, so every step rereads the same floats.
    result = (out, still, LANES * PANEL, 1)
    tile((values, still, 1, still), (values, still, still, 1), result, result, depth)


if __name__ == "__main__":
    values, out = np.zeros(256, np.float32), np.zeros(ROWS * LANES * PANEL, np.float32)
    times = []
    for _ in range(10):
        start = time.perf_counter()
        spin(values, out, 0, DEPTH)
        times.append(time.perf_counter() - start)
    print(2 * out.size * DEPTH / min(times) / 1e9)
