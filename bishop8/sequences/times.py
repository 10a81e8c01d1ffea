"""Which column or index level of a table is its clock."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import EvidenceError
from ..learning.columns.judging import FEW_VALUES
from ..model.clocks import USUAL_SHARE, Timing, timing
from ..model.dates import dates_in, is_named_as_time, may_wrap, times_of_day
from ..model.flat.dynamic import Clock, Pace
from ..model.numerals import is_number
from ..runtime.arrays import Floats, Integers
from ..tabular.cells import is_gap_word, numbers_in

_FEWEST_MOVES = 8  # in one direction, to be no accident
_ONWARD_SHARE = 0.7  # of the moves of a time that starts again; quarters have 3 in 4
_MOST_SKIPPED, _MOST_SKIPPED_FOR_A_ROW = 100_000, 10
_PACES = {
    pd.offsets.BusinessDay: Pace("working days", 1), pd.offsets.Week: Pace("seconds", 7 * 86_400),
    **dict.fromkeys([pd.offsets.MonthBegin, pd.offsets.MonthEnd], Pace("months", 1)),
    **dict.fromkeys([pd.offsets.QuarterBegin, pd.offsets.QuarterEnd], Pace("months", 3)),
    **dict.fromkeys([pd.offsets.YearBegin, pd.offsets.YearEnd], Pace("months", 12)),
}  # fmt: skip


class _Candidate(NamedTuple):
    name: Hashable
    where: str
    readings: list[pd.Series]  # the ways to read it
    is_counter: bool = False  # only its even steps suggest a clock
    pace: Pace | None = None  # that of periods which follow one another

    @property
    def is_dated(self) -> bool:
        return self.readings[0].dtype.kind == "M"


def _numbers(cells: pd.Series) -> Floats | None:
    filled = (cell for cell in cells if not (pd.isna(cell) is True or is_gap_word(cell)))
    if cells.dtype.kind not in "iufm" and not is_number(next(filled, None)):
        return None
    try:
        return None if cells.dtype.kind == "b" else numbers_in(cells)
    except EvidenceError:
        return None


def _moves(numbers: Floats, owner: Integers) -> Floats:
    """The changes within sequences."""
    if np.count_nonzero(is_gap := np.isnan(numbers)):
        numbers, owner = numbers[~is_gap], owner[~is_gap]
    return (numbers[1:] - numbers[:-1])[owner[1:] == owner[:-1]]


def _is_even(moves: Floats) -> bool:
    usual = np.quantile(moves, 0.5, method="lower")
    return bool((np.abs(moves - usual) < 0.001 * abs(usual)).mean() >= USUAL_SHARE)


def _keeps_time(numbers: Floats, owner: Integers, is_named: bool, is_cyclic: bool) -> bool:
    """Whether numbers are times, in or out of order. Without such a name they must count evenly."""
    first = _moves(numbers[:100], owner[:100])  # enough to dismiss a reading
    if (not is_named and first.min(initial=0) < 0 < first.max()) or not (moves := _moves(numbers, owner)).any():
        return False
    if not is_named:
        return len(moves) >= _FEWEST_MOVES and (moves.min() > 0 or moves.max() < 0) and _is_even(moves)
    if moves.min() >= 0 or moves.max() <= 0:
        return True
    if (in_order := _moves(numbers[np.lexsort((numbers, owner))], owner)).min() == 0:
        return not is_cyclic and (_is_even(moves) or _is_even(in_order))
    is_wrap = is_cyclic and (moves < 0).sum() <= owner[-1] + 1 and moves[moves < 0].max() <= -3
    return not is_wrap and _is_even(in_order)


def only_drifts(cells: pd.Series, owner: Integers) -> bool:
    """Whether numbers only rise or only fall within each sequence. A few stages that follow each other do not count."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or (numbers := _numbers(cells)) is None:
        return False
    first = _moves(numbers[: (count := min(owner.searchsorted(owner[0], "right"), 100))], owner[:count])
    if first.min(initial=0) < 0 < first.max():  # the first sequence's start is enough to dismiss a reading
        return False
    numbers, owner = numbers[is_known := ~np.isnan(numbers)], owner[is_known]
    signs = np.sign(np.diff(numbers))[is_same := np.diff(owner) == 0]
    if not signs.all() and len(np.unique(numbers)) <= FEW_VALUES:
        return False
    rising, falling = (owner[1:][is_same][signs == way] for way in (1, -1))
    if len(rising) and len(falling):  # each sequence's first move says nothing then
        repeats = len(rising) + len(falling) - len(np.union1d(rising, falling))
        return repeats >= 2 * _FEWEST_MOVES and not np.isin(rising, falling).any()
    return len(rising) + len(falling) >= _FEWEST_MOVES


