"""Chooses each measurement's `Scale`: the curve under which the columns together are most nearly Gaussian."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.scales import Scale
from ...runtime.arrays import Floats
from ...runtime.compiling.decorators import kernel

_INNER_KNOTS, _SWEEPS = np.linspace(0, 1, 48)[1:-1], 2
_OFFSETS = (0.03, 0.1, 0.3, 1.0)  # of a logarithm's origin from the end of a column, in mean distances from that end
_LEAST_GAIN = 5.0  # in ln likelihood, for a curve to replace a straight line
_HEAP_SHARE, _HEAP_LEAD, _MOST_HEAPS = 0.1, 4, 4
_MOST_DECIMALS = 6
_FURTHER = 2.0 ** np.arange(1, 8)  # knots past an end, in its distances from the middle


class Curve(NamedTuple):
    words: str
    scale: Scale


def heaps_of(numbers: Floats, weights: Floats) -> dict[int, float]:
    """By column, a value at zero or at one end that is far more common than any other."""
    found = []
    for at, column in enumerate(numbers):
        is_seen = ~np.isnan(column)
        values, places = np.unique(column[is_seen], return_inverse=True)
        counts = np.bincount(places, weights[is_seen]) / weights[is_seen].sum()
        top = counts.argmax()
        may_heap = len(values) > 5 and (values[top] == 0 or top in (0, len(values) - 1))
        if may_heap and counts[top] >= max(_HEAP_SHARE, _HEAP_LEAD * np.delete(counts, top).max()):
            found.append((-counts[top], at, float(values[top])))
    return {at: value for _, at, value in sorted(found)[:_MOST_HEAPS]}


def _through(function: Callable[[Floats], Floats], inverse: Callable[[Floats], Floats], ends: Floats) -> Scale:
    (low, high), (first, last) = ends.tolist(), function(ends).tolist()
    values = np.concatenate([[low], inverse(first + (last - first) * _INNER_KNOTS), [high]])
    if np.count_nonzero(values[1:] > values[:-1]) < len(values) - 1:  # by rounding
        values = np.unique(values.clip(low, high))
    return Scale(values, function(values))


def _logarithm(origin: float, side: int, ends: Floats) -> Curve:
    scale = _through(lambda x: side * np.log(side * (x - origin)), lambda z: origin + side * np.exp(side * z), ends)
    return Curve("logarithm" + f" of the distance from {origin:.4g}" * bool(origin), scale)


def _logit(bottom: float, top: float, ends: Floats) -> Curve:
    scale = _through(lambda x: np.log((x - bottom) / (top - x)), lambda z: top - (top - bottom) / (1 + np.exp(z)), ends)
    return Curve(f"logit between {bottom:.4g} and {top:.4g}", scale)


def _curves(distinct: Floats, weights: Floats) -> Iterator[Curve]:
    low, high = ends = distinct[[0, -1]]
    if low == high:
        yield Curve("constant", Scale(np.array([low, low + (abs(low) or 1) * 1e-3]), np.array([0.0, 1])))
        return
    yield Curve("", Scale(ends, np.array([0.0, 1])))
    if len(distinct) < 5 or high - low < 1e-11 * np.abs(ends).max():
        return
    mean, step = distinct @ weights / weights.sum(), sorted((distinct[1:4] - distinct[:3]).tolist())[1]
    offsets = {max(share * (mean - low), step) for share in _OFFSETS}
    for origin in sorted({low - offset for offset in offsets} | ({0.0} if low > 0 else set())):
        yield _logarithm(origin, 1, ends)
    if low >= 0:
        yield Curve("square root", _through(lambda x: np.sqrt(x + step / 2), lambda z: z * z - step / 2, ends))
    for share in _OFFSETS[1:]:
        top, bottom = high + max(share * (high - mean), step), low - max(share * (mean - low), step)
        yield from (_logarithm(top, -1, ends), _logit(bottom, top, ends))
    totals = weights.cumsum()
    quarter, middle, upper = distinct[(totals / totals[-1]).searchsorted([0.25, 0.5, 0.75])]
    width = max(upper - quarter, 2 * step)
    yield Curve(
        "both tails drawn in",
        _through(lambda x: np.arcsinh((x - middle) / width), lambda z: middle + width * np.sinh(z), ends),
    )


@kernel
def _standardise(knots: Floats, heights: Floats, values: Floats, shares: Floats, scores: Floats) -> float:
    """Score some rising `values` by a broken line, whose `heights` are changed to give a mean of 0 and a variance of 1.

    Returns the mean ln of its slope, or NaN if rounding has left it flat somewhere.
    """
    at, mean, variance, log_slope = 0, 0.0, 0.0, 0.0
    for piece in range(len(knots) - 1):
        if not heights[piece + 1] > heights[piece]:
            return math.nan
        slope, share = (heights[piece + 1] - heights[piece]) / (knots[piece + 1] - knots[piece]), 0.0
        while at < len(values) and (values[at] < knots[piece + 1] or piece == len(knots) - 2):
            scores[at] = heights[piece] + slope * (values[at] - knots[piece])
            at, share, mean = at + 1, share + shares[at], mean + shares[at] * scores[at]
        log_slope += share * math.log(slope)
    for at in range(len(values)):
        variance += shares[at] * (scores[at] - mean) ** 2
    deviation = math.sqrt(variance) if variance else 1.0
    for line in (scores, heights):
        for at in range(len(line)):
            line[at] = (line[at] - mean) / deviation
    return log_slope - math.log(deviation)


class _Column:
    """The standardised scores of a column's cells under each curve, with 0 for a gap or the heap."""

    def __init__(self, column: Floats, weights: Floats, heap: float | None) -> None:
        self.is_seen = ~np.isnan(column) & (column != heap)
        values, self.weights = column[self.is_seen], weights[self.is_seen]
        distinct, places = np.unique(values, return_inverse=True)
        totals = np.bincount(places, self.weights)
        shares, curves = totals / totals.sum(), list(_curves(distinct, totals))
        scores = np.empty((len(curves), len(distinct)))
        slopes = np.array([
            _standardise(scale.values, scale.scores, distinct, shares, own)
            for (_, scale), own in zip(curves, scores, strict=True)
        ])  # fmt: skip
        kept = np.flatnonzero(~np.isnan(slopes))
        self.curves = [curves[at] for at in kept]
        self.scores, self.log_slopes = scores[kept].take(places, axis=1), slopes[kept]

    def best(self, others: Floats) -> int:
        """The curve with the highest likelihood, in the column's own units, when it is regressed on `others`."""
        total, others = self.weights.sum(), others[:, self.is_seen]
        if total < 2 * len(others):
            others = others[:1]
        weighted = others * self.weights
        cross = weighted @ self.scores.T
        explained = (cross * np.linalg.solve(weighted @ others.T + 1e-3 * np.eye(len(others)), cross)).sum(axis=0)
        gains = total * (self.log_slopes - 0.5 * np.log((1 - explained / total).clip(1e-9)))
        gains[0] += _LEAST_GAIN
        return int(gains.argmax())


