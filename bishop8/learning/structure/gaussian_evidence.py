"""BGe: the evidence for a linear-Gaussian network under a normal-Wishart prior.

The score is Geiger and Heckerman's, as corrected by Kuipers, Moffa and Heckerman (2014). Like BDe it is a ratio of
terms that belong to sets of variables, so the same searches serve. The prior is centred on each column's own mean and
variance, so that no choice of units changes the graph.
"""

from collections.abc import Hashable
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from ...errors import EvidenceError, ModelError
from ...model.checks import positive
from ...model.numerals import is_number
from ...model.variables import Variables
from ...runtime.arrays import Floats
from ...runtime.wording import listing
from ...tabular.cells import numbers_in
from ...tabular.columns import is_dask, local_table
from ...tabular.numbered import Column, Columns, labels_in
from ...tabular.weights import all_weights
from ..columns.data import columns_of, drops_gaps, parts_of
from ..columns.roles import INTERVALS, STATES, gaussian_role
from . import search
from .evidence import Terms
from .wishart import Scatter, find_extensions, residual_scales


def _is_gaussian(part: pd.DataFrame, weights: Floats | None) -> bool:
    """Whether all columns are measurements. Beside one, a few values with fractions, such as doses, pass as another."""
    has_measurement, table = False, columns_of(part)
    for name in labels_in(part.columns):
        if (how := gaussian_role(table, name, weights).treatment) == INTERVALS:
            has_measurement = True
        elif how != STATES or isinstance(table[name].cells, pd.Categorical) or not _has_fractions(table[name]):
            return False
    return has_measurement


def measurements_in(table: pd.DataFrame, weights: Floats | None) -> list[Hashable]:
    part, own = next(parts_of(table, weights))
    return [name for name in part if gaussian_role(Columns(part, False), name, own).treatment == INTERVALS]


def _has_fractions(column: Column) -> bool:
    return all(map(is_number, column.distinct()[1])) and bool((numbers_in(column.series()) % 1 > 0).any())


def gaussian_terms(table: Any, score: Any, sample_size: float, missing: str, weights: Any) -> "GaussianTerms | None":
    """BGe's terms if it is the `score` asked for or, by default, if every column is a measurement."""
    if score not in (None, "bdeu", "bge"):
        raise ModelError(f"The score is 'bdeu' or 'bge', or in learn_structure 'mixed', not {score!r}.")
    if score == "bdeu" or (score is None and is_dask(table)):
        return None
    table, weights = all_weights(local_table(table), weights)
    if score is None and not _is_gaussian(*next(parts_of(table, weights))):
        return None
    if not table.shape[1]:
        raise EvidenceError("The table has no columns.")
    search.check_size(table.shape[1])
    return GaussianTerms(table, weights, sample_size, missing != "em" and drops_gaps(missing))


class GaussianTerms(Terms):
    """The prior's mean is worth `sample_size` rows, and its Wishart has n + `sample_size` + 1 degrees of freedom."""

    def __init__(self, table: pd.DataFrame, weights: Floats | None, sample_size: float, drop_gaps: bool) -> None:
        super().__init__(count := table.shape[1], 0.0)
        self.variables = Variables(list(table.columns), [()] * count)
        self._size = positive(sample_size, "equivalent_sample_size")
        self.row_count, self._total, mean, scatter = 0, 0.0, np.zeros(count), np.zeros((count, count))
        origin: Any = None
        for part, own in parts_of(table, weights):
            values = np.array([numbers_in(column) for _, column in part.items()]).T
            if (is_gap := np.isnan(values)).any() and not drop_gaps:
                raise EvidenceError(
                    f"There are missing cells in {listing(table.columns[is_gap.any(axis=0)])}. A Gaussian search needs "
                    "complete rows: pass missing='drop' to leave out the others, or use learn, which bins the columns."
                )
            is_whole = ~is_gap.any(axis=1)
            if is_whole.any():
                origin = values[is_whole.argmax()] if origin is None else origin  # a constant column is then zero
                values, own = values[is_whole] - origin, np.ones(is_whole.sum()) if own is None else own[is_whole]
                centre, total = np.average(values, 0, own), self._total + own.sum()
                scatter += (own * (values - centre).T) @ (values - centre)
                scatter += np.outer(centre - mean, centre - mean) * self._total * own.sum() / total
                mean += (centre - mean) * own.sum() / total
                self.row_count, self._total = self.row_count + len(own), total
        if not (spread := np.diag(scatter)).all():
            raise EvidenceError(f"No Gaussian fits {listing(table.columns[spread == 0])}: it never varies.")
        self._products, self._deviations = scatter, np.sqrt(spread / self._total)
        self._scaled = Scatter.of(scatter, self._total, self._size, self._deviations)

    def scatter(self) -> Scatter:
        return self._scaled

    def with_residual_scales(self) -> "GaussianTerms":
        """For a search alone: only its `scatter` changes."""
        terms, own = copy(self), self._deviations
        scales = own * residual_scales(self._products / np.outer(own, own) / self._total, self._total)
        terms._scaled = Scatter.of(self._products, self._total, self._size, scales)
        return terms

    def extensions(self, variables: tuple[int, ...], first: int = 0) -> Floats:
        """ln p(a set's columns)."""
        terms = np.empty(self.count)
        find_extensions(self._scaled, np.array(variables, np.int64), terms)
        return terms[first:]
