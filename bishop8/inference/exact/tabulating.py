"""Messages that depend on few columns, computed once for every combination of their cells.

Whole rows seldom repeat, but a few columns of them do. Such a message becomes a factor over its variables and those
columns, in place of all that lies behind it, and a row then only looks it up.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...graphs.greedy import ABSENT
from ...model.building import Factors, build
from ...model.flat import FlatModel
from ...model.variables import Variables
from ...runtime.arrays import Floats
from .kernels.records import NONE, ONE
from .tree import JoinTree

_MOST_ENTRIES = 1 << 14  # of one table, so that it stays in the cache
_MOST_WORK = 1 << 16  # of one step
_SAFE = 1e280


class _Message(NamedTuple):
    scope: list[int]
    numbers: Floats


class Tabulated(NamedTuple):
    """A model with the same answers. Variables that were summed out are left with one state.

    `cells` has a new variable for some of those with gaps. Its first state is the gap, and it is always observed.
    """

    model: FlatModel
    cells: dict[int, int]


def _is_safe(left: Floats, right: Floats) -> bool:
    """Whether no product can underflow or overflow, so that a zero stays a true zero."""
    least = [float(numbers.min(where=numbers > 0, initial=1.0)) for numbers in (left, right)]
    return least[0] * least[1] > 1 / _SAFE and float(left.max()) * float(right.max()) < _SAFE


def _product(left: _Message, right: _Message, scope: list[int]) -> _Message:
    """The message over `scope`, by (8.66)."""
    label = {variable: at for at, variable in enumerate({*left.scope, *right.scope})}
    first, second, out = ([label[variable] for variable in own] for own in (left.scope, right.scope, scope))
    return _Message(scope, np.einsum(left.numbers, first, right.numbers, second, out))


def tabulated(model: FlatModel, tree: JoinTree, targets: Sequence[int], room: int) -> Tabulated:
    """Take the first inward steps of a tree on plain tables, with the evidence left open, within `room` entries."""
    known, soft = model.variables, tree.question.soft
    cells = {variable: len(known) + at for at, variable in enumerate(soft)}
    lengths = [*known.cardinalities.tolist(), *(known.cardinalities[list(soft)] + 1).tolist()]
    is_column, wanted = [*tree.question.observed.tolist(), *[True] * len(soft)], set(targets)
    factors, likelihoods = tree.tables["factor"].tolist(), tree.tables["likelihood"].tolist()
    is_gone = (tree.stages == ABSENT) & ~tree.question.observed

    def size(scope: Sequence[int]) -> int:
        return math.prod(lengths[variable] for variable in scope)

    def factor_message(factor: int) -> _Message:
        scope = [variable for variable in model.scope_of(factor) if lengths[variable] > 1]
        numbers = model.values[model.table_start[factor] :][: size(scope)]
        return _Message(scope, numbers.reshape([lengths[variable] for variable in scope]))

    found = {table: factor_message(factor) for table, factor in enumerate(factors) if factor != NONE}

    def message(table: int) -> _Message | None:
        if (variable := likelihoods[table]) != NONE and 1 < lengths[variable] ** 2 <= _MOST_ENTRIES:
            states = np.eye(lengths[variable])
            return _Message([cells[variable], variable], np.vstack([states.sum(axis=0), states]))
        return _Message([], np.ones(())) if table == ONE else found.get(table)

    for step, (first, second, out, *_) in enumerate(tree.steps[: tree.counts.inward_steps].tolist()):
        if (left := message(first)) is None or (right := message(second)) is None:
            continue
        both, dropped = sorted({*left.scope, *right.scope}), tree.dropped(step)
        # The columns go first, so that what a row looks up lies together.
        scope = sorted((v for v in both if v not in dropped), key=is_column.__getitem__, reverse=True)
        fits = size(scope) <= min(_MOST_ENTRIES, room) and size(both) <= _MOST_WORK
        if fits and wanted.isdisjoint(dropped) and _is_safe(left.numbers, right.numbers):
            found[out], is_gone[dropped] = _product(left, right, scope), True
            room += sum(found.pop(table).numbers.size for table in (first, second) if table in found) - size(scope)

    used = {variable for each in found.values() for variable in each.scope}
    cells = {variable: cell for variable, cell in cells.items() if cell in used}
    states = [(None,) if gone else own for own, gone in zip(known.states, is_gone, strict=True)]
    variables = Variables([*known.names, *known.named(soft)], [*states, *map(range, lengths[len(known) :])])
    scopes, tables = [each.scope for each in found.values()], [each.numbers for each in found.values()]
    return Tabulated(build(variables, Factors.listed(scopes, tables)), cells)
