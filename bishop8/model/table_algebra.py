"""Small operations on whole tables, an axis for each variable."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from ..runtime.arrays import Floats

ScopedTable = tuple[Sequence[int], Floats]

# Such a share of the best probability ties with it. Rounding would decide differently on each route to them.
TIED = 1 - 1e-13


def aligned(table: Floats, own_scope: Sequence[int], scope: Sequence[int]) -> Floats:
    """A view of a table that broadcasts against one over `scope`, which includes its own."""
    if list(own_scope) == list(scope):
        return table.view()
    padded, spare = table.reshape(table.shape + (1,) * (len(scope) - len(own_scope))), count(len(own_scope))
    axis_of = {variable: axis for axis, variable in enumerate(own_scope)}
    axes = [axis_of[variable] if variable in axis_of else next(spare) for variable in scope]
    return padded.transpose(*axes, *range(len(scope), padded.ndim))


def log_product(tables: Sequence[ScopedTable], scope: Sequence[int], shape: Sequence[int]) -> Floats:
    total = np.zeros(shape)
    for own_scope, logs in tables:
        total += aligned(logs, own_scope, scope)
    return total


def log_sum(logs: Floats, axis: int | tuple[int, ...]) -> Floats:
    """ln of the sum over some axes, which stay with length 1. Much quicker than scipy's on tiny tables."""
    largest = logs.max(axis=axis, keepdims=True)
    largest = np.where(largest == -np.inf, 0.0, largest)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(logs - largest).sum(axis=axis, keepdims=True)) + largest


def conditional(logs: Floats) -> tuple[Floats, Floats]:
    """Rows normalised over the last axis, and ln of their sums. A row of zeros can never occur, and is made uniform."""
    totals = log_sum(logs, -1)
    is_void = totals == -np.inf
    rows = np.where(is_void, 1.0, np.exp(logs - np.where(is_void, 0.0, totals)))
    return rows / rows.sum(axis=-1, keepdims=True), totals[..., 0]


def interactions(values: Floats) -> Floats:
    """The Möbius inversion of a table, relative to the first state of every variable.

    Entry x is the term that belongs to the variables not in their first state in x. The table's value at x is
    the sum of the terms at x and at every configuration made by resetting some of those variables.
    """
    terms = np.array(values, np.float64)
    for axis in range(terms.ndim):
        along = np.moveaxis(terms, axis, 0)
        along[1:] -= along[0]
    return terms
