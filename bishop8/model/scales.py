"""`Scale`: a rising map from a column's own units to the score on which it is linear-Gaussian."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import EvidenceError
from ..runtime.arrays import Floats

CLUSTER = "cluster"  # the hidden class that is learnt with the scales, with underscores if a column has that name
_ENTRIES_AT_ONCE = 1 << 21
_FARTHEST = 1e100  # of a score. Not far beyond, squares overflow


def _along(x: Floats, knots: Floats, heights: Floats) -> Floats:
    """A broken line whose first and last pieces go on for ever. It is exact at the knots."""
    slopes, at = np.diff(heights) / np.diff(knots), (np.searchsorted(knots, x, "right") - 1).clip(0)
    return heights[at] + (x - knots[at]) * slopes[at.clip(max=len(slopes) - 1)]


@dataclass(frozen=True, eq=False)
class Scale:
    """The broken line through (`values`, `scores`). A value that would fall beyond `low` or `high` lies at that bound.

    `heap` is a value with a probability of its own. The column was written to so many `decimals`.

    >>> scale = Scale(np.array([0.0, 1, 10]), np.array([-1.0, 0, 1]), low=0)
    >>> scale.value(np.array([-5, 0.5, 2])).tolist()
    [0.0, 5.5, 19.0]
    """

    values: Floats
    scores: Floats
    low: float | None = None
    high: float | None = None
    heap: float | None = None
    decimals: int | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    def score(self, values: Floats) -> Floats:
        return _along(values, self.values, self.scores)

    def value(self, scores: Floats) -> Floats:
        return _along(scores, self.scores, self.values).clip(*self.bounds)

    def refuse_overflow(self, values: Floats, subject: str) -> None:
        with np.errstate(over="ignore"):
            far = values[np.abs(self.score(values)) > _FARTHEST]
        if len(far):
            raise EvidenceError(
                f"{subject} {far[0]:g}, which is too far from its usual values to predict from. "
                "Mend it, or leave it out."
            )

    def rounded(self, values: Floats) -> Floats:
        return values if self.decimals is None else values.round(self.decimals) + 0.0

    def log_slope(self, values: Floats) -> Floats:
        """What turns ln of a score's density into that of the value. A gap and the heap have no density to turn."""
        logs = np.log(np.diff(self.scores) / np.diff(self.values))
        found = logs[(np.searchsorted(self.values, values, "right") - 1).clip(0, len(logs) - 1)]
        return np.where(np.isnan(values) | (values == self.heap), 0, found)

    @cached_property
    def bends(self) -> tuple[Floats, Floats, Floats]:
        """The scores at which `value` bends, its heights there, and its slopes before, between and after them."""
        low, high = self.bounds
        inner = self.values[(low < self.values) & (self.values < high)]
        heights = np.array([*[low] * (self.low is not None), *inner, *[high] * (self.high is not None)])
        own, knots = np.diff(self.values) / np.diff(self.scores), self.score(heights)
        ends = own[0] * (self.low is None), own[-1] * (self.high is None)
        return knots, heights, np.array([ends[0], *np.diff(heights) / np.diff(knots), ends[1]])

    def moments(self, means: Floats, deviations: Floats) -> tuple[Floats, Floats]:
        """The exact mean and variance of the value, for Gaussian scores."""
        from .scale_kernels import moments

        means, deviations = (np.ascontiguousarray(each, float) for each in (means, deviations))
        found, variances = np.empty((2, len(means)))
        for start in range(0, len(means), step := _ENTRIES_AT_ONCE // len(self.values)):
            moments(*self.bends, *(each[start : start + step] for each in (means, deviations, found, variances)))
        return found, variances
