"""The moments of a broken line of a Gaussian."""

import math

import numpy as np

from ..runtime.arrays import Floats, Floats2D
from ..runtime.compiling.decorators import kernel, vector_helper

_FARTHEST = 14  # deviations, past which lies less than 1e-44 of a Gaussian
_STEPS, _TERMS = 32, 8  # to a deviation, and in each series. The next term is below rounding


def _series() -> Floats:
    """Taylor's, at even steps of t, for the mean square of max(z - t, 0) with a standard normal z.

    One sum gives that and its slope, several times as fast as `erfc` and `exp`.
    """
    t = np.arange(_FARTHEST * _STEPS + 1) / _STEPS
    tail, density = np.array([math.erfc(each) for each in t / 2**0.5]) / 2, np.exp(-t * t / 2) / (2 * math.pi) ** 0.5
    slopes = [(1 + t * t) * tail - t * density, 2 * (t * tail - density), 2 * tail, -2 * density]
    for order in range(_TERMS - 4):  # Hermite's recurrence
        slopes.append(-t * slopes[-1] - order * slopes[-2])
    return np.column_stack([own / math.factorial(order) for order, own in enumerate(slopes)])


_SERIES = _series()


@vector_helper
def _about(
    series: Floats2D, knots: Floats, heights: Floats, slopes: Floats, mean: float, deviation: float, base: float
) -> tuple[float, float]:
    """What the bends add, each beyond its knot, to the mean of the value, and to its mean square about a `base`."""
    shift = square = 0.0
    scale = 1 / deviation
    for at in range(len(knots)):
        distance, bend = abs(knots[at] - mean) * scale, (slopes[at + 1] - slopes[at]) * deviation
        if distance < _FARTHEST:
            step = np.uint64(distance * _STEPS + 0.5)
            offset, twice, slope = distance - step / _STEPS, series[step, _TERMS - 1], 0.0
            for term in range(_TERMS - 2, -1, -1):
                twice, slope = twice * offset + series[step, term], slope * offset + twice
            both = (slopes[at] + slopes[at + 1]) * (deviation if knots[at] > mean else -deviation)
            shift -= 0.5 * bend * slope
            square += bend * (both * twice - (heights[at] - base) * slope)
    return shift, square


@kernel
def _moments(
    series: Floats2D, knots: Floats, heights: Floats, slopes: Floats, means: Floats, deviations: Floats, found: Floats,
    variances: Floats,
) -> None:  # fmt: skip
    for row in range(len(means)):
        mean, deviation, home = means[row], deviations[row], 0
        for knot in knots:
            home += knot <= mean
        base, rise = heights[max(home - 1, 0)], slopes[home] * (mean - knots[max(home - 1, 0)])
        found[row], variances[row] = base + rise, 0.0
        if deviation > 0:
            shift, square = _about(series, knots, heights, slopes, mean, deviation, base)
            found[row] += shift
            variances[row] = max((slopes[home] * deviation) ** 2 + square - shift * (2 * rise + shift), 0.0)


def moments(*arrays: Floats) -> None:
    """Given the `Scale.bends` and the scores' means and deviations, fill in the values' means and variances."""
    _moments(_SERIES, *arrays)
