"""The rows of a table as evidence: each one's posteriors and probability, from a single pass."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ....errors import ModelError
from ....model.names import UNOBSERVED
from ....model.table_algebra import TIED
from ....model.variables import Variables, starts_of
from ....results.quantiles import Reader, reader_of
from ....runtime import memory, progress
from ....runtime.arrays import Flags, Floats, Integers, filled
from ....runtime.wording import listing
from ....tabular.cells import Encoder
from ....tabular.frames import frame_of, own_index, series_of, state_frame
from ....tabular.numbered import as_list
from ....tabular.repeats import repeated_rows
from .batch import MANY_ROWS, Batch, Pattern, patterns_of

# Cells encoded at a time, which bounds the memory used besides the table and the answer.
_CELLS_AT_ONCE = 1 << 22

NO_STATES = (
    "predict_proba is for variables with states, and the targets are all numbers. Use predict for their "
    "means, predict_quantiles for their spread, or log_likelihood for each row's density."
)

# Up to so many rows are asked one by one, like cases, unless they have gaps. Each pattern of gaps needs a program.
_FEW_ROWS = 16


class Source(Protocol):
    """The programs of one model."""

    @property
    def log_normaliser(self) -> float: ...
    def batch(self, pattern: Pattern, targets: tuple[int, ...], rows: int) -> Batch: ...
    def one_row(self, states: Integers, wanted: Flags) -> tuple[float, Floats | None] | None: ...


def key_of(columns: pd.Index) -> Hashable:
    names = as_list(columns.values)
    return *names, *map(type, names)  # 1 and True may name different variables


class Scoring:
    """What serves every table with the same columns. Those of the variables in `hidden` are not evidence."""

    def __init__(
        self, known: Variables, columns: Iterable[Hashable], targets: list[int], hidden: Collection[int]
    ) -> None:
        self.known, self.targets, self.encode = known, targets, Encoder(known, columns, hidden)
        self.observed, self.starts = (
            np.array(list(self.encode.columns), np.int64),
            starts_of(known.cardinalities[targets]),
        )
        self.wanted = np.zeros(len(known), bool)
        self.wanted[targets] = True
        # Where the targets' states lie among those of all the variables.
        self.places = np.arange(self.starts[-1]) + (known.state_start[targets] - self.starts[:-1]).repeat(
            np.diff(self.starts)
        )

    @cached_property
    def labels(self) -> pd.MultiIndex:
        return state_columns(self.known, self.targets)


class Scores:
    """What one pass over a table found."""

    def __init__(self, source: Source, scoring: Scoring, table: pd.DataFrame) -> None:
        self._source, self._scoring, self._index = source, scoring, table.index
        self._known, self._targets, self._starts = scoring.known, scoring.targets, scoring.starts
        count, width = len(table), len(scoring.places)
        memory.require(8.0 * count * width, "The probabilities")
        self.log_z, self._probabilities = np.empty(count), np.empty((width, count))
        step = max(_CELLS_AT_ONCE // max(len(scoring.observed), 1), 1)
        for start in range(0, count, step):
            progress.report("Scoring", start / count)
            codes = scoring.encode(table if count <= step else table.iloc[start : start + step])
            if count > min(_FEW_ROWS, step) or not self._fill_by_row(codes):
                self._fill_together(codes, start)
        self.impossible_rows = []
        if np.count_nonzero(is_impossible := self.log_z == -np.inf):
            self._probabilities[:, is_impossible] = np.nan
            self.impossible_rows = table.index[is_impossible].tolist()

    def _fill_by_row(self, codes: Integers) -> bool:
        scoring, states = self._scoring, filled(len(self._known), UNOBSERVED)
        if len(self.log_z) > 1 and codes.min(initial=0) < 0:
            return False
        for row in range(len(self.log_z)):
            states[scoring.observed] = codes[:, row]
            if (found := self._source.one_row(states, scoring.wanted)) is None:
                return False
            self.log_z[row], posteriors = found
            if posteriors is not None:
                self._probabilities[:, row] = posteriors[scoring.places]
        return True

    def _fill_together(self, codes: Integers, start: int) -> None:
        lengths, columns, end = self._known.cardinalities, self._scoring.observed, start + codes.shape[1]
        if repeats := repeated_rows(codes, lengths[columns]):
            codes = codes[:, repeats.firsts]
        for pattern, rows in patterns_of(columns.tolist(), codes, lengths):
            own = codes[:, rows]
            batch = self._source.batch(pattern, tuple(self._targets), min(1 << own.shape[1].bit_length(), MANY_ROWS))
            self._fill(batch, own, start, None if isinstance(rows, slice) else rows)
        if repeats:  # the distinct rows' answers are in the first places
            for answers in self.log_z, *self._probabilities:
                answers[start:end] = answers[start:].take(repeats.groups)

    def _fill(self, batch: Batch, codes: Integers, start: int, rows: Integers | None) -> None:
        log_z, posteriors = self.log_z[start:], self._by_target(self._probabilities[:, start:])

        def fill(blocks: Iterator[slice]) -> None:
            for block in blocks:
                result, place = batch.run(codes[:, block]), block if rows is None else rows[block]
                log_z[place] = result.log_z
                for target, posterior in zip(self._targets, posteriors, strict=True):
                    posterior[:, place] = result.marginal(target)

        batch.each_block(fill, codes.shape[1])

    def _by_target(self, probabilities: Floats) -> list[Floats]:
        return [probabilities[start:end] for start, end in pairwise(self._starts.tolist())]

    def log_likelihood(self) -> pd.Series:
        return series_of(self.log_z - self._source.log_normaliser, self._index.view(), "log_likelihood")

    def probabilities(self) -> pd.DataFrame:
        return frame_of([self._probabilities], own_index(self._scoring.labels), self._index)

    def states(self) -> pd.DataFrame:
        parts = self._by_target(self._probabilities)
        codes = [(part >= np.maximum.reduce(part) * TIED).argmax(axis=0) for part in parts]
        for own in codes if self.impossible_rows else ():
            own[self.log_z == -np.inf] = -1
        return state_frame(self._known, self._targets, codes, self._index)

    def quantiles(self, levels: Floats, are_named: bool) -> pd.DataFrame:
        return quantiles_of_states(self._known, self._targets, self._probabilities, levels, are_named, self._index)


def state_quantiles(
    known: Variables, targets: list[int], are_named: bool, has_numbers: bool = False
) -> dict[int, Reader]:
    """The targets that have quantiles. Those that `are_named` must all have them."""
    readers = {target: reader for target in targets if (reader := reader_of(known, target))}
    if (are_named and len(readers) < len(targets)) or not (readers or has_numbers):
        lacking = listing(known.named(target for target in targets if target not in readers))
        raise ModelError(
            f"Quantiles are for numbers, and for states that are numbers or intervals. Those of {lacking} are neither. "
            "Use predict_proba."
        )
    return readers


def quantiles_of_states(
    known: Variables, targets: list[int], chances: Floats, levels: Floats, are_named: bool, index: pd.Index
) -> pd.DataFrame:
    """From the targets' posteriors, as [state, row]."""
    own = dict(zip(targets, np.split(chances, starts_of(known.cardinalities[targets])[1:]), strict=False))
    readers = state_quantiles(known, targets, are_named)
    return quantile_frame({known.names[at]: read(own[at], levels) for at, read in readers.items()}, levels, index)


