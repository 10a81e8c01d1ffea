"""A learned network as a scikit-learn imputer."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from ..inference.exact.queries import Queries
from ..learning.columns.judging import is_gap
from ..learning.columns.raw_tables import Choices
from ..learning.structure.whole_networks import learned_network
from ..model.arrow import as_pandas
from ..model.checks import generator, whole_number
from ..model.factor_graph import FactorGraph
from ..model.numerals import is_number
from ..runtime.arrays import Flags, Floats
from ..tabular.frames import cells_at, frame_of, series_of, state_column
from ..tabular.numbered import distinct_cells
from ..tabular.types import as_type
from .estimators import SEARCH, TableEstimator, all_or_nothing, paired_weights, row_scores


def _gaps_in(table: pd.DataFrame, at: int) -> Flags:
    if (own := cells_at(table, at)).dtype.kind in "iufb" or isinstance(own.dtype, pd.CategoricalDtype):
        return np.asarray(pd.isna(own))
    codes, cells = distinct_cells(table.iloc[:, at])
    return np.array([*(is_gap(cell, table) for cell in cells), True])[codes]


def _with_cells(column: Any, rows: Flags, cells: Any) -> Any:
    """A copy of a column's array, with an array of `cells` in some rows."""
    if isinstance(column.dtype, pd.SparseDtype):  # which cannot be written to
        dense = _with_cells(np.asarray(column), rows, cells)
        return pd.arrays.SparseArray(dense, fill_value=column.fill_value, kind=column.kind)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.add_categories([each for each in pd.unique(cells) if each not in column.categories])
    if column.dtype.kind == "m":
        cells = pd.to_timedelta(cells.astype(float), unit="s").array
    if not (isinstance(cells, np.ndarray) and cells.dtype == column.dtype):
        cells = cells_at(as_type(series_of(cells, pd.RangeIndex(len(cells))), column.dtype).to_frame(), 0)
    values = column.copy() if cells.dtype == column.dtype else column.astype(object)
    values[rows] = cells
    return values


class Imputer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    """Fills each gap of a raw table from the rest of its row, by the network of `learn(table, bins=False)`.

    A number gets its posterior mean, and a category its most probable state. Every observed cell stays as it is, and
    every column keeps its type.

    Parameters
    ----------
    discrete
        Columns in which every value is a state.
    ignore
        Columns to set aside. They keep their gaps, as do those that `learn` sets aside, such as one of names.
    seed
        For the random choices in learning.

    Examples
    --------
    >>> table = pd.DataFrame({"size": [1.5, 2.5, 3.5, 4.5, None], "kind": ["a", "a", None, "a", "b"]})
    >>> Imputer().fit_transform(table)["kind"].tolist()
    ['a', 'a', 'a', 'a', 'b']
    """

    def __init__(self, *, discrete: Any = (), ignore: Any = (), seed: Any = 0) -> None:
        self.discrete, self.ignore, self.seed = discrete, ignore, seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the network. `y` is not used. A row of weight 3 counts as three."""
        table, rng = self._table(X, True), generator(self.seed)
        prepared = self._prepared(table, paired_weights(X, None, sample_weight), Choices(bins=False), rng)
        self._keep_columns(table, prepared)
        self._model = self._with_numbers(prepared).model if self._reals else learned_network(prepared, SEARCH, rng)
        self.network_ = FactorGraph.from_flat(self._model)
        return self

    def transform(self, X: Any) -> Any:
        """The table with its gaps filled: a DataFrame for a DataFrame, and otherwise an array."""
        return self._filled(X, None)

    def draw(self, X: Any, n: int = 5, seed: Any = None) -> list[Any]:
        """`n` fillings, for multiple imputation. In each, a row's gaps are drawn together from their posterior."""
        rng = generator(seed)
        return [self._filled(X, rng) for _ in range(whole_number(n, "n", 1))]

    def _states(self, rows: pd.DataFrame, name: Hashable, levels: Floats | None) -> Any:
        """Codes that were not declared as categories, such as a count of rooms, get the one nearest to their mean."""
        model, at = self._model, self._known.index[name]
        rows, states = rows.drop(columns=[name]), self._known.states[at]
        scores = row_scores(model, rows, [name]) if self._reals else Queries(model, [name]).score(rows)
        chances = scores.probabilities().to_numpy()
        if levels is not None:
            codes = (chances.cumsum(axis=1)[:, :-1] < levels[:, None]).sum(axis=1)
        elif at not in self._declared and all(is_number(each) and not isinstance(each, str) for each in states):
            codes = np.abs((chances @ np.array(states, float))[:, None] - np.array(states, float)).argmin(axis=1)
        else:
            codes = chances.argmax(axis=1)
        return state_column(states, codes)

    def _means(self, evidence: pd.DataFrame, gaps: dict[Hashable, Flags]) -> dict[Hashable, Floats]:
        """Those of all the numbers' gaps, from one pass."""
        if not (names := [name for name in gaps if name in self._reals]):
            return {}
        rows = np.flatnonzero(np.any([gaps[name] for name in names], axis=0))
        found = row_scores(self._model, evidence.take(rows), names).means()
        return {name: own.compress(gaps[name].take(rows)) for name, own in zip(names, found, strict=True)}

    def _drawn(self, rows: pd.DataFrame, name: Hashable, levels: Floats) -> Floats:
        scores = row_scores(self._model, rows, [name])
        return self._model.reals.scales[name].rounded(scores.at_levels(levels))

    def _filled(self, X: Any, rng: np.random.Generator | None) -> Any:
        """Draws go a column at a time, each given those before it, which is exact (8.3)."""
        self._check_fitted()
        is_frame = isinstance(given := as_pandas(X), pd.DataFrame)
        table = given if is_frame and self._is_as_fitted(given) else self._table(X, False)
        evidence, given = self._evidence(table), given if is_frame else table
        places = {name: at for at, name in enumerate(self._columns)}
        columns = [cells_at(given, at) for at in range(len(places))]
        gaps = {name: rows for name in evidence.columns.tolist() if (rows := _gaps_in(table, places[name])).any()}
        means, changed = self._means(evidence, gaps) if rng is None else {}, {}
        for name, rows in gaps.items():
            if rng is None:
                cells = means[name] if name in means else self._states(evidence[rows], name, None)
            else:
                levels = rng.uniform(1e-12, 1, rows.sum())
                cells = (self._drawn if name in self._reals else self._states)(evidence[rows], name, levels)
                known = _with_cells(cells_at(evidence, at := evidence.columns.get_loc(name)), rows, cells)
                evidence.isetitem(at, series_of(known, evidence.index))
            changed[places[name]] = _with_cells(columns[places[name]], rows, cells)
        columns = [changed[at] if at in changed else own.copy() for at, own in enumerate(columns)]
        filled = frame_of(columns, given.columns.copy(), given.index)
        return given._constructor(filled).__finalize__(given) if is_frame else filled.to_numpy()
