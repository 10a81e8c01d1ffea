"""From a DataFrame's cells to positions of states, forgiving the ways in which files spell them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from ..errors import EvidenceError
from ..model.intervals import Intervals
from ..model.names import GAP_WORDS, UNKNOWN, UNOBSERVED, StateMatcher, is_hashable, is_missing
from ..model.numerals import is_number, read_numbers
from ..model.variables import Variables
from ..runtime import workers
from ..runtime.arrays import Floats, Integers
from .columns import local_table, match_columns
from .frames import cells_at, state_frame
from .numbered import Column, Columns, as_list, distinct_cells, labels_in

# So few cells are sooner read than numbered. So many are worth a thread.
_FEW_CELLS, _LONG_COLUMN = 32, 1 << 15
_PLAIN = frozenset({str, int, bool})  # none of these is missing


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


def _read(value: Hashable, states: StateMatcher) -> int:
    """Most columns cannot tell a state such as None or NaN from a gap."""
    return UNOBSERVED if is_missing(value) else states.observed(value)


def _positions(column: Column, states: StateMatcher) -> tuple[Any, bool]:
    """Each cell's state, or `UNOBSERVED`, or `UNKNOWN`, as a list or an array; and whether any may be unknown."""
    if states.intervals:
        return _in_intervals(column, states, states.intervals), True
    cells, codes, exact = column.cells, None, states.exact
    if type(cells) is pd.Categorical and len(cells.categories) <= len(cells):
        codes, values = cells.codes, labels_in(cells.categories)
    elif len(cells) > _FEW_CELLS or not is_hashable(tuple(values := as_list(cells))):
        codes, values = column.distinct()
    found: Any = [exact[each] if type(each) in _PLAIN and each in exact else _read(each, states) for each in values]
    has_unknown = UNKNOWN in found
    if codes is not None:
        found = np.array([*found, UNOBSERVED], np.int32).take(codes)
    if None in exact and cells.dtype == object:  # only such a column can tell the state None from a gap
        found = np.where([cell is None for cell in cells], exact[None], found)
    return found, has_unknown


def positions_in(column: pd.Series, states: StateMatcher) -> Integers:
    """Each cell's state, or `UNOBSERVED`, or `UNKNOWN`."""
    return np.asarray(_positions(Column.of(column), states)[0], np.int32)


def _encoded(column: Column, variables: Variables, variable: int) -> Any:
    found, may_be_unknown = _positions(column, variables.state_matcher(variable))
    if may_be_unknown and UNKNOWN in found:
        row = int(np.argmin(found))
        (cell,) = column.cells[row : row + 1].tolist()
        raise EvidenceError(f"{cell_place(column, row)}: there is {variables.no_state(variable, cell)}")
    return found


def encode_column(column: pd.Series, variables: Variables, variable: int) -> Integers:
    return np.asarray(_encoded(Column.of(column), variables, variable), np.int32)


class Encoder:
    """Turns any rows of tables with these columns into an array with a row for each matched variable not `hidden`."""

    def __init__(self, variables: Variables, columns: Iterable[Hashable], hidden: Collection[int] = ()) -> None:
        self._variables, self.columns = variables, match_columns(variables, columns)
        for variable in hidden:
            self.columns.pop(variable, None)

    def __call__(self, table: pd.DataFrame) -> Integers:
        return encoded(Columns(table, False), self._variables, self.columns)


def encoded(table: Columns, known: Variables, columns: Mapping[int, Hashable], kind: Any = np.int32) -> Integers:
    """A row of positions for each of {variable: column}."""
    count, work = len(table.index), list(columns.items())
    codes = np.empty((len(work), count), kind)

    def fill(first: int, end: int) -> EvidenceError | None:
        try:
            for at in range(first, end):
                variable, name = work[at]
                codes[at] = _encoded(table[name], known, variable)
        except EvidenceError as error:
            return error
        return None

    # Short columns are mostly Python, which threads cannot share. The first column's error is the one raised.
    for error in workers.map_ranges(fill, 0, len(work), codes.size if count >= _LONG_COLUMN else 0):
        if error:
            raise error
    return codes


def states_in(known: Variables, table: Any) -> pd.DataFrame:
    """A table as a model reads it: a categorical column for each variable found, and NaN for a gap."""
    encode = Encoder(known, (table := local_table(table)).columns)
    return state_frame(known, list(encode.columns), encode(table), table.index)
