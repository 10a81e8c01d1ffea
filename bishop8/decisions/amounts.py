"""Utilities as gains and losses, since the engine multiplies only numbers that are not negative."""

import math

from ..runtime.arithmetic import EXPONENT_UNIT, split
from ..runtime.arrays import Flags, Floats, Floats2D, NarrowOrWide2D
from ..runtime.compiling.decorators import kernel

_RESIDUE = 1e-15  # what rounding may leave of amounts that cancel, as a share of their sizes


def net(gains: Floats, losses: Floats) -> Floats:
    """Gains less losses. An even bet is worth 0, and not what rounding leaves, so it ties with doing nothing."""
    return (found := gains - losses) * (abs(found) > _RESIDUE * (gains + losses)) + 0.0


@kernel
def take_apart(utilities: Floats, parts: Floats2D) -> None:
    """1, the gain and the loss, for each utility."""
    for at in range(len(utilities)):
        parts[at, 0], parts[at, 1], parts[at, 2] = 1.0, max(utilities[at], 0.0), max(-utilities[at], 0.0)


@kernel
def find_means(sums: NarrowOrWide2D, means: Floats2D, is_possible: Flags) -> None:
    """The sums of gains and of losses over that of p. A situation may be rarer than the smallest float."""
    for at in range(len(sums)):
        total, scale = split(sums[at, 0])
        is_possible[at] = total > 0
        for part in range(2):
            mantissa, exponent = split(sums[at, part + 1])
            gap = max(min((exponent - scale) * EXPONENT_UNIT, 2000.0), -2000.0)
            means[part, at] = math.ldexp(mantissa / total, round(gap)) if total > 0 else 0.0
