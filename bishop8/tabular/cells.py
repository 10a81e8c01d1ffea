"""From a DataFrame's cells to positions of states, forgiving the ways in which files spell them."""

from collections.abc import Callable, Collection, Hashable, Iterable
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import EvidenceError
from ..model.intervals import Intervals
from ..model.names import GAP_WORDS, UNKNOWN, UNOBSERVED, StateMatcher, is_missing
from ..model.numerals import is_number, read_numbers
from ..model.variables import Variables
from ..runtime import workers
from ..runtime.arrays import Floats, Integers
from .columns import local_table, match_columns
from .frames import cells_at, state_frame
from .numbered import Column, Columns, as_list, distinct_cells, labels_in

# So few cells are sooner looked up than numbered. So many are worth a thread.
_FEW_CELLS, _LONG_COLUMN = 64, 1 << 15
_MOST_SPELLINGS = 256


def numbers_of(cells: list[Any], place: Callable[[int], str]) -> Floats:
    """One column's cells as numbers, with NaN for the others, among them True and False."""
    return np.array(read_numbers([None if isinstance(cell, bool) else cell for cell in cells], place), float)


def is_gap_word(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() in GAP_WORDS


def numbers_in(column: pd.Series) -> Floats:
    """A column as floats, with NaN for its gaps. Durations are in seconds, and dates in seconds since 1970."""
    column = column.dt.total_seconds() if column.dtype.kind == "m" else column
    if (kind := column.dtype).kind in "biuf":
        # Only pandas' own types have gaps to be replaced, and looking for them is slow.
        values = column.to_numpy(float) if isinstance(kind, np.dtype) else column.to_numpy(float, na_value=np.nan)
        if not np.isinf(values).any():
            return values
    codes, cells = distinct_cells(column)

    def place(at: int) -> str:
        return cell_place(column, int((codes == at).argmax()))

    # A date among plain numbers is a spreadsheet's mistake, and no count of seconds.
    numbers = read_numbers(cells if any(map(is_number, cells)) else list(map(in_seconds, cells)), place)
    for at, number in enumerate(numbers):
        if number is None and not is_gap_word(cells[at]):
            raise EvidenceError(f"{place(at)}: {cells[at]!r} is not a finite number.")
    return np.array([*numbers, None], np.float64)[codes]


def numbers_at(table: pd.DataFrame, column: Hashable) -> Floats:
    """The same by a column's name. Finite floats are the table's own array, so they must not be changed."""
    cells = cells_at(table, table.columns.get_loc(column))
    is_read = type(cells) is np.ndarray and cells.dtype == np.float64 and not np.count_nonzero(np.isinf(cells))
    return cells if is_read else numbers_in(table[column])


def in_seconds(cell: object) -> object:
    """pandas would count in each column's own unit, which can differ between fitting and predicting."""
    if isinstance(cell, date | np.datetime64):
        return pd.Timestamp(cell).timestamp()
    if isinstance(cell, np.timedelta64):
        has_fixed_length = np.datetime_data(cell.dtype)[0] not in ("Y", "M")
        return pd.Timedelta(cell) / pd.Timedelta(seconds=1) if has_fixed_length else str(cell)
    return cell / timedelta(seconds=1) if isinstance(cell, timedelta) else cell


def _in_intervals(column: Column, states: StateMatcher, intervals: Intervals) -> Integers:
    """Measurements hardly repeat, so they are placed all at once."""
    if column.cells.dtype.kind in "iuf":
        numbers = column.floats()
        return np.where(np.isnan(numbers), UNOBSERVED, intervals.locate(numbers))
    codes, values = column.distinct()
    numbers = numbers_of(values, lambda at: cell_place(column, int((codes == at).argmax())))
    positions = np.append(intervals.locate(numbers), UNOBSERVED)
    for at in np.flatnonzero(np.isnan(numbers)):
        positions[at] = states.observed(values[at])
    return positions[codes]


def cell_place(column: pd.Series | Column, row: int) -> str:
    return f"Row {column.index[row : row + 1].tolist()[0]!r}, column {column.name!r}"


class _Reader(dict[Hashable, int]):
    """From a cell to its position among one variable's states, or `UNOBSERVED`, or `UNKNOWN`."""

    def __init__(self, states: StateMatcher) -> None:
        self[None], self._states, self._intervals = UNOBSERVED, states, states.intervals
        self._none = states.exact.get(None)

    def __missing__(self, cell: Hashable) -> int:
        if is_missing(cell):  # most columns cannot tell a state such as None or NaN from a gap
            return UNOBSERVED
        if (found := self._states.exact.get(cell)) is None:
            found = self._states.observed(cell)
            if type(cell) is not str or len(self) > _MOST_SPELLINGS:  # equal values of other types may be spelt apart
                return found
        self[cell] = found
        return found

    def positions(self, column: Column) -> tuple[Any, bool]:
        """Those of all the cells, as a list or an array; and whether any may be unknown."""
        cells, codes = column.cells, None
        if self._intervals:
            return _in_intervals(column, self._states, self._intervals), True
        if type(cells) is pd.Categorical and len(cells.categories) <= len(cells):
            codes, values = cells.codes, labels_in(cells.categories)
        elif column.count > _FEW_CELLS:
            codes, values = column.distinct()
        else:
            values = as_list(cells)
        try:
            found: Any = [*map(self.__getitem__, values)]
        except TypeError:  # a masked cell is a gap, and a list an error
            codes, values = column.distinct()
            found = [*map(self.__getitem__, values)]
        has_unknown = UNKNOWN in found
        if codes is not None:
            found = np.array([*found, UNOBSERVED], np.int32).take(codes)
        if self._none is not None and cells.dtype == object:
            found = np.where([cell is None for cell in cells], self._none, found)
        return found, has_unknown


def positions_in(column: pd.Series | Column, states: StateMatcher) -> Integers:
    """Each cell's state, or `UNOBSERVED`, or `UNKNOWN`."""
    column = column if isinstance(column, Column) else Column.of(column)
    return np.asarray(_Reader(states).positions(column)[0], np.int32)


def _check_known(column: Column, found: Any, variables: Variables, variable: int) -> None:
    if UNKNOWN in found:
        row = int(np.argmin(found))
        (cell,) = column.cells[row : row + 1].tolist()
        raise EvidenceError(f"{cell_place(column, row)}: there is {variables.no_state(variable, cell)}")


def encode_column(column: pd.Series, variables: Variables, variable: int) -> Integers:
    _check_known(
        Column.of(column), found := positions_in(column, variables.state_matcher(variable)), variables, variable
    )
    return found


class Encoder:
    """Turns any rows of tables with these columns into an array with a row for each matched variable not `hidden`.

    If `columns` is a table's own index of them, every table must have just those, in that order.
    """

    def __init__(self, variables: Variables, columns: Iterable[Hashable], hidden: Collection[int] = ()) -> None:
        labels = labels_in(columns) if isinstance(columns, pd.Index) else columns
        self._variables, self.columns = variables, match_columns(variables, labels)
        for variable in hidden:
            self.columns.pop(variable, None)
        self._places = {name: at for at, name in enumerate(labels)} if isinstance(columns, pd.Index) else None
        self._readers = [(at, name, _Reader(variables.state_matcher(at))) for at, name in self.columns.items()]

    def _rows(self, table: Columns, first: int = 0, end: int | None = None) -> list[Any] | EvidenceError:
        """An error is returned, so that among threads the first column's is the one raised."""
        rows = []
        try:
            for variable, name, reader in self._readers[first:end]:
                found, may_be_unknown = reader.positions(column := table[name])
                if may_be_unknown:
                    _check_known(column, found, self._variables, variable)
                rows.append(found)
        except EvidenceError as error:
            return error
        return rows

    def __call__(self, table: pd.DataFrame | Columns, kind: Any = np.int32) -> Integers:
        table, width = table if type(table) is Columns else Columns(table, False, self._places), len(self._readers)
        if table.count < _LONG_COLUMN:  # short columns are mostly Python, which threads cannot share
            parts = [self._rows(table)]
        else:
            parts = workers.map_ranges(partial(self._rows, table), 0, width, width * table.count)
        rows: list[Any] = []
        for part in parts:
            if isinstance(part, EvidenceError):
                raise part
            rows += part
        return np.array(rows, kind) if rows else np.empty((0, table.count), kind)


def states_in(known: Variables, table: Any) -> pd.DataFrame:
    """A table as a model reads it: a categorical column for each variable found, and NaN for a gap."""
    encode = Encoder(known, (table := local_table(table)).columns)
    return state_frame(known, list(encode.columns), encode(table), table.index)
