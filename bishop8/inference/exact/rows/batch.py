"""Many rows of evidence in one run.

The row's number becomes one more variable, which is never summed out. Each factor that the evidence touches
gains an axis for it, and so does each column with gaps, as a likelihood. The ordinary planner and kernels then
vectorise across rows, and whatever no evidence reaches is computed once for them all.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy import uint64 as unsigned

from ....graphs.ordering import MOST_EFFORT
from ....model.evidence import UNOBSERVED, require_inputs
from ....model.families.forms import LOG_TABLE, TABLE
from ....model.flat.arrays import Potentials
from ....model.flat.building import Factors, build
from ....model.flat.lowering import as_tables
from ....model.flat.model import FlatModel
from ....model.flat.survey import survey
from ....model.table_algebra import log_sum
from ....model.variables import Variables, starts_of
from ....runtime import arithmetic, workers
from ....runtime.arrays import Flags, Floats, Int32s2D, Integers
from ....runtime.compiling.decorators import helper, kernel
from ..plan.planning import join_tree, lay_out, plan_program
from ..plan.tree import JoinTree, Question
from ..questions.samples import draw_outward
from ..run.calibration import Calibration, Table
from ..run.program import Program
from .tabulating import tabulated

Result = TypeVar("Result")

# A block of rows is sized to keep its tables near the cache. Below an ample number, Python holds up the threads.
_BLOCK_ENTRIES, _CACHED_ENTRIES = 1 << 20, 1 << 18
_AMPLE_ROWS, MOST_ROWS = 776, 4096
MANY_ROWS = 1 << 13  # from here on it pays to tabulate messages
_RUNS = 30

# A gap multiplies the work of every row in its batch by the column's number of states. So rows are kept apart by their
# gaps in the few columns that have most states.
_MANY_STATES, _MOST_SPLITS = 16, 4


class Pattern(NamedTuple):
    """The variables that have a column, in the order of the codes' rows, and which of those columns have gaps."""

    variables: tuple[int, ...]
    has_gaps: tuple[bool, ...]


def patterns_of(variables: Sequence[int], codes: Integers, cardinalities: Integers) -> Iterator[tuple[Pattern, Any]]:
    """The rows in groups that should share a batch, each as its pattern and an index."""
    has_gaps, lengths = codes.min(axis=1, initial=0) < 0, cardinalities[list(variables)]
    costly = [
        column
        for column in np.argsort(-lengths * has_gaps)[:_MOST_SPLITS]
        if has_gaps[column] and lengths[column] >= _MANY_STATES
    ]
    if not costly:
        yield Pattern(tuple(variables), tuple(has_gaps.tolist())), slice(None)
        return
    group = (1 << np.arange(len(costly))) @ (codes[costly] < 0)
    for rows in (np.flatnonzero(group == each) for each in np.unique(group)):
        yield Pattern(tuple(variables), tuple((codes[:, rows].min(axis=1) < 0).tolist())), rows


class _Slices(NamedTuple):
    """How to cut each row's slice from every factor that a complete column touches."""

    column_start: Integers  # each factor's run of `columns` and `strides`
    columns: Integers
    strides: Integers
    entry_start: Integers  # each factor's run of `entries`: the places of a slice at the first states
    entries: Integers


@helper
def _locate_slices(slices: _Slices, factor: int, codes: Integers, moves: Integers) -> None:
    """How far each row's slice of a factor lies from the one at the first states."""
    for row in range(len(moves)):
        moves[row] = 0
    for at in range(slices.column_start[factor], slices.column_start[factor + 1]):
        column, stride = slices.columns[at], slices.strides[at]
        for row in range(len(moves)):
            moves[row] += stride * codes[column, row]


@kernel
def _cut_slices(slices: _Slices, codes: Int32s2D, values: Floats, out: Floats, moves: Integers) -> None:
    """Fill `out` with the slices, rows changing fastest."""
    for factor in range(len(slices.entry_start) - 1):
        _locate_slices(slices, factor, codes, moves)
        end, width = slices.entry_start[factor + 1], len(moves)
        for entry in range(slices.entry_start[factor], end, 2):  # two at a time, which often share a cache line
            other = entry + 1 if entry + 1 < end else entry
            first, second = values[slices.entries[entry] :], values[slices.entries[other] :]
            first_out, second_out = out[entry * width :], out[other * width :]
            for row in range(unsigned(width)):
                first_out[row], second_out[row] = first[unsigned(moves[row])], second[unsigned(moves[row])]


@kernel
def _add_slices(slices: _Slices, codes: Int32s2D, totals: Floats, given: Floats, moves: Integers) -> None:
    """The reverse: add each slice in `given` to the entries that it was cut from."""
    for factor in range(len(slices.entry_start) - 1):
        _locate_slices(slices, factor, codes, moves)
        for entry in range(slices.entry_start[factor], slices.entry_start[factor + 1]):
            place = slices.entries[entry]
            for row in range(unsigned(len(moves))):
                totals[unsigned(place + moves[row])] += given[unsigned(entry * len(moves)) + row]


