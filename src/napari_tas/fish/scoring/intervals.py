"""95% confidence intervals, with the nucleus as the unit of sampling."""

import math

from scipy.special import betaincinv, stdtrit

from napari_tas.core.arrays import Array

Interval = tuple[float, float]


def share_interval(count: int, total: int) -> Interval:
    """The exact (Clopper–Pearson) two-sided interval of `count` in `total`, as shares of 1."""
    low = betaincinv(count, total - count + 1, 0.025) if count else 0.0
    return float(low), upper_bound(count, total, 0.975)


def upper_bound(count: int, total: int, confidence: float = 0.95) -> float:
    """The exact one-sided binomial upper bound of a share.

    >>> round(100 * upper_bound(1, 200), 2)
    2.35
    """
    return float(betaincinv(count + 1, total - count, confidence)) if count < total else 1.0


def ratio_interval(above: Array, below: Array) -> Interval | None:
    """Student's interval of Σ above / Σ below, by the delta method. None for one nucleus.

    With ones for `below`, this is the usual interval of a mean.
    """
    size = len(above)
    if size < 2:
        return None
    ratio = above.sum() / below.sum()
    error = (above - ratio * below).std(ddof=1) / (below.mean() * math.sqrt(size))
    reach = stdtrit(size - 1, 0.975) * error
    return max(float(ratio - reach), 0.0), float(ratio + reach)
