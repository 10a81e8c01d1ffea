"""Tunes a network for predicting one variable with states, by that variable's conditional likelihood (1.5.4).

The target must be a parent of every other column. What the joint fit gave as its effects is scaled by one *trust*, and
each class adds a weight on each score and each state, under a ridge as in logistic regression. It stays a network.
"""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from ...runtime import progress
from ...runtime.arrays import Floats
from ..columns.data import Rows
from .regressions import Layout, Numbers, Part, entries_of

_RIDGE, _USUAL_TRUST, _TRUST_DEVIATION = 10.0, 0.5, 0.1
_MOST_ROWS, _MOST_CELLS, _ITERATIONS = 20_000, 1 << 21, 30


def rows_to_tune_on(layout: Layout, numbers: Numbers, target: int) -> slice:
    clusters, _, count = numbers.residuals.shape
    return slice(min(_MOST_ROWS, _MOST_CELLS // (clusters * max(count, layout.lengths[target]))))


class _Effects:
    """The target's effects on the numbers, in deviations, as [cluster, class, number]."""

    def __init__(self, layout: Layout, numbers: Numbers, target: int, part: Part, shares: Floats) -> None:
        self._columns, self._numbers = np.flatnonzero(layout.owners == target), numbers
        own = -numbers.residuals[:, self._columns] / numbers.deviations[:, None]
        self._usual = (shares @ own)[:, None]
        self.fitted = own - self._usual
        self.errors = (self.residuals(0 * own) / numbers.deviations[:, None]).mT @ part.design * part.is_free
        self.tilts = np.linalg.inv(numbers.residuals[:, layout.first :]).mT * numbers.deviations[:, None]

    def residuals(self, effects: Floats) -> Floats:
        found = self._numbers.residuals.copy()
        found[:, self._columns] = -(self._usual + effects) * self._numbers.deviations[:, None]
        return found


class _Tables:
    """The logarithms of all tables, end to end, as [cluster, cell]. A cell's weight is that of its class and state."""

    def __init__(self, layout: Layout, numbers: Numbers, target: int, shares: Floats) -> None:
        usual, places, self.count = [], [], 0
        for table, scope, shape in zip(numbers.tables, layout.scopes, layout.shapes, strict=True):
            axis, cells = scope.index(target), np.indices(shape)
            if scope[-1] == target:
                usual.append(np.broadcast_to(np.log(numbers.shares @ table), table.shape))
            else:
                mean = np.average(np.log(table), 1 + axis, shares, keepdims=True)
                usual.append(np.broadcast_to(mean, table.shape))
            places.append((self.count + cells[-1] + shape[-1] * cells[axis] * (scope[-1] != target)).ravel())
            self.count = places[-1][-1] + 1
        self.usual, logs = (np.hstack([each.reshape(len(each), -1) for each in own]) for own in (usual, numbers.tables))
        self.fitted, self.places = np.log(logs) - self.usual, np.concatenate(places)
        self._lengths = np.array(layout.lengths).repeat([math.prod(shape[:-1]) for shape in layout.shapes])
        self._starts = self._lengths.cumsum() - self._lengths

    def row_sums(self, cells: Floats) -> Floats:
        return np.add.reduceat(cells, self._starts, axis=1).repeat(self._lengths, axis=1)

    def logs(self, trust: float, weights: Floats) -> Floats:
        logs = (self.usual + trust * self.fitted + weights[self.places]).clip(-300, 300)
        return logs - np.log(self.row_sums(np.exp(logs)))


def tuned(layout: Layout, numbers: Numbers, rows: Rows, target: int) -> Numbers:
    """For complete rows."""
    part, classes, count = Part(layout, rows), layout.lengths[target], rows.codes.shape[1]
    truth = (np.arange(classes)[:, None] == rows.codes[target]) * part.weights
    shares, free = numbers.shares @ numbers.tables[target], part.is_free.astype(np.float64)
    effects, tables = _Effects(layout, numbers, target, part, shares), _Tables(layout, numbers, target, shares)
    codes = np.tile(rows.codes, classes)
    codes[target] = np.arange(classes).repeat(count)
    used = entries_of(layout, codes)
    starts = len(used) * np.arange(codes.shape[1] + 1)
    entries = csr_array((np.ones(used.size), used.T.ravel(), starts), (codes.shape[1], layout.starts[-1]))
    users = csr_array(entries.T)
    rest = np.log(numbers.shares)[:, None] - np.log(numbers.deviations) @ free - 0.5 * (effects.errors**2).sum(axis=1)
    unit = _RIDGE**-0.5  # each parameter is in deviations of its prior

    def network(x: Floats) -> tuple[Floats, Floats]:
        trust, weights = _USUAL_TRUST + _TRUST_DEVIATION * x[0], unit * x[1:]
        shifts = trust * effects.fitted + weights[tables.count :].reshape(classes, -1) @ effects.tilts
        return shifts, tables.logs(trust, weights)

    def cost(x: Floats) -> tuple[float, Floats]:
        progress.report("Tuning for the target")
        shifts, cells = network(x)
        logs = rest[:, None] + shifts @ effects.errors - 0.5 * shifts**2 @ free
        logs += (entries @ cells.T).T.reshape(logs.shape)
        within = np.exp(logs - (top := logs.max(axis=0)))
        by_class = top + np.log(totals := within.sum(axis=0))
        by_class -= by_class.max(axis=0)
        by_class -= np.log(np.exp(by_class).sum(axis=0))
        pulls = within * ((np.exp(by_class) * part.weights - truth) / totals)
        on_shifts = pulls @ effects.errors.mT - shifts * (pulls @ free.T)
        on_cells = (users @ pulls.reshape(len(pulls), -1).T).T
        on_cells -= np.exp(cells) * tables.row_sums(on_cells)
        on_trust = np.vdot(on_shifts, effects.fitted) + np.vdot(on_cells, tables.fitted)
        slopes = np.bincount(tables.places, on_cells.sum(axis=0)), (on_shifts @ effects.tilts.mT).sum(axis=0).ravel()
        return x @ x / 2 - np.vdot(truth, by_class), x + np.hstack(
            [_TRUST_DEVIATION * on_trust, unit * np.hstack(slopes)]
        )

    start = np.zeros(1 + tables.count + classes * len(free))
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS, "ftol": 1e-5})
    shifts, cells = network(found.x)
    return numbers._replace(tables=layout.tables_in(np.exp(cells)), residuals=effects.residuals(shifts))