def _cheapest_tree(
    model: FlatModel, question: Question, memory_limit: float | None, order: Integers, runs: float
) -> JoinTree:
    """By multiplications, which the search for an order only estimates. `order` is one that fits the limit.

    A lone target may be kept to the end, so that every message leads to it and none need come back.
    """
    questions = [question]
    if question.marginals is not None and len(targets := np.flatnonzero(question.marginals).tolist()) == 1:
        questions.append(question._replace(marginals=None, joint=(*targets, *question.joint)))
    trees = [
        join_tree(model, each, memory_limit, runs, order, effort) for each in questions for effort in (0, MOST_EFFORT)
    ]
    fitting = (tree for tree in trees if tree.elimination.finished and tree.cost.memory <= 2 * trees[0].cost.memory)
    return min(fitting, key=lambda tree: tree.counts.work)


class Batch:
    """A program for blocks of `width` rows with one pattern of evidence. Threads can share it.

    Each row may bring a factor of its own on each of the `scopes`: as plain numbers, or `in_logs`.
    """

    def __init__(
        self, model: FlatModel, pattern: Pattern, targets: Sequence[int], rows: int,
        memory_limit: float | None = None, with_counts: bool = False, scopes: Sequence[Sequence[int]] = (),
        in_logs: bool = False, draws: bool = False,
    ) -> None:  # fmt: skip
        self.column = {variable: at for at, variable in enumerate(pattern.variables)}
        self._soft = [variable for variable, gaps in zip(*pattern, strict=True) if gaps]
        require_inputs(model, self._question(model, targets).observed.__getitem__)
        room = _BLOCK_ENTRIES if memory_limit is None else min(_BLOCK_ENTRIES, int(memory_limit) // 64)
        self.model, self._shifts = as_tables(model)[0], np.zeros((len(self.column), 1), np.int32)
        # A derivative by logarithms can overflow, so then the posteriors are the derivatives by factors of ones.
        self._scopes, self.in_logs = [*scopes] * (1 + in_logs), in_logs
        if scopes:
            ones = [np.ones(model.variables.cardinalities[list(scope)].prod()) for scope in scopes]
            model = build(self.model.variables, Factors.of(self.model), Factors.listed(scopes, ones))
        self.own_size = len(model.values) - len(self.model.values) if scopes else 0
        single = plan_program(model, self._question(model, targets), memory_limit)
        is_light = 8 * single.sizes.workspace <= room  # so that no other order can pass the memory limit
        if is_tabulated := rows >= MANY_ROWS and is_light and not (with_counts or scopes or self.model.has_logarithms):
            single = self._tabulate(single.tree, targets, room, memory_limit)
        self.hard = single.tree.question.observed
        self.row = len(self.model.variables)
        relevant = np.flatnonzero(single.tree.relevant[: self.model.factor_count]).tolist()
        is_sliced = {factor: self.hard[self.model.scope_of(factor)].any() for factor in relevant}
        sliced, whole = ([factor for factor in is_sliced if is_sliced[factor] == side] for side in (True, False))
        self.slices = self._describe_slices(sliced)
        self.whole_places = np.concatenate([np.zeros(0, np.int64), *map(self._places, whole)], axis=None)

        per_row = (
            single.sizes.workspace * (1 + (with_counts or bool(scopes))) + len(self.slices.entries) + self.own_size + 1
        )
        self.width = max(2, min(MOST_ROWS, room // per_row, max(_CACHED_ENTRIES // per_row, _AMPLE_ROWS), rows))
        self._derived = derived = self._derived_model(sliced, whole)
        # An isolated variable still counts its states into Z, unless pruning or evidence took it out.
        is_gone = np.append(self.hard | np.isin(np.arange(self.row), self.model.child), False)
        is_unused = np.bincount(derived.scope, minlength=self.row + 1) == 0
        marginals = np.isin(np.arange(self.row + 1), targets) & ~np.append(self.hard, False)
        lengths = [len(sliced), len(self._soft) + 1 + len(scopes) * in_logs, len(scopes), len(whole)]
        is_own = np.repeat([with_counts, False, True, with_counts], lengths)
        asked = Question(
            is_unused & is_gone, (), marginals, (self.row,), derivatives=is_own if with_counts or scopes else None
        )
        asked, order = asked._replace(keep_messages=draws), single.tree.elimination.order
        if is_tabulated:
            tree = _cheapest_tree(derived, asked, memory_limit, order, _RUNS)
        else:
            tree = join_tree(derived, asked, memory_limit, _RUNS, order)
        self._program = lay_out(derived, tree, memory_limit)
        self._potentials = None if self.model.has_logarithms or scopes else self._any_blocks_potentials(sliced, whole)

    def _any_blocks_potentials(self, sliced: list[int], whole: list[int]) -> Potentials:
        """A slice lies within the range of its whole table, so blocks of the model's own values need no survey."""
        own, of_ones = self.model.potentials, self._derived.potentials
        low, high = of_ones.low.copy(), of_ones.high.copy()
        places = [*range(len(sliced)), *range(len(low) - len(whole), len(low))]
        low[places], high[places] = own.low[sliced + whole], own.high[sliced + whole]
        return of_ones._replace(low=low, high=high)

    def _question(self, model: FlatModel, targets: Sequence[int]) -> Question:
        """What is asked of one row."""
        everyone = np.arange(len(model.variables))
        hard = np.isin(everyone, list(self.column)) & ~np.isin(everyone, self._soft)
        return Question(hard, tuple(self._soft), np.isin(everyone, targets))

    def _tabulate(self, tree: JoinTree, targets: Sequence[int], room: int, memory_limit: float | None) -> Program:
        """Change to a model in which rows look up their first messages. Returns its program for one row."""
        tree = _cheapest_tree(self.model, tree.question, memory_limit, tree.elimination.order, _RUNS * _RUNS)
        self.model, cells = tabulated(self.model, tree, targets, room)
        for variable, cell in cells.items():
            self.column[cell] = self.column.pop(variable)
            self._shifts[self.column[cell]] = 1
        self._soft = [variable for variable in self._soft if variable not in cells]
        question = self._question(self.model, targets)
        return plan_program(self.model, question, memory_limit, hint=tree.elimination.order)

    def _places(self, factor: int) -> Integers:
        """Where a factor's entries are among the model's values, at the first state of each complete column."""
        places, stride = np.full(1, self.model.table_start[factor]), 1
        for variable, length in zip(self.model.scope_of(factor)[::-1], self.model.shape_of(factor)[::-1], strict=True):
            if not self.hard[variable]:
                places = np.add.outer(stride * np.arange(length), places).ravel()
            stride *= length
        return places

    def _describe_slices(self, sliced: list[int]) -> _Slices:
        pairs, counts = [], []
        for factor in sliced:
            scope, shape = self.model.scope_of(factor), self.model.shape_of(factor)
            own = [(self.column[v], math.prod(shape[axis + 1 :])) for axis, v in enumerate(scope) if self.hard[v]]
            pairs += own
            counts.append(len(own))
        columns, strides = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
        entries = [np.zeros(0, np.int64), *map(self._places, sliced)]
        entry_start = np.cumsum([len(each) for each in entries])
        return _Slices(starts_of(np.array(counts, np.int64)), columns, strides, entry_start, np.concatenate(entries))

    def _derived_model(self, sliced: list[int], whole: list[int]) -> FlatModel:
        """The slices, the likelihoods, a row of ones, the rows' own factors, then the untouched ones; all unfilled."""
        model, known = self.model, self.model.variables
        variables = Variables([*known.names, "(row)"], [*known.states, range(self.width)])
        scopes = [[v for v in model.scope_of(factor) if not self.hard[v]] + [self.row] for factor in sliced]
        scopes += [*([variable, self.row] for variable in self._soft), [self.row]]
        scopes += [*([*scope, self.row] for scope in self._scopes), *map(model.scope_of, whole)]
        own = [LOG_TABLE, TABLE] if self.in_logs else [TABLE] * 2
        forms = [*model.form[sliced], *[TABLE] * (len(self._soft) + 1)]
        forms += [*(own[2 * at >= len(self._scopes)] for at in range(len(self._scopes))), *model.form[whole]]
        tables = [np.ones(variables.cardinalities[scope].prod()) for scope in scopes]
        return build(variables, Factors.listed(scopes, tables, forms))

    def each_block(self, job: Callable[[Iterator[slice]], Result], count: int) -> list[Result]:
        """Share out `count` rows among the cores. Each call of `job` gets some blocks."""

        def part(first: int, end: int) -> Result:
            return job(slice(block * self.width, min((block + 1) * self.width, count)) for block in range(first, end))

        work = (self._program.tree.counts.work + len(self._derived.values)) * count / self.width
        return workers.map_ranges(part, 0, -(-count // self.width), work)

    def run(self, codes: Integers, values: Floats | None = None, own: Floats | None = None) -> "Block":
        """Up to `width` rows. `values` stands in for the model's, as when EM changes the tables.

        `own` has the rows' own factors, as [entry, row].
        """
        count, derived = codes.shape[1], self._derived
        codes = codes if count == self.width else codes.take(np.arange(self.width), axis=1, mode="clip")
        codes = np.add(codes, self._shifts, order="C")
        source, filled = self.model.values if values is None else values, np.empty(len(derived.values))
        _cut_slices(self.slices, codes, source, filled, np.empty(self.width, np.int64))
        at = len(self.slices.entries) * self.width
        for variable in self._soft:
            column, states = codes[self.column[variable]], np.arange(derived.variables.cardinalities[variable])[:, None]
            filled[at : (at := at + len(states) * self.width)] = ((column == states) | (column < 0)).ravel()
        filled[at : (at := at + self.width)] = 1
        if own is not None:
            factors = filled[at : (at := at + (1 + self.in_logs) * len(own) * self.width)].reshape(-1, self.width)
            factors[: len(own), :count], factors[: len(own), count:], factors[len(own) :] = own, own[:, -1:], 1
        filled[at:] = source[self.whole_places]
        tables, states = derived.tables._replace(values=filled), np.full(self.row + 1, UNOBSERVED)
        if values is None and self._potentials:
            potentials = self._potentials._replace(values=filled)
        else:
            potentials = survey(derived.shapes, tables, derived.has_logarithms)
        return Block(self, Calibration(self._program, tables, potentials, states), filled, codes, count)


def _log_totals(table: Table) -> Floats:
    """Each row's logarithm, from a table over the rows, or summed from one over a variable and the rows."""
    numbers = table.numbers.reshape(-1, table.numbers.shape[-1])
    if np.iscomplexobj(numbers):
        return log_sum(table._replace(numbers=numbers).logs(), 0)[0]
    mantissas, exponents = np.frexp(numbers.sum(axis=0))  # adding the exponents first keeps the digits near zero
    return arithmetic.logarithms(mantissas) + (exponents + float(table.exponent)) * arithmetic.LN2


class Block:
    """The answers for one block of rows. An impossible row has `log_z` minus infinity, and weights of zero."""

    def __init__(self, batch: Batch, calibration: Calibration, values: Floats, codes: Integers, count: int) -> None:
        self._batch, self._calibration, self._values, self._codes, self._count = (
            batch,
            calibration,
            values,
            codes,
            count,
        )
        root = self._root = calibration.root
        if len(joint := calibration.tree.question.joint) > 1:  # a lone target was kept
            root = self._root = root.over(joint)
        logs = _log_totals(root._replace(log_scale=0.0))[:count]
        self.possible: Flags = logs > -np.inf
        if batch.model.has_logarithms or batch.in_logs:  # refuses a row whose logarithms lie too far below the others'
            arithmetic.total_log(logs[self.possible].min(initial=0), root.log_scale)
        self.log_z = logs + root.log_scale

    def marginal(self, variable: int) -> Floats:
        """A target's posterior, as (states, rows)."""
        batch, count = self._batch, self._count
        states = np.arange(batch.model.variables.cardinalities[variable])[:, None]
        if len(states) == 1 or batch.hard[variable]:
            chosen = self._codes[batch.column[variable], :count] if len(states) > 1 else 0
            return (chosen == states) * self.possible.astype(float)
        if variable not in (table := self._root).variables:
            table = self._calibration.inward(self._calibration.tree.marginal_table[variable])
            table = table.over([variable, batch.row])
        return arithmetic.proportions(table.numbers[:, :count], 0) * self.possible

    def draw(self, rng: np.random.Generator) -> Integers:
        """One sample for each row, as [variable, row], in a batch that `draws`. Variables outside its tree get -1."""
        states = np.repeat(np.where(self._batch.model.variables.cardinalities > 1, -1, 0)[:, None], self._count, axis=1)
        states = np.vstack([states, np.arange(self._count)]).astype(np.int32)
        draw_outward(self._calibration, states, rng)
        return states[:-1]

    def add_counts(self, counts: Floats, weights: Floats | None = None) -> None:
        self.shares(weights, counts)

    def shares(self, weights: Floats | None = None, counts: Floats | None = None) -> Floats:
        """The posterior of each entry of the rows' own factors, times the row's weight, as [entry, row].

        The rows' expected counts are added to `counts`, which is laid out like the values of a model in plain tables.
        An entry's count is its value times the derivative of ln Z by it, which is its family's posterior (8.72).
        """
        batch, padded = self._batch, np.zeros(self._batch.width)
        padded[: self._count] = 1 if weights is None else weights
        found, end = (
            self._calibration.derivatives(self._calibration.root, padded),
            len(self._values) - len(batch.whole_places),
        )
        np.multiply(
            found, self._values, out=found, where=found != 0 if batch.in_logs or batch.model.has_logarithms else True
        )
        if counts is not None:
            _add_slices(batch.slices, self._codes, counts, found, np.empty(batch.width, np.int64))
            np.add.at(counts, batch.whole_places, found[end:])
        own = found[end - batch.own_size * batch.width : end].reshape(-1, batch.width)
        return np.ascontiguousarray(own[:, : self._count])
