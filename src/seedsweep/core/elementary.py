"""exp, log, tanh, sin and cos from arithmetic alone: libm's last digits differ between machines.

Each serves a float in compiled code, and a `Vector` in a trace.
"""

import math
from typing import Any

import numpy as np

from seedsweep.jit import inline

# Taylor series, as long as float64 needs.
EXP_SERIES = tuple(1 / math.factorial(n) for n in range(14))
_SIN_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(11))
_ATANH_SERIES = tuple(1 / (2 * n + 1) for n in range(11))
# Each constant in two parts. The first is short, so that its whole multiples are exact.
_PI_HIGH, _PI_LOW = 3.140625, 9.676535897932385e-4
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469057e-4


@inline
def polynomial(coefficients: tuple[float, ...], x: Any) -> Any:
    total = coefficients[-1]
    for power in range(len(coefficients) - 2, -1, -1):
        total = total * x + coefficients[power]
    return total


@inline
def exp(x: Any, series: tuple[float, ...]) -> Any:
    doublings = np.floor(x * (1 / (_LN2_HIGH + _LN2_LOW)) + 0.5)
    return polynomial(series, x - doublings * _LN2_HIGH - doublings * _LN2_LOW) * 2.0**doublings


@inline
def log(mantissa: Any, exponent: Any) -> Any:
    """The logarithm of mantissa * 2^exponent, for a mantissa between √½ and √2."""
    ratio = (mantissa - 1) / (mantissa + 1)
    series = 2 * ratio * polynomial(_ATANH_SERIES, ratio * ratio)
    return series + exponent * _LN2_LOW + exponent * _LN2_HIGH


@inline
def tanh(x: float) -> Any:
    return 1 - 2 / (exp(2 * min(max(x, -20.0), 20.0), EXP_SERIES) + 1)


@inline
def sin(x: Any, phase: float = 0.0) -> Any:
    """sin(x + π phase)."""
    half_turns = np.floor(x * (1 / math.pi) + (phase + 0.5))
    rest = x - (half_turns - phase) * _PI_HIGH - (half_turns - phase) * _PI_LOW
    is_odd = half_turns - 2 * np.floor(half_turns * 0.5)
    return (1 - 2 * is_odd) * rest * polynomial(_SIN_SERIES, rest * rest)


@inline
def cos(x: Any) -> Any:
    return sin(x, 0.5)
