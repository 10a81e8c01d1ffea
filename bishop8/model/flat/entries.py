"""Every number of a model as an entry that can be named and varied. Entries are laid out as `parameter_start` says."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...errors import ModelError
from ...runtime.arrays import Flags, Floats, Floats2D, Integers, Integers2D
from ...runtime.compiling.decorators import kernel
from ...runtime.wording import listing
from ..families.forms import HAS_ROWS, HOLDS_LOGARITHMS, IS_FOLD, MOST_FREE
from ..families.noisy_max import NoisyOr
from .arrays import NO_CHILD, Shapes, Tables
from .model import FlatModel

Given = dict[Hashable, Hashable]

_LARGEST_LOG = 700


class Entry(NamedTuple):
    """`kind` is entry (of a conditional), potential, or for a noisy-OR or noisy-MAX, weight or leak."""

    variable: Hashable
    state: Hashable
    given: Given
    kind: str

    def __str__(self) -> str:
        own, given = f"{self.variable} = {self.state}", ", ".join(f"{v} = {state}" for v, state in self.given.items())
        return {
            "entry": f"p({own}{given and ' | '}{given})",
            "potential": f"f({given}{given and ', '}{own})",
            "weight": f"weight({own} | {given})",
            "leak": f"leak({own})",
        }[self.kind]


@kernel
def _lay_out(
    shapes: Shapes, tables: Tables, has_rows: Flags, by_factor: Integers2D, by_entry: Integers2D, values: Floats
) -> None:
    """Each factor's own variable, the width of its rows and their start; each entry's factor, state, row and value."""
    entry = 0
    for factor in range(len(shapes.child)):
        table, own = tables.of_factor[factor], shapes.child[factor]
        first, link = shapes.scope_start[factor], shapes.scope_start[factor + 1] - 1
        width = size = tables.bounds[table + 1] - tables.bounds[table]
        stride = 1
        if link >= first:
            own = shapes.scope[link] if own == NO_CHILD else own
            width = shapes.cardinalities[own] if has_rows[tables.form[table]] else size
            while shapes.scope[link] != own:
                stride, link = stride * shapes.cardinalities[shapes.scope[link]], link - 1
        by_factor[0, factor], by_factor[1, factor] = own if own >= 0 else 0, width
        by_factor[2, factor + 1] = by_factor[2, factor] + size // width
        for local in range(size):
            outer = local // stride
            by_entry[0, entry], by_entry[1, entry] = factor, outer % width
            by_entry[2, entry] = by_factor[2, factor] + outer // width * stride + local % stride
            values[entry] = tables.values[tables.bounds[table] + local]
            entry += 1


@kernel
def _sum_others(values: Floats, numbers: Floats, row: Integers, totals: Floats2D, out: Floats) -> None:
    """The sum over the rest of each entry's row. An entry near 1 is never subtracted, which would lose digits."""
    for at in range(len(totals)):
        totals[at, 0] = totals[at, 1] = 0.0
    for entry in range(len(row)):
        totals[row[entry], int(values[entry] > 0.5)] += numbers[entry]
    for entry in range(len(row)):
        own = int(values[entry] > 0.5)
        out[entry] = (totals[row[entry], own] - numbers[entry]) + totals[row[entry], 1 - own]


class _Rows(NamedTuple):
    """By entry."""

    values: Floats
    rest: Floats
    row: Integers
    width: Integers
    is_conditional: Flags


@kernel
def _follow(rows: _Rows, derivatives: Floats, totals: Floats2D, found: Floats2D) -> None:
    """The slopes go in the first row of `found`."""
    slopes, equally, in_proportion = found[0], found[1], found[2]
    for entry in range(len(slopes)):
        slopes[entry] = rows.values[entry] * derivatives[entry]
    _sum_others(rows.values, derivatives, rows.row, totals, equally)
    _sum_others(rows.values, slopes, rows.row, totals, in_proportion)
    for entry in range(len(slopes)):
        others, rest = rows.width[entry] - 1, rows.rest[entry]
        if not rows.is_conditional[entry]:
            slopes[entry] = derivatives[entry]
        elif others == 0:
            slopes[entry] = 0.0
        else:
            slopes[entry] = derivatives[entry] - (in_proportion[entry] / rest if rest else equally[entry] / others)