def goes_round(cells: pd.Series, owner: Integers) -> bool:
    """Whether a column counts on and starts again, as the hour does."""
    seconds = times_of_day(cells)
    numbers = _numbers(cells) if seconds is None else seconds.to_numpy(float)
    if isinstance(cells.dtype, pd.CategoricalDtype) or numbers is None:
        return False
    if len(moves := (moves := _moves(numbers, owner))[moves != 0]) < _FEWEST_MOVES:
        return False
    is_onward = max(rises := np.count_nonzero(moves > 0), len(moves) - rises) >= _ONWARD_SHARE * len(moves)
    return bool(is_onward) and (is_cyclic_time(cells) or (_is_even(moves) and cells.nunique() > FEW_VALUES))


def is_cyclic_time(cells: pd.Series) -> bool:
    return (is_named_as_time(cells.name) and may_wrap(cells.name)) or times_of_day(cells) is not None


def _free(table: pd.DataFrame, taken: Collection[Hashable]) -> Iterator[tuple[pd.Series, bool]]:
    """The index levels and columns that are not `taken`, and whether each is a level."""
    for at, name in enumerate(table.index.names):
        # read_table's index counts a file's lines, blank ones too.
        if not (isinstance(table.index, pd.RangeIndex) if name is None else name in taken or name == "row"):
            yield pd.Series(table.index.get_level_values(at)), True
    yield from ((table[name], False) for name in table.columns if name not in taken)


def _pace_of_periods(cells: pd.Series, owner: Integers) -> Pace | None:
    periods = pd.PeriodIndex(cells)
    moves = _moves(np.where(periods.isna(), np.nan, periods.asi8), owner)
    return pace_of(periods) if (moves == periods.freq.n).all() else None


def _candidates(
    table: pd.DataFrame, taken: Collection[Hashable], order: Integers | None, owner: Integers, known: Clock | None
) -> Iterator[_Candidate]:
    """The index levels and columns that hold times."""
    rows = slice(None) if order is None else order
    for cells, is_level in _free(table, taken):
        name = cells.name
        where = "The index" if name is None else f"The {'index' if is_level else 'column'} {name!r}"
        if readings := dates_in(cells):
            pace = _pace_of_periods(cells.iloc[rows], owner) if isinstance(cells.dtype, pd.PeriodDtype) else None
            yield _Candidate(name, where, [each.iloc[rows] for each in readings], pace=pace)
        elif (seconds := times_of_day(cells)) is not None:
            if _keeps_time(seconds.to_numpy(float)[rows], owner, True, True):
                yield _Candidate(name, where, [pd.to_timedelta(seconds, "s").iloc[rows]])
        elif (name is not None or cells.dtype.kind == "m") and (numbers := _numbers(cells)) is not None:
            is_named = is_named_as_time(name) or (known is not None and name == known.name)
            if cells.dtype.kind == "m":
                is_named |= is_level or _moves(numbers[rows], owner).min(initial=0) >= 0
            elif not is_named and order is not None and (np.diff(numbers) == 1).all():
                continue  # it numbers the table's rows, which says nothing of one sequence
            is_lone = known is not None and name == known.name and not len(_moves(numbers[rows], owner))
            if is_lone or _keeps_time(numbers[rows], owner, is_named, may_wrap(name)):
                times = cells if cells.dtype.kind == "m" else pd.Series(numbers)
                yield _Candidate(name, where, [times.iloc[rows]], not is_named)


def _chosen(found: list[_Candidate], owner: Integers, known: Clock | None) -> _Candidate | None:
    """The finest clock that the rows follow, and dates before numbers. If they follow none, all must agree."""

    def moves(times: pd.Series) -> Floats:
        since = (times - times.min()).dt.total_seconds() if times.dtype.kind in "mM" else times
        return _moves(since.to_numpy(float), owner)

    if found and not any(len(moves(each.readings[0])) for each in found):  # no sequence has two times to compare
        return next((each for each in found if each.pace or (known is not None and each.name == known.name)), None)
    if len(found) < 2:
        return found[0] if found and moves(found[0].readings[0]).any() else None
    found = [each for each in found if moves(each.readings[0]).any()]  # a date of birth is no clock
    found = [each for each in found if known is not None and each.name == known.name] or found
    found = [each for each in found if not each.is_counter] or found
    followed = [each for each in found if any(moves(times).min() >= 0 for times in each.readings)]
    dated = [each for each in found if each.is_dated]
    if followed and (not dated or any(each.is_dated for each in followed)):
        return max(followed, key=lambda each: (np.count_nonzero(moves(each.readings[0])), each.is_dated))
    for other in [*followed, *dated[1:]]:
        if not np.array_equal(np.sign(moves(dated[0].readings[0])), np.sign(moves(other.readings[0]))):
            raise EvidenceError(
                f"{dated[0].where} and {other.where[0].lower()}{other.where[1:]} put the rows in different orders. "
                "Drop the one that is not the time of each step."
            )
    return next(iter(dated or found), None)


