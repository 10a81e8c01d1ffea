"""Which states a column has, judged by its distinct values and how often each occurs."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import compress, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...errors import EvidenceError
from ...model.intervals import interval_of
from ...model.names import code_among, trimmed, without_point_zero
from ...model.numerals import is_number, read_numbers
from ...model.variables import States
from ...runtime.arrays import Floats
from ...runtime.wording import listing
from ...tabular.cells import is_gap_word
from ...tabular.numbered import Column, labels_in
from ...tabular.spellings import respellings

MOST_STATES = 100
FEW_VALUES = 12
_MADE_BY_DASK = {"boolean": re.compile("True|False"), "Int64": re.compile(r"0|-?[1-9]\d*")}


class NotStatesError(EvidenceError):
    """A column has too many different values for them to be states."""


def as_state(value: Any) -> Hashable:
    """Gaps turn a column of whole numbers into floats, and files pad their cells; neither makes a new state."""
    if isinstance(value, str):
        return without_point_zero(trimmed(value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Survey(NamedTuple):
    """One partition of a column."""

    values: list[Any]  # the first few distinct ones, or the categories
    cells: float
    is_declared: bool
    counts: Sequence[float] = ()  # of each value that is not a category


def is_gap(cell: object, table: pd.DataFrame) -> bool:
    """read_table has marked the gaps already, so a word that it left was meant to stay."""
    return is_gap_word(cell) and not ("gap_words" in table.attrs and str(cell).strip())


def mostly(test: Callable[[Any], bool], values: Sequence[Any]) -> bool:
    """Whether four in five pass."""
    left = len(values)
    for value in values:
        left -= not test(value)
        if left < 0.8 * len(values):
            return False
    return True


def survey_of(column: Column, weights: Floats | None, table: pd.DataFrame, most: int | None) -> Survey:
    if isinstance(column.cells, pd.Categorical):
        return Survey(labels_in(column.cells.categories), len(column.cells), True)
    codes, values = column.distinct()
    counts = cells = np.bincount(places := codes + 1, weights)[1:][:most].tolist()
    if weights is not None:
        cells = np.bincount(places, np.maximum(weights, 1))[1:][:most].tolist()
    if any(map(is_gap_word, values := values[:most])):
        if (code := code_among(values)) and is_gap(code, table):
            raise EvidenceError(
                f"In the column {column.name!r}, {code!r} could be a gap or a code like the others. For a code, "
                "make the column a categorical. For a gap, replace it with None."
            )
        is_kept = [not is_gap(cell, table) for cell in values]
        values, counts, cells = (list(compress(each, is_kept)) for each in (values, counts, cells))
    return Survey(values, sum(cells), False, counts)


def _in_order(numbers: Mapping[Hashable, float | None]) -> States:
    """States by the numbers that they stand for, or as text unless they all stand for one."""
    if all(map(interval_of, numbers)):
        return tuple(sorted(numbers, key=lambda state: (interval_of(state) or ())[:2]))
    return tuple(sorted(numbers, key=str if None in numbers.values() else lambda state: (numbers[state], str(state))))


def states_of(
    name: Hashable, surveys: Sequence[Survey], advice: str | None, is_spread: bool = False, keep_case: bool = False
) -> tuple[States, dict[str, str]]:
    """And the spellings that are read as others. Without `advice` to give, any number of values are states."""
    state_of, counts, is_declared = dict[Any, Hashable](), dict[Hashable, float](), True
    for survey in surveys:
        is_declared &= survey.is_declared
        for value, count in zip_longest(survey.values, survey.counts):
            state = state_of.setdefault(value, as_state(value))
            if count is not None:
                counts[state] = counts.get(state, 0) + count
    respelt = {} if keep_case or is_declared else respellings(name, counts)
    values = [value for value, state in state_of.items() if state not in respelt]
    if not values:
        raise EvidenceError(
            f"The column {name!r} is empty, so its states are unknown. Drop it, or make it a categorical."
        )
    # Dask's partitions may each know only their own categories, and then declare no order.
    if is_declared and all(survey.values == values for survey in surveys):
        return tuple(values), respelt
    is_numeric = mostly(is_number, values)
    numbers = read_numbers(values, lambda _: f"Column {name!r}") if is_numeric else [None] * len(values)
    states = dict(zip(values if is_declared else map(state_of.__getitem__, values), numbers, strict=True))
    if is_declared or advice is None:
        return _in_order(states), respelt
    for kind, pattern in _MADE_BY_DASK.items() if is_spread else ():
        if all(isinstance(state, str) and pattern.fullmatch(state) for state in states):
            raise EvidenceError(
                f"The column {name!r} holds the text {listing(states)}, which is also what Dask makes of such values "
                f"in an object column. Give it the type {kind!r}, or make it a categorical to keep the text."
            )
    if len(states) > FEW_VALUES / 2:
        _check_count(name, states, sum(survey.cells for survey in surveys), advice)
    return _in_order(states), respelt


def _check_count(name: Hashable, numbers: Mapping[Any, float | None], cells: float, advice: str) -> None:
    """For more than a handful of states, each with the number that it stands for."""
    count, is_fractional = len(numbers), any(number and number % 1 for number in numbers.values())
    if count > MOST_STATES or is_fractional + (count >= 0.9 * cells) + (count > FEW_VALUES) >= 2:
        kind = "looks continuous" if is_fractional else "looks like an identifier or a measurement"
        raise NotStatesError(
            f"The column {name!r} {kind}: it has {count:,} or more different values in {cells:,.0f} cells. {advice}"
        )