def best_curves(numbers: Floats, dummies: Floats, weights: Floats, heaps: dict[int, float]) -> list[Curve]:
    """For `numbers` as [column, row]. Each starts with the best curve for itself alone, and then suits the others."""
    columns = [_Column(own, weights, heaps.get(at)) for at, own in enumerate(numbers)]
    design, chosen = np.vstack([np.ones(len(weights)), dummies, np.zeros(numbers.shape)]), [0] * len(columns)
    for sweep in range(1 + _SWEEPS):
        for at, column in enumerate(columns):
            place = 1 + len(dummies) + at
            chosen[at] = column.best(np.delete(design, place, axis=0) if sweep else design[:1])
            design[place, column.is_seen] = column.scores[chosen[at]]
    return [column.curves[at] for column, at in zip(columns, chosen, strict=True)]


def finished(curve: Curve, column: Floats, heap: float | None) -> Curve:
    """With the heap, the bounds and the decimals of the whole column."""
    scale, values = curve.scale, column[~np.isnan(column)]
    least, most = values.min(), values.max()
    low = heap if heap == least else 0.0 if least >= 0 else None
    ceilings = [top for top in (1.0, 100.0) if 0 <= least < most <= top and np.mean(values > 0.95 * top) >= 0.02]
    high = heap if heap == most else ceilings[0] if ceilings else None
    if heap is not None and heap not in scale.values:
        score = scale.score(np.array(heap)).clip(scale.scores[0] - 1, scale.scores[-1] + 1)
        at = np.searchsorted(scale.values, heap)
        scale = Scale(np.insert(scale.values, at, heap), np.insert(scale.scores, at, score))
    decimals = next((count for count in range(_MOST_DECIMALS + 1) if (values.round(count) == values).all()), None)
    words = [curve.words] * bool(curve.words) + [f"a heap at {heap or 0:g}"] * (heap is not None)
    words += [f"at {side} {bound:g}" for side, bound in (("least", low), ("most", high)) if bound is not None]
    return Curve("; ".join(words) or "as it is", replace(scale, low=low, high=high, heap=heap, decimals=decimals))


def continued(curve: Curve) -> Curve:
    """A bent scale that goes on gently past the values seen, so that one far cell cannot carry off a prediction.

    An end that flattens goes on as a logarithm. One that steepens goes on at the slope from the middle to that end.
    """
    scale = curve.scale
    if len(scale.values) < 4:
        return curve
    values, scores, middle = [scale.values], [scale.scores], np.interp(0, scale.scores, scale.values)
    for end, inner in (0, 1), (-1, -2):
        value, score = scale.values[end], scale.scores[end]
        slope, reach = (score - scale.scores[inner]) / (value - scale.values[inner]), value - middle
        is_flat = slope * abs(reach) < abs(score)
        steps = _FURTHER if is_flat else _FURTHER[:1]
        values.append(middle + reach * steps)
        scores.append(score + (slope * reach * np.log(steps) if is_flat else score * (steps - 1)))
    all_values, first = np.unique(np.concatenate(values), return_index=True)
    all_scores = np.concatenate(scores)[first]
    return (
        curve._replace(scale=replace(scale, values=all_values, scores=all_scores))
        if (np.diff(all_scores) > 0).all()
        else curve
    )
