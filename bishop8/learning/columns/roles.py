"""What each column of a raw table is: states, a measurement, or something to set aside. Every learner asks here."""

import re
from collections.abc import Callable, Hashable
from datetime import date, time, timedelta
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...errors import EvidenceError
from ...model.dates import names_a_day
from ...results.summary import SET_ASIDE as SET_ASIDE
from ...runtime.arrays import Floats
from ...runtime.wording import listing
from ...tabular.cells import in_seconds, is_gap_word, numbers_in, numbers_of
from ...tabular.numbered import Column, Columns
from .judging import FEW_VALUES, MOST_STATES, is_gap, mostly

STATES, INTERVALS, NUMBER = "states", "intervals", "number"
_FEWEST_GRADES = 5
# With every number hidden, a query visits each configuration of all their discrete parents.
MOST_CONFIGURATIONS = 1024
TIMES = "dates or times"

# A name's words, such as those of CustomerId and row_no.
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]+")
_ID_NAME = re.compile(r"(?!.*\b(per|by|of|on|for|to|with|without)\b)(.* )?(id|uuid|guid)")
_COUNTER_NAME = re.compile(r"(.* )?(no|nr|key)|((row|case|record|serial) )?(number|index)|row|idx|unnamed 0")
_POSTCODE_NAME = re.compile(r"(.* )?(zip( ?code)?|post(al)? ?code)")
_PHONE_NAME = re.compile(r"(.* )?(tele)?phone( number| no)?")
_DRESSED_NUMBER = re.compile(r"[-+<>]?[$€£¥]? ?-?\d[\d,. ]*+([%€$]|[^\W\d]{1,3})?")
_NUMERAL = re.compile(r"[-+<>\d,. ]")
_PADDED = re.compile(r"0\d+")


class Role(NamedTuple):
    """A column's treatment and, if it is set aside, the reason. A measurement has its `numbers`, NaN for a gap."""

    treatment: str
    reason: str = ""
    numbers: Floats | None = None


def _is_time(cell: object) -> bool:
    return isinstance(cell, date | time | timedelta | pd.Period | np.datetime64 | np.timedelta64) or (
        isinstance(cell, str) and names_a_day(cell.strip())
    )


def counts_rows(column: Column, numbers: Floats) -> bool:
    """Whether numbers count the rows from 0 or 1: as the rows come, or as their labels do after any shuffle."""
    if len(numbers) < 2 or not (numbers % 1 == 0).all() or numbers.min() > len(numbers):
        return False
    if numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
        return True
    return column.index.dtype.kind in "iu" and any((numbers - column.index.to_numpy() == k).all() for k in (0, 1))


def _identifies(column: Column, numbers: Floats, values: list[Any], distinct: Floats, cells: float) -> bool:
    """Whether whole numbers are plainly labels. To cut a label costs little, and to drop a measurement much."""
    name = " ".join(_NAME_WORD.findall(str(column.name))).casefold()
    # A short table of counts lists each value once, so there the weights tell whether values repeat.
    rows = np.isfinite(numbers).sum()
    is_unique = len(distinct) >= 0.99 * (rows if rows > MOST_STATES else cells)
    return bool(
        _ID_NAME.fullmatch(name)
        or (is_unique and counts_rows(column, numbers))
        or (is_unique and np.ptp(distinct) < 2 * rows and _COUNTER_NAME.fullmatch(name))
        or (distinct[0] >= 500 and _POSTCODE_NAME.fullmatch(name))
        or (distinct[0] >= 1e6 and _PHONE_NAME.fullmatch(name))
        or (distinct[-1] >= 100 and any(isinstance(cell, str) and _PADDED.fullmatch(cell) for cell in values))
    )


def _has_one_unit(texts: list[str]) -> bool:
    """Whether numbers are all written with the same sign or unit, or with commas."""
    units = {_NUMERAL.sub("", text) for text in texts} - {""}
    return len(units) == 1 if units else any("," in text for text in texts)


