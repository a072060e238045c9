"""Statistics in which the subject, not the trace, is the unit."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

_RESAMPLES = 2000


@dataclass(frozen=True)
class PairedTests:
    horizon_ms: int
    breath_holds: str
    subjects: int
    friedman_p: float
    nemenyi_p: dict[str, float]
    """Under keys such as `default vs none`."""


def bootstrap_interval(values: np.ndarray, subjects: np.ndarray) -> tuple[float, float]:
    """The 95 % interval of the mean over traces, drawing whole subjects. NaN for a single subject."""
    index = np.unique(subjects, return_inverse=True)[1]
    sums, counts = np.bincount(index, values), np.bincount(index)
    if len(counts) < 2:
        return np.nan, np.nan
    draws = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
    low, high = np.percentile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [2.5, 97.5])
    return float(low), float(high)


def friedman_then_nemenyi(rmse: np.ndarray, models: list[str]) -> tuple[float, dict[str, float]]:
    """`rmse` has a row for each subject and a column for each of three or more models."""
    from scipy import stats

    subjects, count = rmse.shape
    ranks = stats.rankdata(rmse, axis=1).mean(axis=0)
    friedman_p = float(stats.friedmanchisquare(*rmse.T).pvalue) if np.ptp(rmse, axis=1).any() else 1.0
    pairs = list(combinations(range(count), 2))
    ranges = [abs(ranks[a] - ranks[b]) / np.sqrt(count * (count + 1) / (12 * subjects)) for a, b in pairs]
    nemenyi_p = stats.studentized_range.sf(ranges, count, np.inf)
    return friedman_p, {f"{models[a]} vs {models[b]}": float(p) for (a, b), p in zip(pairs, nemenyi_p, strict=True)}
