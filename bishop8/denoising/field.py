"""The field of figure 8.31: hidden pixels x on a lattice, each tied to its observation y."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ..errors import ModelError
from ..model.checks import unmasked
from ..model.families.forms import LOG_TABLE
from ..model.flat.building import Factors, build
from ..model.flat.model import FlatModel
from ..model.variables import Variables
from ..runtime import memory
from ..runtime.arrays import Flags, Floats
from .images import Pixels

# Sums of weights this large stay finite, so no capacity can become infinite and hang the cut.
LARGEST_WEIGHT = 1e100
_BYTES_PER_PIXEL_AS_FACTORS = 500


def _weights(given: Any, name: str, shape: tuple[int, ...]) -> Floats:
    """One number, as an array without axes, or one for each place."""
    try:
        weights = unmasked(given).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise ModelError(f"{name} must be a number, or an array of shape {shape}.") from None
    if weights.shape not in ((), shape):
        raise ModelError(f"{name} must be a number, or an array of shape {shape}, not of shape {weights.shape}.")
    if not np.abs(weights).max(initial=0) <= LARGEST_WEIGHT:
        raise ModelError(f"{name} must be finite, with no NaN, and at most {LARGEST_WEIGHT:g} in size.")
    return weights


def _signed_sum(weights: Floats, is_positive: Flags) -> float:
    if weights.ndim == 0:
        return float(weights) * (2 * int(np.count_nonzero(is_positive)) - is_positive.size)
    return float(np.where(is_positive, weights, -weights).sum())


@dataclass(frozen=True, eq=False)
class Field:
    """`observed` is True where y = +1. `down` and `right` are beta on the links to the next row and column."""

    observed: Flags
    eta: Floats
    h: Floats
    down: Floats
    right: Floats

    @classmethod
    def of(cls, pixels: Pixels, beta: Any, eta: Any, h: Any) -> "Field":
        rows, columns = shape = pixels.high.shape
        is_pair = isinstance(beta, tuple | list) and len(beta) == 2
        if not is_pair and (isinstance(beta, tuple | list) or np.ndim(beta)):
            raise ModelError(
                f"beta is a number, or a pair (down, right) of shapes {(rows - 1, columns)} and {(rows, columns - 1)}."
            )
        down, right = beta if is_pair else (beta, beta)
        trust = _weights(eta, "eta", shape)
        return cls(
            pixels.high,
            trust if pixels.missing is None else np.where(pixels.missing, 0.0, trust),
            _weights(h, "h", shape),
            _weights(down, "beta[0]" if is_pair else "beta", (rows - 1, columns)),
            _weights(right, "beta[1]" if is_pair else "beta", (rows, columns - 1)),
        )

    def energy(self, high: Flags) -> float:
        """(8.42), with each link counted once."""
        return (
            _signed_sum(self.h, high)
            - _signed_sum(self.down, high[1:] == high[:-1])
            - _signed_sum(self.right, high[:, 1:] == high[:, :-1])
            - _signed_sum(self.eta, high == self.observed)
        )

    def pull(self) -> Floats:
        """eta y - h: how strongly each pixel is drawn to +1, its neighbours aside."""
        return np.where(self.observed, self.eta - self.h, -self.eta - self.h)

    def bordered(self, values: Floats) -> Floats:
        """A flat image inside a border of zeros, so that every pixel has four neighbours. One number stays one."""
        if values.ndim == 0:
            return np.full(1, values)
        bordered = np.zeros([length + 2 for length in self.observed.shape], values.dtype)
        bordered[1 : 1 + values.shape[0], 1 : 1 + values.shape[1]] = values
        return bordered.ravel()

    def inside(self, bordered: Floats) -> Floats:
        return bordered.reshape(-1, self.observed.shape[1] + 2)[1:-1, 1:-1]

    def flat(self) -> FlatModel:
        """The product of factors exp(-E), over variables named (row, column) with the states -1 and +1."""
        (rows, columns), size = self.observed.shape, self.observed.size
        memory.require(_BYTES_PER_PIXEL_AS_FACTORS * size, "The factors of this image")
        places, spins = np.arange(size).reshape(rows, columns), np.array([-1.0, 1.0])
        groups = [Factors.alike(places.reshape(-1, 1), np.multiply.outer(self.pull().ravel(), spins), LOG_TABLE)]
        for beta, first, second in ((self.down, places[:-1], places[1:]), (self.right, places[:, :-1], places[:, 1:])):
            links = np.stack([first.ravel(), second.ravel()], axis=1)
            groups.append(Factors.alike(links, np.multiply.outer(beta.ravel(), np.outer(spins, spins)), LOG_TABLE))
        return build(Variables(list(product(range(rows), range(columns))), [(-1, 1)] * size, np.full(size, 2)), *groups)


def eta_of(flip_rate: float) -> float:
    return (math.log1p(-flip_rate) - math.log(flip_rate)) / 2


def flip_rate_of(eta: float) -> float:
    return math.exp(-np.logaddexp(0, 2 * eta))