def role_of(
    column: Column, weights: Floats | None, is_gap: Callable[[object], bool], is_binned: bool = False,
    may_identify: bool = True,
) -> Role:  # fmt: skip
    """`is_binned` says that the column is a measurement, whatever it looks like.

    Without `may_identify`, as in an estimator, no column of numbers is set aside.
    """
    name, is_numeric = column.name, column.cells.dtype.kind in "iuf"
    is_declared = isinstance(column.cells, pd.Categorical) and not is_binned
    if is_declared and len(column.cells.categories) <= MOST_STATES and column.cells.codes.max(initial=-1) >= 0:
        return Role(STATES)
    try:
        codes, values = column.distinct()
    except EvidenceError:
        return _aside(name, "lists or other collections", is_binned)
    is_value, present = np.arange(len(values) + 1) < len(values), values
    if not (is_numeric or is_declared) and any(map(is_gap_word, values)):
        is_value[:-1] = [not is_gap(cell) for cell in values]
        present = list(compress(values, is_value))
    is_filled = is_value.take(codes)
    cells = float(np.count_nonzero(is_filled) if weights is None else np.maximum(weights, 1) @ is_filled)
    if not present:
        return _aside(name, "empty", is_binned)
    if not is_numeric:  # a word typed in several ways is one value
        present = list({cell.strip().casefold() if isinstance(cell, str) else cell: cell for cell in present}.values())
    hardly_repeats = len(present) >= 0.9 * cells
    if is_declared and not (hardly_repeats and len(present) > MOST_STATES):
        return Role(STATES)
    some = present[:: len(present) // 1000 + 1]
    if not is_numeric and mostly(_is_time, some):
        return _aside(name, TIMES, is_binned)
    numbers = np.array(values, float) if is_numeric else numbers_of(values, lambda _: f"Column {name!r}")
    if len(present) <= FEW_VALUES / 2 and not (hardly_repeats or is_binned):
        return Role(STATES)
    distinct = np.unique(numbers[np.isfinite(numbers)])
    strays = [values[at] for at in np.flatnonzero(is_value[:-1] & ~np.isfinite(numbers))]
    has_fractions = bool((distinct % 1).any())
    is_spread = hardly_repeats and len(distinct) > 2 and distinct[-1] > distinct[0] + 2 * len(distinct)  # unlike codes
    signs = (has_fractions or is_spread) + int(hardly_repeats) + int(len(distinct) > FEW_VALUES / 2)
    is_measured = len(distinct) > FEW_VALUES or (signs >= 2 and len(distinct) > 2)
    if is_binned or (is_measured and len(strays) <= max(0.1 * len(present), 1)):
        numbers = np.append(numbers, np.nan)[codes]
        if may_identify and not (is_binned or has_fractions) and _identifies(column, numbers, present, distinct, cells):
            return Role(SET_ASIDE, "an identifier")
        if strays:
            raise EvidenceError(
                f"The column {name!r} holds {listing(strays, 4)} where numbers belong. Mend those cells, mark them as "
                "gaps (--missing), leave the column out, or make it a categorical (--discrete)."
            )
        return Role(INTERVALS, numbers=numbers)
    is_scattered = len(present) > FEW_VALUES / 2 and hardly_repeats
    is_scattered |= len(present) > FEW_VALUES and len(present) > cells / 2
    if not is_scattered and len(present) <= MOST_STATES:
        return Role(STATES)
    texts = [str(cell).strip() for cell in present]
    if strays and sum(bool(_DRESSED_NUMBER.fullmatch(text)) for text in texts) >= 0.9 * len(texts):
        if not may_identify and _has_one_unit(texts):
            raise EvidenceError(
                f"The column {name!r} holds text such as {str(strays[0])[:30]!r}. Write plain numbers, or leave it out."
            )
        return Role(SET_ASIDE, f"text such as {str(strays[0])[:30]!r}; write plain numbers to have it cut")
    if sum(len(text.split()) for text in texts) > 3 * len(texts):
        return Role(SET_ASIDE, "free text")
    return Role(SET_ASIDE, "an identifier or a name" if is_scattered else f"over {MOST_STATES} different values")


def is_graded(column: Column) -> bool:
    """Whether numbers too few to cut, such as counts or ratings, are still enough to be modelled as a number."""
    return column.cells.dtype.kind in "iuf" and len(column.distinct()[1]) >= _FEWEST_GRADES


def _aside(name: Hashable, reason: str, is_binned: bool) -> Role:
    if is_binned:
        raise EvidenceError(f"The column {name!r} cannot be cut into intervals: it is {reason}.")
    return Role(SET_ASIDE, reason)


def gaussian_role(table: Columns, name: Hashable, weights: Floats | None) -> Role:
    """A column's role where measurements are not cut. Times can then be measurements too, in seconds."""
    role = role_of(column := table[name], weights, partial(is_gap, table=table.table), may_identify=False)
    if role.reason == TIMES and all(isinstance(in_seconds(cell), float) for cell in column.distinct()[1]):
        return Role(INTERVALS, numbers=numbers_in(column.series()))
    if role.numbers is not None and (weights is None or weights.max() == 1) and counts_rows(column, role.numbers):
        raise EvidenceError(
            f"The column {name!r} looks like an identifier: it counts the rows. Drop it. If it is a measurement, "
            "say so, with gaussian= in NaiveBayes or score='bge' in a search."
        )
    return role