def _refuse_panel(clock: _Candidate, owner: Integers, others: Iterator[pd.Series]) -> None:
    """Rows that share a time are steps, unless one of the `others` tells them apart as the names of sequences do."""
    is_repeat = (np.diff(pd.factorize(times := clock.readings[0])[0]) == 0) & (np.diff(owner) == 0)
    if (is_repeat := is_repeat & times.notna().to_numpy()[1:]).sum() < max(len(owner) / 4, 2):
        return
    moments = np.append(0, np.cumsum(~is_repeat))
    most = np.bincount(moments).max()
    for cells in others if moments[-1] > owner[-1] else ():
        codes, names = pd.factorize(cells.astype(str))
        is_naming = len(names) <= 1.5 * most and pd.Index(moments * len(names) + codes).is_unique
        if is_naming and not (is_named_as_time(cells.name) or is_cyclic_time(cells)):
            raise EvidenceError(
                f"{clock.where} has each time once for each value of {cells.name!r}. If those are different "
                f"sequences, pass by={cells.name!r}. To take the rows as they come, drop the times."
            )


class Times(NamedTuple):
    """The `names` of all that hold times, the clock among them, what it says of the rows, and the ways to read it."""

    names: list[Hashable]
    clock: Clock | None = None
    timing: Timing | None = None
    readings: Sequence[pd.Series] = ()


def read_times(
    table: pd.DataFrame, taken: Collection[Hashable], order: Integers | None, owner: Integers, known: Clock | None,
    may_choose: bool = False,
) -> Times:  # fmt: skip
    """Columns that are `taken` hold no times. `order` groups the rows by `owner`. `known` is the model's clock."""
    found = list(_candidates(table, taken, order, owner, known))
    names, rows = [each.name for each in found], slice(None) if order is None else order
    if (clock := _chosen(found, owner, known)) is None:
        return Times(names)
    _refuse_panel(
        clock, owner, (cells.iloc[rows] for cells, _ in _free(table, {*taken, *names}) if cells.name is not None)
    )
    pace = known.pace if known is not None and (clock.is_dated or clock.name == known.name) else None
    advice, pace = "To take the rows as they come, drop it.", pace or clock.pace
    timed = timing([each.rename(clock.where) for each in clock.readings], owner, advice, pace, may_choose)
    timed = timed._replace(pace=timed.pace or pace)
    if (count := timed.skipped.sum()) > max(_MOST_SKIPPED, _MOST_SKIPPED_FOR_A_ROW * len(owner)):
        raise EvidenceError(
            f"{clock.where} skips {count:,} steps among {len(owner):,} rows. Make each stretch a sequence of its own, "
            f"with by. {advice}"
        )
    return Times(names, Clock(clock.name, timed.pace), timed, clock.readings)


def pace_of(index: pd.Index) -> Pace | None:
    """That of an index of dates or periods which declares a plain frequency."""
    if (step := getattr(index, "freq", None)) is None or step.n < 1:
        return None
    if isinstance(step, pd.offsets.Tick | pd.offsets.Day):
        return Pace("seconds", step.nanos / 1e9)
    unit = _PACES.get(type(step))
    return unit and Pace(unit.unit, unit.size * step.n)


def has_plain_steps(index: pd.Index, known: Clock | None, by: Hashable) -> bool:
    """Whether an index shows by its type alone that it is no clock, or that it skips no step."""
    if isinstance(index, pd.RangeIndex):
        return index.name is None
    pace = pace_of(index) if by is None and isinstance(index, pd.DatetimeIndex) else None
    return pace is not None and (known is None or known.pace in (None, pace))


class Watch(NamedTuple):
    """The time of a stream's latest dated row. A row of a table with dates for an index has its date for a name."""

    pace: Pace | None
    time: Any = None
    step: int = 0
    interval: Any = None  # one that was found to be a single step

    def at(self, evidence: Any, step: int) -> "Watch":
        """The watch after this row, which must be the next step."""
        time = evidence.name if isinstance(evidence, pd.Series) else None
        if not isinstance(time, date | pd.Period) or time is pd.NaT:
            return self
        time = time.start_time if isinstance(time, pd.Period) else pd.Timestamp(time)
        if self.time is None:
            return Watch(self.pace, time, step)
        if time < self.time:
            raise EvidenceError(
                f"The row of {time} comes after that of {self.time}. A stream needs the earliest first."
            )
        interval = time - self.time if step == self.step + 1 else None
        if self.pace is not None and self.pace.unit != "numbers" and (interval is None or interval != self.interval):
            times = pd.Series([self.time, time], name="The rows' time")
            advice = "To take the rows as they come, pass dicts."
            skipped = timing([times], np.zeros(2, np.int64), advice, self.pace).skipped[1] - (step - self.step - 1)
            if skipped > 0:
                raise EvidenceError(
                    f"The row of {time} skips {skipped:,} of the model's steps. Call update() once for each. {advice}"
                )
        return Watch(self.pace, time, step, interval)