class Entries:
    """A row is the entries that differ only in the state of the factor's child, or else of its last variable.

    When an entry of a conditional moves, the rest of its row moves in proportion, and so keeps its total. If the rest
    is all zero, it shares equally. An entry of a potential moves alone.
    """

    def __init__(self, model: FlatModel) -> None:
        self.model, self.start = model, model.parameter_start
        self.values = np.empty(count := self.start.item(-1))
        by_factor, by_entry = np.zeros((3, model.factor_count + 1), np.int64), np.empty((3, count), np.int64)
        (self.own, self.width, self._row_start), (self.factor, self.state, self.row) = by_factor, by_entry
        _lay_out(model.shapes, model.tables, HAS_ROWS, by_factor, by_entry, self.values)
        self.is_conditional = (model.child != NO_CHILD)[self.factor]
        if model.has_logarithms:
            self._exponentiate(HOLDS_LOGARITHMS[model.form][self.factor])
        self.rest = np.empty(count)
        _sum_others(self.values, self.values, self.row, np.empty((self._row_start[-1], 2)), self.rest)

    def _exponentiate(self, is_log: Flags) -> None:
        is_beyond = is_log & ~self.is_conditional & (np.abs(self.values) > _LARGEST_LOG) & (self.values > -np.inf)
        if is_beyond.any():
            raise ModelError(
                f"The potentials of {self.model.describe(self.factor[is_beyond.argmax()])} are beyond the range of "
                "plain numbers, so a derivative by one would be too."
            )
        self.values[is_log] = np.exp(self.values[is_log])

    def slopes(self, derivatives: Floats) -> Floats:
        """From the derivatives of Z by each entry alone, those with the rest of the row following."""
        rows = _Rows(self.values, self.rest, self.row, self.width[self.factor], self.is_conditional)
        found = np.empty((3, len(derivatives)))
        _follow(rows, derivatives, np.empty((self._row_start[-1], 2)), found)
        return found[0].copy()

    def upper(self, entry: int) -> float:
        """The most that an entry can be."""
        total = float(self.values[entry] + self.rest[entry])
        return np.inf if not self.is_conditional[entry] else 1.0 if abs(total - 1) < 1e-12 else total

    def scaled(self, ratio: float) -> Floats:
        """Each entry with its odds multiplied by `ratio`; a potential is multiplied itself. Zeros stay zeros."""
        raised = self.values * ratio
        shrink = np.divide(self.values + self.rest, raised + self.rest, np.ones(len(raised)), where=self.is_conditional)
        return raised * shrink

    @cached_property
    def is_free(self) -> Flags:
        """Whether each entry is a number that the user chose. A noisy-OR has one for each parent, and its leak."""
        model, known = self.model, self.model.variables
        ends = self.start[:-1] + np.where(model.scope_start[1:] > model.scope_start[:-1], MOST_FREE[model.form], 0)
        is_free = np.arange(len(self.factor)) < ends[self.factor]
        for factor, structure in model.structures.items():
            if isinstance(structure, NoisyOr):
                scope = model.scope_of(factor)
                certain = NoisyOr(np.ones(len(scope) - 1), 1, structure.active)
                rows = certain.encode(known.named(scope), [known.states[v] for v in scope]).parameters.reshape(-1, 2)
                is_free[self.start[factor] : self.start[factor + 1]] = (rows * rows[0]).ravel()
        return is_free

    def _rows(self, factor: int) -> Iterator[Given]:
        """What is given in each row of a factor."""
        known, others = self.model.variables, [v for v in self.model.scope_of(factor) if v != self.own[factor]]
        if self.model.kind(factor).is_fold:
            return iter([{}, *({known.names[v]: state} for v in others for state in known.states[v])])
        names, combinations = known.named(others), itertools.product(*(known.states[v] for v in others))
        rows = itertools.islice(combinations, self._row_start[factor + 1] - self._row_start[factor])
        return map(dict, map(zip, itertools.repeat(names), rows))

    def named(self, entries: Integers) -> tuple[Any, Any, Any, Any]:
        """The fields of `Entry`, each as an array."""
        model, known, factors = self.model, self.model.variables, self.factor[entries]
        given = np.empty(self._row_start[-1], object)
        for factor in np.bincount(factors).nonzero()[0].tolist():
            given[self._row_start[factor] : self._row_start[factor + 1]] = np.fromiter(self._rows(factor), object)
        states = np.fromiter(itertools.chain.from_iterable(known.states), object)
        own, rows = self.own[factors], self.row[entries]
        is_fold = IS_FOLD[model.form[factors]]
        kind = np.where(is_fold, 2 + (rows == self._row_start[factors]), self.is_conditional[entries])
        return (
            np.fromiter(known.names, object)[own], states[known.state_start[own] + self.state[entries]], given[rows],
            np.array(["potential", "entry", "weight", "leak"], object)[kind],
        )  # fmt: skip

    def find(self, variable: Hashable, state: Hashable, given: Any, factor: Hashable = None) -> int:
        """An entry by its names. `factor` chooses among several factors on the same variables."""
        model, known = self.model, self.model.variables
        if not isinstance(given := {} if given is None else given, Mapping):
            raise ModelError(f"given is a mapping from parents to states, not {given!r}.")
        names, states = [*given, variable], [*given.values(), state]
        scope = known.positions(names)
        place = list(map(known.state_position, scope, states))
        at = self._factor_on(scope) if factor is None else model.factor_position(factor)
        if not self._suits(at, scope):
            raise ModelError(self._needs(at))
        by_axis = dict(zip(map(model.scope_of(at).index, scope), place, strict=True))
        entry = int(self.start[at]) + model.kind(at).place(model.shape_of(at), by_axis)
        if model.kind(at).is_fold and not self.is_free[self.row == self.row[entry]].any():
            raise ModelError(f"There is no weight for {given!r} in {model.describe(at)}: that state is off.")
        return entry

    def _suits(self, factor: int, scope: list[int]) -> bool:
        whole = set(self.model.scope_of(factor))
        if self.model.child[factor] not in (NO_CHILD, scope[-1]) or not self.model.kind(factor).most_free:
            return False
        if self.model.kind(factor).is_fold:
            return len(scope) <= 2 and set(scope) <= whole and scope[-1] == self.own[factor]
        return set(scope) == whole

    def _factor_on(self, scope: list[int]) -> int:
        model, names = self.model, listing(self.model.variables.named(scope))
        near = model.factors_at(model.scope == scope[-1]).tolist()
        suited = [factor for factor in near if self._suits(factor, scope)]
        if len(suited) > 1:
            labels = listing(model.factor_labels[factor] for factor in suited)
            raise ModelError(f"Several factors are over {names}. Choose one of {labels} with factor=.")
        if not (found := suited or [factor for factor in near if model.child[factor] == scope[-1]]):
            raise ModelError(f"No table is over just {names}.")
        return found[0]

    def _needs(self, factor: int) -> str:
        model = self.model
        others = listing(model.variables.named(v for v in model.scope_of(factor) if v != self.own[factor]))
        if model.kind(factor).is_noisy:
            return f"For a weight of {model.describe(factor)}, give one of {others}; for its leak, give none."
        needed = f"a state for each of {others}, and no others" if others else "nothing"
        return f"An entry of {model.describe(factor)} is given {needed}."
