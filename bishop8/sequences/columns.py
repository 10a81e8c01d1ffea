"""What each column of a table is to a model that is learnt from it: a clock, the known states, or a reading."""

from collections.abc import Collection, Hashable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import EvidenceError
from ..learning.columns.data import Data
from ..learning.columns.judging import FEW_VALUES, is_gap
from ..learning.columns.roles import INTERVALS, SET_ASIDE, TIMES, role_of
from ..model.dates import is_named_as_time
from ..model.flat.dynamic import Clock
from ..model.names import UNKNOWN, StateMatcher
from ..model.variables import States, Variables, as_names
from ..runtime.arrays import Integers
from ..runtime.wording import listing
from ..tabular.cells import numbers_in, positions_in
from ..tabular.numbered import Column, distinct_cells
from .rows import column_named, in_sequences
from .times import goes_round, is_cyclic_time, only_drifts, read_times

HIDDEN = "state"
_MOST_LISTED = 30


class Columns(NamedTuple):
    real: list[Hashable]
    symbols: list[Hashable]
    labels: Hashable  # the column of known states, or None
    by: Hashable
    clock: Clock | None


def _labels(rows: pd.DataFrame, names: list[Hashable], states: States) -> Hashable:
    """The column "state", if it holds the states. Any other that might hold them is an error."""
    matcher = StateMatcher(states)
    for name in (name for name in names if str(name).strip().casefold() == HIDDEN):
        codes = positions_in(rows[name], matcher)
        others = distinct_cells(rows[name][codes == UNKNOWN])[1]
        if not others:
            return name
        is_counted = list(states) == list(range(len(states)))
        if len(others) + len(np.unique(codes[codes >= 0])) <= len(states) or (not is_counted and codes.max() >= 0):
            raise EvidenceError(
                f"The column {name!r} holds {listing(others)}, but the states are {listing(states)}. If it gives the "
                "known states, list its labels as the states. If it is a reading, rename it."
            )
    for name in names if all(isinstance(state, str) for state in states) else ():
        if rows[name].dtype.kind not in "iufmM":
            codes = positions_in(rows[name], matcher)
            if codes.max() >= 0 and UNKNOWN not in codes:
                raise EvidenceError(
                    f"The column {name!r} holds the names of the states. If it gives the known states, rename it "
                    f"{HIDDEN!r}. If it is a reading, give the states other names."
                )
    return None


def hidden_name(columns: Iterable[Hashable]) -> str:
    """One that no column has."""
    name, taken = HIDDEN, {str(column).strip().casefold() for column in columns}
    while name in taken:
        name = f"hidden {name}"
    return name


def states_in(table: Any, columns: list[Hashable]) -> Variables:
    """Those columns as discrete variables."""
    if not columns:
        return Variables([], [])
    return Data(table if columns == list(table.columns) else table[columns], only_states=True).variables


def _is_plainly_measured(column: pd.Series) -> bool:
    """Whether its first cells already have many values, with fractions, that rise and fall."""
    if column.dtype != np.float64:
        return False
    first = (first := column.to_numpy()[: 10 * FEW_VALUES])[np.isfinite(first)]
    rises = int(np.count_nonzero(first[1:] > first[:-1]))
    return len(set(first.tolist())) > 4 * FEW_VALUES and 0.35 < rises / len(first) < 0.65 and bool((first % 1).any())


def is_measurement(rows: pd.DataFrame, name: Hashable) -> bool:
    return _treatment(rows, name) == INTERVALS


def _treatment(rows: pd.DataFrame, name: Hashable) -> str:
    if (column := rows[name]).dtype.kind == "m" or _is_plainly_measured(column):
        return INTERVALS
    try:
        role = role_of(Column.of(column), np.ones(len(rows)), partial(is_gap, table=rows))
    except EvidenceError:
        numbers_in(column)  # which names the row, and no option that only learn has
        raise
    if role.treatment == SET_ASIDE and role.reason != TIMES:
        raise EvidenceError(
            f"The column {name!r} is no reading ({role.reason}). Drop it, or pass it as by if it names the sequences. "
            "To learn from it, list it in real, or make it a categorical."
        )
    return role.treatment


class _Timed(NamedTuple):
    """The columns that neither name the sequences nor hold times, and the rows' order and sequence in time."""

    names: list[Hashable]
    named: set[Hashable]  # as real
    in_time: Any
    owner: Integers
    columns: Columns


