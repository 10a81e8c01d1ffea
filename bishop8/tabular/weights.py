"""Weights on a table's rows. A row of weight 3 counts as three rows."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..errors import EvidenceError
from ..model.names import Matcher, is_hashable
from ..model.numerals import read_numbers
from ..runtime.arrays import Flags, Floats
from ..runtime.wording import suggestion
from .cells import cell_place
from .columns import checked_table, is_dask
from .frames import cells_at
from .numbered import distinct_cells, labels_in

PGMPY_COLUMN = "_weight"
_LEAST_WEIGHT = 1e-80  # well above what a Gaussian takes for no case at all
Part = tuple[pd.DataFrame, Floats | None]  # some rows of a table, and their weights


def weight_columns(table: Any, weights: Any, variables: Collection[Hashable] = ()) -> list[Hashable]:
    """The columns that are weights and not variables. The first is the one to use, unless `weights` is an array."""
    columns = labels_in(checked_table(table).columns)
    own: list[Hashable] = [PGMPY_COLUMN] if PGMPY_COLUMN in columns and PGMPY_COLUMN not in variables else []
    if weights is None or not is_hashable(weights) or (isinstance(weights, tuple | range) and weights not in columns):
        if weights is not None and is_dask(table):
            raise EvidenceError("The weights of a Dask table must be one of its columns, given by name.")
        return own
    if (at := Matcher(columns).find(weights)) is None:
        raise EvidenceError(f"The table has no column {weights!r} for the weights.{suggestion(weights, columns)}")
    if columns[at] in variables:
        raise EvidenceError(f"The column {columns[at]!r} cannot be both a variable and the weights.")
    return list(dict.fromkeys([columns[at], *own]))


def as_column(table: pd.DataFrame | pd.Series, weights: Any) -> pd.Series:
    """Weights in the order of the rows. A Series goes by its labels."""
    if isinstance(weights, pd.Series) and not weights.index.equals(table.index):
        if not (weights.index.is_unique and table.index.isin(weights.index).all()):
            raise EvidenceError("The weights' index is not the table's. To pair them by position, use to_numpy().")
        weights = weights.loc[table.index]
    if (values := weights if np.ma.isMaskedArray(weights) else np.asarray(weights)).shape != (len(table),):
        raise EvidenceError(f"There must be a weight for each of {len(table):,} rows, not the shape {values.shape}.")
    return pd.Series(values, table.index, name="weights")


def split_off(table: pd.DataFrame, weights: Any, variables: Collection[Hashable]) -> Part:
    """Every row of the table without its weights, and those, if it has any."""
    columns = weight_columns(table, weights, variables)
    if weights is None and not columns:
        return table, None
    is_named = weights is None or Matcher(columns).find(weights) is not None
    column = table[columns[0]] if is_named else as_column(table, weights)
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, cells = distinct_cells(column)
        values = np.array([*read_numbers(cells, lambda _: f"Column {column.name!r}"), None], float)[codes]
    if not (is_good := (values >= 0) & (values < 1e15)).all():
        row = int(is_good.argmin())
        raise EvidenceError(
            f"{cell_place(column, row)}: a weight is a number from 0 to 1e15, not {column.iloc[[row]].tolist()[0]!r}."
        )
    return table.drop(columns=columns), values.copy()


def _without_zeros(table: pd.DataFrame, weights: Floats | None) -> Part:
    return (table, weights) if weights is None or weights.all() else (table[weights > 0], weights[weights > 0])


def split_weights(table: pd.DataFrame, weights: Any, variables: Collection[Hashable] = ()) -> Part:
    """The table without its weights or its rows of weight zero, and the weights of the rest, if it has any."""
    return _without_zeros(*split_off(table, weights, variables))


def _filled_rows(table: pd.DataFrame) -> Flags:
    """Mostly the first column or two show that every row has a cell."""
    is_filled = np.zeros(len(table), bool)
    for at in range(table.shape[1]):
        is_filled |= ~pd.isna(cells_at(table, at))
        if is_filled.all():
            break
    return is_filled


def all_weights(table: pd.DataFrame, weights: Any, variables: Collection[Hashable] = ()) -> Part:
    """A whole table without its weights, and those. Some row must count. Rows of weight zero stay, to spare a copy."""
    if "gap_words" in table.attrs and not (is_case := _filled_rows(table)).all():
        # read_table keeps a file's empty rows for sequences and predictions. They teach nothing.
        is_listed = weights is not None and (not is_hashable(weights) or isinstance(weights, tuple | range))
        table, weights = table[is_case], as_column(table, weights)[is_case] if is_listed else weights
    table, values = split_off(table, weights, variables)
    if len(table) and values is not None and (largest := values.max()) < _LEAST_WEIGHT:
        if largest:
            raise EvidenceError(f"The largest weight is {largest:.3g}, too little to learn from. Scale the weights up.")
        raise EvidenceError("The weights are all zero, so there is nothing to learn from.")
    return table, values


def weighted(table: pd.DataFrame, weights: Any, variables: Collection[Hashable] = ()) -> Part:
    """`split_weights` for a whole table, of which some row must count."""
    return _without_zeros(*all_weights(table, weights, variables))
