"""The moments of a broken line of a Gaussian."""

import math

from ..runtime.arrays import Floats
from ..runtime.compiling.decorators import kernel

_FARTHEST = 40.0  # deviations, past which floats hold no density
_PEAK, _ROOT_HALF = (2 * math.pi) ** -0.5, 0.5**0.5


@kernel
def moments_about(
    knots: Floats, heights: Floats, slopes: Floats, centres: Floats, means: Floats, deviations: Floats, shifts: Floats,
    squares: Floats,
) -> None:  # fmt: skip
    """Add the mean of each value less its centre to `shifts`, and that of its square to `squares`.

    On each piece that difference is a + b t, for a standard normal t that is cut off at both ends.
    """
    for row in range(len(means)):
        below = density = tilted = 0.0
        for piece in range(len(slopes) if deviations[row] > 0 else 0):
            is_last = piece == len(knots)
            if not is_last and slopes[piece] == slopes[piece + 1]:
                continue
            t = _FARTHEST if is_last else (knots[piece] - means[row]) / deviations[row]
            if t <= -_FARTHEST:
                continue
            share, once, twice = -below, density, tilted
            below, density, tilted = 1.0, 0.0, 0.0
            if t < _FARTHEST:
                below, density = 0.5 * math.erfc(-_ROOT_HALF * t), _PEAK * math.exp(-0.5 * t * t)
                tilted = t * density
            share, once, twice = share + below, once - density, twice - tilted
            first, b = max(piece - 1, 0), slopes[piece] * deviations[row]
            a = heights[first] - centres[row] + slopes[piece] * (means[row] - knots[first])
            shifts[row] += a * share + b * once
            squares[row] += a * a * share + 2 * a * b * once + b * b * (share + twice)
            if t >= _FARTHEST:
                break
