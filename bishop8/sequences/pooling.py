"""The moments of hidden numbers: their posterior means, and roots of their covariances, pooled by group."""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from ..model.moments import Moments
from ..model.variables import starts_of
from ..runtime.arrays import Floats, Floats2D, Floats3D, Integers
from ..runtime.compiling.decorators import helper, kernel, vector_helper
from ..runtime.compiling.packs import part, short_range
from .lines import add, add_scaled, dot

_RUN = 128  # rows that are reflected into a triangle together


class Groups(NamedTuple):
    """Group g has the positions in `members[starts[g] : starts[g + 1]]`."""

    members: Integers
    starts: Integers


@vector_helper
def _absorb(root: Floats, run: Floats, count: int) -> None:
    """Add the scatter of the first `count` rows of a run, which is by (column, row), to that of a triangle."""
    size = len(run) // _RUN
    for pivot in short_range(0, size):
        row, square = part(root, pivot * size, size), dot(run, pivot * _RUN, pivot * _RUN, count)
        if square > 1e-305:
            length = math.sqrt(square + row[pivot] ** 2)
            head = row[pivot] + length
            for later in short_range(pivot + 1, size):
                product = (row[later] + dot(run, pivot * _RUN, later * _RUN, count) / head) / length
                add_scaled(run, pivot * _RUN, -product, later * _RUN, count)
                row[later] = product * head - row[later]
            row[pivot] = length


@helper
def _pool_group(
    weights: Floats, points: Floats2D, spreads: Floats2D, members: Integers, columns: Integers, run: Floats,
    mean: Floats, root: Floats,
) -> float:  # fmt: skip
    """Each of the `members` has a weight, a point, and equally many rows of `spreads`. Returns their total weight."""
    size, height, total, count = len(columns), len(spreads) // len(points), 0.0, 0
    for member in members:
        total += weights[unsigned(member)]
    for at in short_range(0, size if total > 0.0 else 0):
        for _ in short_range(0, 2):  # the second takes out the rounding, so that a constant has no spread at all
            shift, centre, column = 0.0, mean[at], unsigned(columns[at])
            for member in members:
                shift += weights[unsigned(member)] * (points[unsigned(member), column] - centre)
            mean[at] += shift / total
    for member in members:
        factor = math.sqrt(weights[unsigned(member)])
        for row in short_range(-1, height):
            for at in short_range(0, size):
                column = unsigned(columns[unsigned(at)])
                run[unsigned(at * _RUN + count)] = (
                    factor * (points[unsigned(member), column] - mean[unsigned(at)])
                    if row < 0
                    else spreads[unsigned(member * height + row), column]
                )
            count += 1
            if count == _RUN:
                _absorb(root, run, count)
                count = 0
    _absorb(root, run, count)
    return total


@kernel
def _pool(
    weights: Floats, points: Floats2D, spreads: Floats2D, groups: Groups, columns: Integers, run: Floats,
    counts: Floats, means: Floats2D, roots: Floats2D,
) -> None:  # fmt: skip
    for at in range(len(counts)):
        members = groups.members[groups.starts[at] : groups.starts[at + 1]]
        if len(members):
            counts[at] = _pool_group(weights, points, spreads, members, columns, run, means[at], roots[at])


@kernel
def factorise(scatters: Floats3D, least_share: float, roots: Floats3D, whitenings: Floats3D, room: Floats2D) -> None:
    """Cholesky's method with pivots, which uses up the `scatters`. The `roots` were zero, and get R with R.T @ R those.

    A variable with no more than `least_share` of its variance left gets no row. If there are `whitenings`, each row of
    one gets the weights on the variables that give that row's standard normal. `room` has one row more than a scatter.
    """
    size = scatters.shape[1]
    variances = room[size]
    for own in range(len(scatters)):
        left = scatters[own]
        for at in short_range(0, size):
            variances[at] = left[at, at]
            for other in short_range(0, size):
                room[at, other] = at == other
        for rank in short_range(0, size):
            pivot, most = -1, least_share
            for at in short_range(0, size):
                if variances[at] > 0 and left[at, at] > most * variances[at]:
                    pivot, most = at, left[at, at] / variances[at]
            if pivot < 0:
                break
            root, scale, variances[pivot] = roots[own, rank], 1 / math.sqrt(left[pivot, pivot]), 0.0
            add(root, left[pivot], scale)
            if len(whitenings):
                add(whitenings[own, rank], room[pivot], scale)
            for at in short_range(0, size):
                add(left[at], root, -root[at])
                if len(whitenings):
                    add(room[at], whitenings[own, rank], -root[at])


def members_of(groups: Integers, count: int) -> Groups:
    """From the group of each position, among so many."""
    return Groups(groups.argsort(kind="stable"), starts_of(np.bincount(groups, minlength=count)))


def pooled(parts: Moments, groups: Groups, columns: Integers) -> Moments:
    """Of some columns, for each group of the `parts`. Their roots may have any number of rows."""
    size, count, (weights, points, spreads) = len(columns), len(groups.starts) - 1, map(np.ascontiguousarray, parts)
    counts, means, roots = np.zeros(count), np.zeros((count, size)), np.zeros((count, size * size))
    spreads = spreads.reshape(-1, points.shape[1])
    _pool(weights, points, spreads, groups, columns, np.empty(size * _RUN), counts, means, roots)
    return Moments(counts, means, roots.reshape(count, size, size))