def quantile_frame(found: dict[Hashable, Floats], levels: Floats, index: pd.Index) -> pd.DataFrame:
    """The columns (variable, quantile), from each variable's [level, row]."""
    columns = pd.MultiIndex(
        [pd.Index(list(found), dtype=object, tupleize_cols=False), pd.Index(levels)],
        np.indices((len(found), len(levels))).reshape(2, -1), names=["variable", "quantile"],
    )  # fmt: skip
    return pd.DataFrame(np.concatenate(list(found.values())).T, index, columns, copy=False)


class _TwinStates(pd.MultiIndex):
    """Columns in which different states compare equal, as 0 and False do. pandas cannot look a pair up in those."""

    def get_loc(self, key: Any) -> Any:
        return list(self).index(key) if isinstance(key, tuple) and key in list(self) else super().get_loc(key)


def state_columns(known: Variables, variables: list[int]) -> pd.MultiIndex:
    """A column (target, state) for each state of each variable."""
    places: dict[tuple[Any, str], int] = {}
    codes = [places.setdefault((state, repr(state)), len(places)) for v in variables for state in known.states[v]]
    levels = [known.named(variables), [state for state, _ in places]]
    kind = pd.MultiIndex if len(set(levels[1])) == len(places) else _TwinStates
    return kind(
        [pd.Index(level, dtype=object, tupleize_cols=False) for level in levels],
        [np.arange(len(variables)).repeat(known.cardinalities[variables]), codes],
        names=["target", "state"], verify_integrity=False,
    )  # fmt: skip
