"""Columns as bare arrays, whose cells are numbered once. Making a Series takes longer than reading a short column."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.arrays import ArrowExtensionArray

from ..errors import EvidenceError
from ..runtime.arrays import Floats, Integers
from .frames import cells_at
from .repeats import few_values

# Each cell as a position among the distinct values, or -1 if it is missing; and those values.
Distinct = tuple[Integers, list[Any]]


def as_list(cells: Any) -> list[Any]:
    """Of an array. For one of Arrow's, a gap is None, and this takes a fifth of the time of its `tolist`."""
    return cells.__arrow_array__().to_pylist() if isinstance(cells, ArrowExtensionArray) else cells.tolist()


def labels_in(index: pd.Index) -> list[Any]:
    """`index.tolist()`, which is slow for text."""
    is_text = isinstance(index.dtype, pd.StringDtype) and None not in (labels := as_list(index.values))
    return labels if is_text else index.tolist()


class Column:
    """`cells` is the table's own array, of NumPy or pandas, so it must not be changed."""

    __slots__ = "_distinct", "cells", "count", "index", "name"

    def __init__(self, cells: Any, name: Hashable, index: pd.Index, count: int) -> None:
        self.cells, self.name, self.index, self.count = cells, name, index, count
        self._distinct: Distinct | None = None

    @classmethod
    def of(cls, column: pd.Series) -> "Column":
        is_plain = isinstance(kind := column.dtype, np.dtype) and kind.kind not in "mM"
        return cls(column.values if is_plain else column.array, column.name, column.index, len(column))

    def taken(self, rows: Any) -> "Column":
        return Column(cells := self.cells[rows], self.name, self.index[rows], len(cells))

    def series(self) -> pd.Series:
        return pd.Series(self.cells, self.index, self.cells.dtype, self.name, copy=False)

    def floats(self) -> Floats:
        """Of a column of numbers, with NaN for a gap."""
        cells = self.cells
        return np.asarray(cells, float) if isinstance(cells, np.ndarray) else cells.to_numpy(float, na_value=np.nan)

    def distinct(self) -> Distinct:
        if self._distinct is None:
            self._distinct = self._numbered(self.cells)
        return self._distinct

    def _numbered(self, cells: Any) -> Distinct:
        try:
            if found := few_values(cells):
                return found
            codes, values = pd.factorize(cells)
        except TypeError:
            if any(is_masked := [cell is np.ma.masked for cell in cells]):
                return self._numbered(np.where(is_masked, None, cells))
            raise EvidenceError(
                f"The column {self.name!r} holds values that cannot be states, such as lists."
            ) from None
        return codes, values.tolist()


class Columns:
    """A table's columns by name. If they `are_kept`, all who read one share its numbering."""

    __slots__ = "_kept", "_place", "count", "index", "table"

    def __init__(self, table: pd.DataFrame, are_kept: bool, places: dict[Hashable, int] | None = None) -> None:
        self.table, self.index, self._kept = table, table.index, dict[Hashable, Column]() if are_kept else None
        self.count, self._place = len(self.index), places.__getitem__ if places else table.columns.get_loc

    def __getitem__(self, name: Hashable) -> Column:
        if self._kept and name in self._kept:
            return self._kept[name]
        column = Column(cells_at(self.table, self._place(name)), name, self.index, self.count)
        if self._kept is not None:
            self._kept[name] = column
        return column


def distinct_cells(column: pd.Series) -> Distinct:
    return Column.of(column).distinct()
