"""Statistics over seeds. Every function takes one number per seed, never per episode."""

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.special  # scipy.stats is slow to import, so it is left to load on first use

from seedsweep.core.records import Array

CONFIDENCE = 0.95
POWER = 0.8
RESAMPLES = 2000


class Interval(NamedTuple):
    centre: float
    low: float = math.nan
    high: float = math.nan

    def within(self, low: float, high: float) -> Interval:
        """Cut to the possible range. Rounding never puts the centre outside its own interval."""
        ends = np.clip([self.low, self.high], min(low, self.centre), max(high, self.centre))
        return Interval(self.centre, *ends.tolist())


class Comparison(NamedTuple):
    difference: Interval
    p_value: float
    improvement: float


def tidy(scores: Sequence[float] | Array) -> Array:
    """Without the last digits, where equal scores summed in another order differ."""
    return np.array([float(f"{score:.12g}") for score in scores])


def _t_margin(deviation: Array | float, count: Array | int) -> Array:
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
    margin = 0.0 if constant else float(_t_margin(scores.std(ddof=1), len(scores)))
    return Interval(mean, mean - margin, mean + margin).within(low, high)


def mean_band(scores: pd.DataFrame, low: float, high: float) -> tuple[Array, Array, Array]:
    """Each column's mean and the ends of its t interval, over the seeds (rows) that have it."""
    means = scores.mean().to_numpy()
    margins = _t_margin(scores.std().to_numpy(), scores.count().to_numpy())
    lower = np.clip(means - margins, np.minimum(low, means), means)
    upper = np.clip(means + margins, means, np.maximum(high, means))
    return means, lower, upper


def improvement(scores: Array, baseline: Array) -> float:
    """The chance that a seed of the variant beats a seed of the baseline. A tie counts half."""
    wins = scipy.stats.mannwhitneyu(tidy(scores), tidy(baseline), method="asymptotic").statistic
    return float(wins) / (len(scores) * len(baseline))


def smallest_p_value(count: int, other_count: int) -> float:
    """The least that a two-sided permutation test can give with so many seeds on each side."""
    return 2 / math.comb(count + other_count, count)


def compare(scores: Array, baseline: Array) -> Comparison:
    """Welch's test. With no variance on either side, the exact permutation test."""
    scores, baseline = tidy(scores), tidy(baseline)
    difference = mean_interval(scores).centre - mean_interval(baseline).centre
    if min(len(scores), len(baseline)) < 2:
        low = high = p_value = math.nan
    elif np.ptp(scores) == np.ptp(baseline) == 0:
        low = high = difference
        p_value = smallest_p_value(len(scores), len(baseline)) if difference else 1.0
    else:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a constant side
            test = scipy.stats.ttest_ind(scores, baseline, equal_var=False)
        low, high = test.confidence_interval(CONFIDENCE)
        p_value = float(test.pvalue)
    return Comparison(Interval(difference, low, high), p_value, improvement(scores, baseline))


def holm(p_values: Sequence[float]) -> Array:
    """Holm's correction, which bounds the chance of any false difference. NaN stays NaN."""
    adjusted = np.array(p_values, float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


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
    shares = [(scores[:, None] > levels).mean(axis=0) for scores in by_environment]
    return np.asarray(np.mean(shares, axis=0))


def seeds_needed(scores: Array, baseline: Array, level: float) -> float:
    """For each side, to find the observed difference four times in five (Guenther 1981)."""
    scores, baseline = tidy(scores), tidy(baseline)
    gap = abs(mean_interval(scores).centre - mean_interval(baseline).centre)
    if min(len(scores), len(baseline)) < 2 or gap == 0:
        return math.nan
    if np.ptp(scores) == np.ptp(baseline) == 0:  # `compare` then uses the permutation test
        return next(count for count in itertools.count(2) if smallest_p_value(count, count) < level)
    critical, power = scipy.special.ndtri([1 - level / 2, POWER])
    variance = scores.var(ddof=1) + baseline.var(ddof=1)
    return float(np.ceil(variance * ((critical + power) / gap) ** 2 + critical**2 / 4))
