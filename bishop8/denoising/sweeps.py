"""ICM and Gibbs sampling on the lattice: each visits a pixel and looks only at its four neighbours.

The general `icm` needs a factor graph, which takes longer to build than these take to finish.
"""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from ..runtime.arrays import Array, Flags, Floats, Integers
from ..runtime.compiling.decorators import helper, kernel
from .field import Field

_PIXELS_PER_CALL = 1 << 21
# A pull within rounding error of zero is a tie. Otherwise 0.1 + 0.2 would outweigh 0.3.
_ROUNDING = 1e-15


class _Lattice(NamedTuple):
    """Flat images, as `Field.bordered` makes them."""

    spins: Annotated[Integers, Array(np.int8)]
    observed: Annotated[Integers, Array(np.int8)]
    eta: Floats
    h: Floats
    down: Floats
    right: Floats
    width: int


@helper
def _weight(weights: Floats, at: int) -> float:
    return weights[at if len(weights) > 1 else 0]


@helper
def _pull(lattice: _Lattice, at: int) -> float:
    """Half the energy that the pixel saves by being +1 and not -1."""
    spins, width = lattice.spins, lattice.width
    data, bias = _weight(lattice.eta, at) * lattice.observed[at], _weight(lattice.h, at)
    above, below = _weight(lattice.down, at - width) * spins[at - width], _weight(lattice.down, at) * spins[at + width]
    left, right = _weight(lattice.right, at - 1) * spins[at - 1], _weight(lattice.right, at) * spins[at + 1]
    total = data - bias + above + below + right + left
    size = abs(data) + abs(bias) + abs(above) + abs(below) + abs(right) + abs(left)
    return total if abs(total) > _ROUNDING * size else 0.0


@kernel
def _improve(lattice: _Lattice, order: Integers, first: int, end: int, is_stale: Flags) -> int:
    """Flip each pixel that gains by it. One whose neighbours are as it last saw them cannot, so is skipped."""
    spins, width, changes = lattice.spins, lattice.width, 0
    for step in range(first, end):
        at = order[step] if len(order) else step
        if is_stale[at]:
            is_stale[at] = False
            if spins[at] != 0 and _pull(lattice, at) * spins[at] < 0:
                spins[at] = -spins[at]
                is_stale[at - 1] = is_stale[at + 1] = is_stale[at - width] = is_stale[at + width] = True
                changes += 1
    return changes


@kernel
def _resample(lattice: _Lattice, order: Integers, first: int, uniforms: Floats, means: Floats) -> None:
    """Draw each pixel given its neighbours, and note its conditional mean."""
    for step in range(first, first + len(uniforms)):
        at = order[step] if len(order) else step
        if lattice.spins[at] != 0:
            means[at] = math.tanh(_pull(lattice, at))
            lattice.spins[at] = 1 if 2 * uniforms[step - first] - 1 < means[at] else -1


class Sweeper:
    """An image that starts as the observed one, and is changed a sweep at a time."""

    def __init__(self, field: Field, is_random: bool, rng: np.random.Generator) -> None:
        self._inside, self._rng = field.inside, rng
        spins = field.bordered(2 * field.observed.astype(np.int8) - 1)
        eta, h, down, right = map(field.bordered, (field.eta, field.h, field.down, field.right))
        self._lattice = _Lattice(spins.copy(), spins, eta, h, down, right, field.observed.shape[1] + 2)
        self._order = np.flatnonzero(spins) if is_random else np.zeros(0, np.int64)
        self._is_stale = np.ones(len(spins), bool)

    def _portions(self) -> Iterator[tuple[int, int]]:
        self._rng.shuffle(self._order)
        steps = len(self._order) or len(self._is_stale)
        return ((first, min(first + _PIXELS_PER_CALL, steps)) for first in range(0, steps, _PIXELS_PER_CALL))

    @property
    def high(self) -> Flags:
        return self._inside(self._lattice.spins) > 0

    def improve(self) -> int:
        """One sweep of ICM, and how many pixels it changed."""
        return sum(_improve(self._lattice, self._order, *portion, self._is_stale) for portion in self._portions())

    def resample(self) -> Floats:
        """One sweep of Gibbs sampling, and each pixel's mean given its neighbours when it was drawn."""
        means = np.zeros(len(self._is_stale))
        for first, end in self._portions():
            _resample(self._lattice, self._order, first, self._rng.random(end - first), means)
        return self._inside(means)
