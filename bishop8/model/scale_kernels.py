"""The moments of a broken line of a Gaussian."""

import math

from ..runtime.arrays import Floats
from ..runtime.compiling.decorators import kernel

_FARTHEST = 14.0  # deviations, past which lies less than 1e-44 of a Gaussian
_PEAK, _ROOT_HALF = (2 * math.pi) ** -0.5, 0.5**0.5


@kernel
def moments(
    knots: Floats, heights: Floats, slopes: Floats, means: Floats, deviations: Floats, found: Floats, variances: Floats
) -> None:
    """The means and variances of the values, for the `Scale.bends`.

    On each piece, the value less that at the mean is a + b t, for a standard normal t that is cut off at both ends.
    """
    for row in range(len(means)):
        home = 0
        for knot in knots:
            home += knot <= means[row]
        centre = heights[max(home - 1, 0)] + slopes[home] * (means[row] - knots[max(home - 1, 0)])
        below = density = tilted = shift = square = 0.0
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
            a = heights[first] - centre + slopes[piece] * (means[row] - knots[first])
            shift += a * share + b * once
            square += a * a * share + 2 * a * b * once + b * b * (share + twice)
            if t >= _FARTHEST:
                break
        found[row], variances[row] = centre + shift, max(square - shift * shift, 0.0)
