"""Statistics over seeds. Every function takes one number per seed, never per episode."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.special  # scipy.stats is slow to import, so it is left to load on first use

from seedsweep.core.records import Array

CONFIDENCE = 0.95
POWER = 0.8
RESAMPLES = 2000


class Interval(NamedTuple):
    centre: float
    low: float = math.nan
    high: float = math.nan

    def within(self, low: float, high: float) -> "Interval":
        """Cut to the possible range. Rounding never puts the centre outside its own interval."""
        ends = np.clip([self.low, self.high], min(low, self.centre), max(high, self.centre))
        return Interval(self.centre, *ends.tolist())


class Comparison(NamedTuple):
    difference: Interval
    p_value: float
    improvement: float  # the chance that a seed of the variant beats a seed of the baseline


def tidy(scores: Sequence[float] | Array) -> Array:
    """Without the last digits, where equal scores summed in another order differ."""
    return np.array([float(f"{score:.12g}") for score in scores])


def t_margin(deviation: Array | float, count: Array | int) -> Array:
    """Half the width of a t interval for the mean. NaN for one seed."""
    quantile = scipy.special.stdtrit(np.asarray(count) - 1, (1 + CONFIDENCE) / 2)
    return np.asarray(quantile * deviation / np.sqrt(count))


def mean_interval(scores: Array, low: float = -math.inf, high: float = math.inf) -> Interval:
    """A t interval, kept within the range of possible values."""
    if len(scores) == 0 or np.isnan(scores).any():
        return Interval(math.nan)
    scores = tidy(scores)
    constant = np.ptp(scores) == 0
    mean = float(scores[0] if constant else scores.mean())
    if len(scores) == 1:
        return Interval(mean)
    margin = 0.0 if constant else float(t_margin(scores.std(ddof=1), len(scores)))
    return Interval(mean, mean - margin, mean + margin).within(low, high)


def compare(scores: Array, baseline: Array) -> Comparison:
    """Welch's test. With no variance on either side, the exact permutation test."""
    scores, baseline = tidy(scores), tidy(baseline)
    wins = scipy.stats.mannwhitneyu(scores, baseline, method="asymptotic").statistic
    improvement = float(wins) / (len(scores) * len(baseline))
    difference = mean_interval(scores).centre - mean_interval(baseline).centre
    if min(len(scores), len(baseline)) < 2:
        return Comparison(Interval(difference), math.nan, improvement)
    if np.ptp(scores) == np.ptp(baseline) == 0:
        splits = math.comb(len(scores) + len(baseline), len(scores))
        p_value = min(1.0, 2 / splits) if difference else 1.0
        return Comparison(Interval(difference, difference, difference), p_value, improvement)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one side is constant
        test = scipy.stats.ttest_ind(scores, baseline, equal_var=False)
    low, high = test.confidence_interval(CONFIDENCE)
    return Comparison(Interval(difference, low, high), float(test.pvalue), improvement)


def holm(p_values: Sequence[float]) -> Array:
    """Holm's correction, which bounds the chance of any false difference. NaN stays NaN."""
    adjusted = np.array(p_values, float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def censored_median(steps: Array) -> float:
    """Seeds that never arrived count as infinite, so this is too unless over half arrived."""
    return float(np.median(steps)) if len(steps) else math.nan


def interquartile_mean(by_environment: Sequence[Array]) -> Interval:
    """With a bootstrap that resamples seeds within each environment (Agarwal et al. 2021)."""

    def statistic(*samples: Array, axis: int = -1) -> Array:
        return np.asarray(scipy.stats.trim_mean(np.concatenate(samples, axis), 0.25, axis))

    centre = float(statistic(*by_environment))
    if min(map(len, by_environment)) < 2:
        return Interval(centre)
    options = {"n_resamples": RESAMPLES, "batch": 200, "method": "percentile", "rng": 0}
    result = scipy.stats.bootstrap(
        by_environment, statistic, confidence_level=CONFIDENCE, **options
    )
    return Interval(centre, *result.confidence_interval)


def profile(by_environment: Sequence[Array], levels: Array) -> Array:
    """The share of seeds that score above each level, with environments weighted equally."""
    return np.asarray(np.mean([(s[:, None] > levels).mean(0) for s in by_environment], 0))


def seeds_needed(scores: Array, baseline: Array, level: float) -> float:
    """For each side, to find the observed difference four times in five (Guenther 1981)."""
    gap = abs(tidy(scores).mean() - tidy(baseline).mean())
    if min(len(scores), len(baseline)) < 2 or gap == 0:
        return math.nan
    critical, power = scipy.special.ndtri([1 - level / 2, POWER])
    variance = scores.var(ddof=1) + baseline.var(ddof=1)
    return float(np.ceil(variance * ((critical + power) / gap) ** 2 + critical**2 / 4))