def _timed(rows: pd.DataFrame, by: Hashable, real: Any, counts: Collection[Hashable], states: States | None) -> _Timed:
    if len(rows) == 0:
        raise EvidenceError("The table has no rows to learn from.")
    sequences, order, owner = in_sequences(rows, by)
    by = None if by is None else sequences.name
    names = [name for name in rows.columns if name != by and name not in counts]
    named = {column_named(rows, each) for each in as_names(() if real is None else real, names)}
    if twice := [name for name in counts if name in named or name == by]:
        raise EvidenceError(f"The column {twice[0]!r} is among the counts, so it cannot be in real or be by.")
    labels = None if states is None else _labels(rows, [name for name in names if name not in named], states)
    times, clock, timed, _ = read_times(rows, {by, labels, *named, *counts}, order, owner, None, may_choose=True)
    in_time: Any = slice(None) if order is None else order
    if timed is not None and timed.order is not None:
        in_time = timed.order if order is None else order[timed.order]
    names = [name for name in names if name != labels and name not in times]
    return _Timed(names, named, in_time, owner, Columns([], [], labels, by, clock))


def _nothing_to_learn(rows: pd.DataFrame, clock: Clock | None) -> EvidenceError:
    is_doubt = clock is not None and clock.name in rows.columns and rows[clock.name].dtype.kind in "iuf"
    advice = (
        f" {clock.name!r} was taken for the time. If it is a reading, list it in real." if clock and is_doubt else ""
    )
    return EvidenceError(f"The table has no columns, other than names and times, to learn from.{advice}")


def measured(rows: pd.DataFrame, by: Hashable, real: Any) -> Columns:
    """For a model of numbers alone. They are those in `real`, or else all the columns that hold no times."""
    names, named, in_time, owner, columns = _timed(rows, by, real, (), None)
    if real is None:
        named = {
            name for name in names if not (is_cyclic_time(rows[name]) and goes_round(rows[name].iloc[in_time], owner))
        }
    if not named:
        raise _nothing_to_learn(rows, columns.clock)
    for name in (name for name in names if real is None and name in named and rows[name].dtype.kind not in "iufm"):
        if not is_measurement(rows, name):
            raise EvidenceError(
                f"The column {name!r} is no measurement. Drop it, or pass it as by if it names the sequences. To learn "
                "from it as a number, list the readings in real."
            )
    return columns._replace(real=[name for name in names if name in named])


def _in_doubt(doubts: dict[Hashable, bool], gaussian: list[Hashable]) -> EvidenceError:
    """For columns that may be times or readings, with whether each only drifts. `gaussian` has them too."""
    (name, is_drift), *others = doubts.items()
    how = "only rises or only falls within each sequence" if is_drift else "counts on and starts again"
    mend = "name it 'time' or drop it" if is_drift else "drop it"
    also = f" The same goes for {listing(other for other, _ in others)}." if others else ""
    real = f"real={gaussian}" if len(gaussian) <= _MOST_LISTED else f"real=[{listing(gaussian)}]"
    return EvidenceError(
        f"The column {name!r} {how}. What is it? If it is the time, {mend}.{also} If it is a reading, list it in real, "
        f"with every other column that is to be Gaussian: {real}."
    )


def judged(
    rows: pd.DataFrame, states: States | None, by: Hashable, real: Any, counts: Collection[Hashable] = ()
) -> Columns:
    """`real` lists the Gaussian columns. If it is None, they are those that `learn` takes for measurements."""
    names, named, in_time, owner, columns = _timed(rows, by, real, counts, states)
    treatments, doubts = {}, {}
    for name in names:
        if name in named:
            treatments[name] = INTERVALS
            continue
        cells = rows[name] if isinstance(in_time, slice) else rows[name].iloc[in_time]
        is_reading = _is_plainly_measured(cells) and not is_named_as_time(name)
        is_round = not is_reading and goes_round(cells, owner)
        if is_round and is_cyclic_time(cells):
            treatments[name] = SET_ASIDE
        elif (is_drift := not is_reading and only_drifts(cells, owner)) or is_round:
            doubts[name], treatments[name] = is_drift, INTERVALS
        else:
            treatments[name] = _treatment(rows, name) if real is None else ""
    gaussian = [name for name in names if treatments[name] == INTERVALS]
    if doubts:
        raise _in_doubt(doubts, gaussian)
    symbols = [name for name in names if treatments[name] not in (INTERVALS, SET_ASIDE)]
    if not (gaussian or symbols or counts):
        raise _nothing_to_learn(rows, columns.clock)
    return columns._replace(real=gaussian, symbols=symbols)
