"""The rows of a table of states and numbers as evidence: each one's posteriors and density, from a single pass."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from ...errors import ModelError
from ...model.variables import Variables, starts_of
from ...results.quantiles import mixture_quantiles
from ...runtime import memory, progress
from ...runtime.arrays import Floats, Integers
from ...tabular.cells import Encoder, numbers_at
from ...tabular.columns import match_columns
from ...tabular.frames import frame_of, name_index, own_index, series_of, state_column
from ..exact.rows.scoring import NO_STATES, quantile_frame, state_columns, state_quantiles
from ..snapshots import filled_model
from .blocks import Blocks, Gaps
from .kernels import Cases
from .program import BlockTooLargeError
from .queries import Asked, MixedQueries
from .rows import Answers, RowProgram, groups_of, pattern_of

_CELLS_AT_ONCE = 1 << 22

Mixtures = tuple[Floats, Floats, Floats]  # weights, means and deviations, as [component, row]


class CaseEncoder:
    """Turns tables with these columns into cases. The columns of what is `hidden` are not read."""

    def __init__(self, queries: MixedQueries, columns: Sequence[Hashable], hidden: Asked) -> None:
        self._known, self._equations = queries.model.variables, queries.equations
        names, count = [*self._known.names, *self._equations.labels], len(self._known)
        reals = queries.model.reals
        for column in columns:  # a vector's components may have labels of their own
            if isinstance(column, tuple) and len(parts := reals.components_named(column)) == 1:
                names[count + self._equations.places[parts[0][0]].start + parts[0][1]] = column
        spelt = match_columns(Variables(names, [()] * len(names), documentation=self._known.documentation), columns)
        self._states = Encoder(self._known, [column for at, column in spelt.items() if at < count], hidden.states)
        self._held = self._equations.values(None)
        skipped = {*hidden.numbers, *np.flatnonzero(~np.isnan(self._held)).tolist()}
        self._numbers = {
            at - count: column for at, column in spelt.items() if at >= count and at - count not in skipped
        }

    def __call__(self, table: pd.DataFrame) -> Cases:
        codes, values = np.full((len(self._known), len(table)), -1, np.int32), self._held[:, None].repeat(len(table), 1)
        codes[list(self._states.columns)] = self._states(table)
        for at, column in self._numbers.items():
            values[at] = numbers_at(table, column)
        return Cases(codes, values)


class MixedScores:
    """What a pass over a table finds. It is made when an answer is asked for, and finds only what that needs."""

    def __init__(
        self, queries: MixedQueries, table: pd.DataFrame, targets: Asked, encode: Callable[[pd.DataFrame], Cases]
    ) -> None:
        self._queries, self._table, self._targets, self._encode = queries, table, targets, encode
        self._known = filled_model(queries.model).variables
        self.impossible_rows: list[Hashable] = []

    def _program(self, cases: Cases, gaps: Gaps, states: list[int], numbers: list[int]) -> RowProgram:
        queries, pattern, rows = self._queries, pattern_of(cases.codes), 1 << cases.values.shape[1].bit_length()
        key = gaps.key(), pattern, tuple(states), tuple(numbers), min(rows, 1 << 12)
        if (program := queries.programs.get(key)) is None:
            found = Blocks(queries.equations, gaps)
            program = RowProgram(
                found, found.describing(numbers), queries.model, pattern, states, rows, queries.limits[0]
            )
            queries.programs.keep(key, program)
        return program

    def _pass(
        self, states: list[int], numbers: list[int], levels: Floats | None = None
    ) -> tuple[Floats, list[Floats], Floats]:
        """ln Z by row, the states' posteriors, and the numbers' means or quantiles as [number, level, row]."""
        table, equations = self._table, self._queries.equations
        given, starts = equations.coefficients, starts_of(self._known.cardinalities[states])
        shape = len(numbers), 1 if levels is None else len(levels), len(table)
        memory.require(8.0 * len(table) * (starts[-1] + shape[0] * shape[1]), "The predictions")
        log_z, chances, found = np.empty(len(table)), np.empty((starts[-1], len(table))), np.empty(shape)

        def fill(program: RowProgram, rows: Integers, cases: Cases) -> None:
            def job(parts: Iterator[slice]) -> None:
                for part in parts:
                    answers, place = Answers(program, given, Cases(*(each[:, part] for each in cases))), rows[part]
                    log_z[place] = answers.log_z
                    for at, target in enumerate(states):
                        chances[starts[at] : starts[at + 1], place] = answers.marginal(target)
                    if numbers:
                        found[..., place] = self._summaries(program, answers, numbers, place, levels)

            program.each_part(job, len(rows))

        step = max(_CELLS_AT_ONCE // (len(self._known) + len(equations)), 1)
        for start in range(0, len(table), step):
            progress.report("Scoring", start / len(table))
            for rows, cases, blocks in groups_of(
                equations, self._encode(table if len(table) <= step else table.iloc[start : start + step]), numbers
            ):
                try:
                    program = self._program(cases, blocks.gaps, states, numbers)
                except BlockTooLargeError as error:
                    raise BlockTooLargeError(
                        f"Row {table.index[start + rows.min() :][:1].tolist()[0]!r}: {error}"
                    ) from None
                fill(program, start + rows, cases)
        if np.count_nonzero(is_impossible := log_z == -np.inf):
            chances[:, is_impossible] = np.nan
            self.impossible_rows = table.index[is_impossible].tolist()
        return log_z, [chances[start:end] for start, end in pairwise(starts.tolist())], found

    def _summaries(
        self, program: RowProgram, answers: Answers, numbers: list[int], place: Integers, levels: Floats | None
    ) -> Floats:
        """An observed number stays as it is, even in a row that is impossible."""
        values = answers.cases.values
        found = values[numbers, None].repeat(1 if levels is None else len(levels), axis=1)
        if program.numbers.answers:
            shares = answers.shares()
            means, deviations = program.numbers.describe(self._queries.equations.coefficients, answers.cases, shares)
            for number, into in zip(numbers, found, strict=True):
                if len(rows := np.flatnonzero(np.isnan(values[number]) & (answers.log_z > -np.inf))):
                    own, entries = program.numbers.answers[number]
                    weights, centres, spreads = (
                        each.take(rows, axis=1) for each in (shares[entries], means[own], deviations[own])
                    )
                    into[:, rows] = self._read(number, (weights, centres, spreads), place[rows], levels)
        return found

    def _read(self, number: int, mixtures: Mixtures, rows: Integers, levels: Floats | None) -> Floats:
        """A number's means or quantiles in some rows of the table."""
        if levels is None:
            return np.einsum("cr,cr->r", mixtures[0] / mixtures[0].sum(axis=0), mixtures[1])
        return np.array([mixture_quantiles(*mixtures, level) for level in levels])

    def log_likelihood(self) -> pd.Series:
        logs = self._pass([], [])[0] - self._queries.log_normaliser
        return series_of(logs, self._table.index.view(), "log_likelihood")

    def probabilities(self) -> pd.DataFrame:
        if not (states := self._targets.states) and self._targets.numbers:
            raise ModelError(NO_STATES)
        chances, kept = (
            np.concatenate([np.zeros((0, len(self._table))), *self._pass(states, [])[1]]),
            self._queries.programs,
        )
        if (labels := kept.get(key := ("labels", *states))) is None:
            labels = kept.keep(key, state_columns(self._known, states))
        return frame_of([chances], own_index(labels), self._table.index)

    def states(self) -> pd.DataFrame:
        targets, labels = self._targets, self._queries.equations.labels
        log_z, chances, means = self._pass(targets.states, targets.numbers)
        codes = [np.where(log_z > -np.inf, part.argmax(axis=0), -1) for part in chances]
        return mixed_frame(self._known, targets, codes, labels, means[:, 0], self._table.index)

    def quantiles(self, levels: Floats, are_named: bool) -> pd.DataFrame:
        targets, labels = self._targets, self._queries.equations.labels
        readers = state_quantiles(self._known, targets.states, are_named, bool(targets.numbers))
        _, chances, found = self._pass(list(readers), targets.numbers, levels)
        by_label = dict(zip(map(labels.__getitem__, targets.numbers), found, strict=True))
        by_label |= {self._known.names[at]: readers[at](own, levels) for at, own in zip(readers, chances, strict=True)}
        return quantile_frame(
            {each: by_label[each] for each in targets.labels if each in by_label}, levels, self._table.index
        )


def mixed_frame(
    known: Variables, asked: Asked, codes: Sequence[Integers] | Integers, labels: list[Hashable], values: Floats,
    index: pd.Index,
) -> pd.DataFrame:  # fmt: skip
    """A column for each variable asked, from its row of `codes` or of `values`."""
    columns = {
        known.names[at]: state_column(known.states[at], own) for at, own in zip(asked.states, codes, strict=True)
    }
    columns |= dict(zip(map(labels.__getitem__, asked.numbers), values, strict=True))
    return frame_of(list(map(columns.__getitem__, asked.labels)), name_index(asked.labels), index)
