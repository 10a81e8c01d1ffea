"""The rows of a table as evidence, where numbers have scales: cells go in as scores, and answers come out as values."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...model.flat.reals import Reals
from ...model.scales import Scale
from ...results.quantiles import mixture_quantiles
from ...runtime.arrays import Floats, Integers
from .kernels import Cases
from .queries import Asked, MixedQueries
from .scoring import CaseEncoder, MixedScores, Mixtures

_NEGLIGIBLE = 1e-18
_PLAIN = Scale(np.array([0.0, 1]), np.array([0.0, 1]))

# From mixtures of scores, as [component, row], and the places of those rows in the table, to values.
Reader = Callable[[Scale, Floats, Floats, Floats, Integers], Floats]


def _moments(scale: Scale, weights: Floats, means: Floats, deviations: Floats, *_: Integers) -> Floats:
    """The mean and the deviation of each row's value."""
    weights = weights / weights.sum(axis=0)
    matters = weights > _NEGLIGIBLE
    own, variances = scale.moments(means.ravel(), np.where(matters, deviations, 0).ravel())
    own = np.where(matters, own.reshape(weights.shape), 0)
    mean = np.einsum("cr,cr->r", weights, own).clip(*scale.bounds)
    spreads = np.where(matters, own - mean, 0) ** 2 + variances.reshape(weights.shape)
    return np.array([mean, np.sqrt(np.einsum("cr,cr->r", weights, spreads))])


class ScaledScores(MixedScores):
    """`queries` has the model of the scores, and `reals` the scales."""

    def __init__(self, reals: Reals, queries: MixedQueries, table: pd.DataFrame, targets: Asked, hidden: Asked) -> None:
        super().__init__(queries, table, targets, self._as_scores)
        self._reals, self._labels = reals, queries.equations.labels
        self._as_values = CaseEncoder(queries, list(table.columns), hidden)
        self._scales = {at: reals.scales[label] for at, label in enumerate(self._labels) if label in reals.scales}
        self._free = {at: scale for at, scale in self._scales.items() if self._labels[at] not in reals.held}
        self._reader: Reader | None = None

    def _as_scores(self, table: pd.DataFrame) -> Cases:
        cases = self._as_values(table)
        for at, scale in self._free.items():
            cases.values[at] = scale.score(cases.values[at])
        return cases

    def _read(self, number: int, mixtures: Mixtures, rows: Integers, levels: Floats | None) -> Floats:
        scale = self._scales.get(number, _PLAIN)
        if self._reader is not None:
            return self._reader(scale, *mixtures, rows)
        # A rising line keeps quantiles, and a straight one the mean too.
        if levels is None and (len(scale.values) > 2 or scale.low is not None or scale.high is not None):
            return _moments(scale, *mixtures)[:1]
        return scale.value(super()._read(number, mixtures, rows, levels))

    def _pass(
        self, states: list[int], numbers: list[int], levels: Floats | None = None
    ) -> tuple[Floats, list[Floats], Floats]:
        log_z, chances, found = super()._pass(states, numbers, levels)
        if not (is_density := not (states or numbers)) and not numbers and np.isfinite(log_z).all():
            return log_z, chances, found
        values = self._as_values(self._table).values
        for at, scale in self._free.items():
            if is_density:  # nothing else reads `log_z` but to see which rows are impossible
                log_z += scale.log_slope(values[at])
            elif not np.isfinite(log_z).all():
                scale.refuse_overflow(values[at], f"The column {self._labels[at]!r} holds")
        for number, into in zip(numbers, found, strict=True):
            np.copyto(into, self._reals.held.get(self._labels[number], values[number]), where=~np.isnan(values[number]))
        return log_z, chances, found

    def _reading(self, reader: Reader, count: int) -> Floats:
        """For one target, a number that no row has."""
        self._reader = reader
        try:
            return self._pass([], self._targets.numbers, np.zeros(count))[2][0]
        finally:
            self._reader = None

    def means(self) -> Floats:
        """As [target, row]."""
        return self._pass([], self._targets.numbers)[2][:, 0]

    def means_and_deviations(self) -> Floats:
        return self._reading(_moments, 2)

    def at_levels(self, levels: Floats) -> Floats:
        """Each row's quantile at a level of its own. Uniform levels give a draw from each posterior."""

        def read(scale: Scale, weights: Floats, means: Floats, deviations: Floats, rows: Integers) -> Floats:
            return scale.value(mixture_quantiles(weights, means, deviations, levels[rows]))

        return self._reading(read, 1)[0]
