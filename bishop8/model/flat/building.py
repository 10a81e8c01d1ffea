"""The one way to make a `FlatModel`. Kernels trust its arrays, so every invariant is checked here."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...errors import ModelError
from ...runtime.arrays import Floats, Integers, filled
from ..acyclic import cycle_error
from ..checks import first_bad_entry
from ..families.base import Family
from ..families.forms import IS_TABLE, KINDS, TABLE
from ..variables import Variables, run_totals
from . import faults
from .arrays import NO_CHILD, Shapes, Tables
from .model import FlatModel
from .reals import NO_REALS, Reals

_FLOAT = np.dtype(np.float64)
_size_of = attrgetter("size")


class Factors(NamedTuple):
    """Some factors on their way into a model, with variables by position."""

    arity: Integers
    scope: Integers
    child: Integers
    table: Integers  # of each factor, among the tables below
    values: Floats
    size: Integers  # of each table
    form: Integers

    @classmethod
    def alike(cls, scopes: Integers, tables: Floats, form: int = TABLE, table: Integers | None = None) -> "Factors":
        """Potentials of one shape: `scopes` has a row for each, and `tables` one for each or one for all."""
        count, arity = scopes.shape
        if table is None:
            table = np.arange(count) if len(tables) > 1 else np.zeros(count, np.int64)
        size = filled(len(tables), tables.size // max(len(tables), 1))
        child, forms = filled(count, NO_CHILD), filled(len(tables), form)
        return cls(filled(count, arity), scopes.ravel(), child, table, tables.ravel(), size, forms)

    @classmethod
    def listed(
        cls, scopes: Sequence[Sequence[Any]], tables: Sequence[Floats], form: Any = TABLE, child: Any = NO_CHILD,
        index: Mapping[Hashable, int] | None = None,
    ) -> "Factors":  # fmt: skip
        """Factors with a table each. `form` and `child` are one for all, or one each. `index` places names."""
        count, mentions = len(scopes), chain.from_iterable(scopes)
        # Joining the bytes of many small tables takes half the time of np.concatenate.
        runs: list[Any] = [table.astype(_FLOAT, "C", "same_kind", copy=False) for table in tables]
        return cls(
            np.fromiter(map(len, scopes), np.int64, count),
            np.fromiter(mentions if index is None else map(index.__getitem__, mentions), np.int64),
            filled(count, child), np.arange(count), np.frombuffer(bytearray().join(runs)),
            np.fromiter(map(_size_of, tables), np.int64, len(tables)), filled(count, form),
        )  # fmt: skip

    @classmethod
    def of(cls, model: FlatModel) -> "Factors":
        values, bounds, form, table = model.tables
        arity, size = model.scope_start[1:] - model.scope_start[:-1], bounds[1:] - bounds[:-1]
        return cls(arity, model.scope, model.child, table, values, size, form)

    @classmethod
    def joined(cls, groups: Sequence["Factors"]) -> "Factors":
        if len(groups) == 1:
            return groups[0]
        whole, factors, tables = cls(*map(np.concatenate, zip(*groups, strict=True))), 0, 0
        for group in groups:
            if tables:
                whole.table[factors : factors + len(group.table)] += tables
            factors, tables = factors + len(group.table), tables + len(group.size)
        return whole

    def selected(self, factors: Integers) -> "Factors":
        """Some of the factors in a new order, with just the tables that they use."""
        is_used, table = np.zeros(len(self.size), bool), self.table[factors]
        is_used[table] = True
        table = (used := is_used.nonzero()[0]).searchsorted(table)
        scope, values = _runs(self.scope, self.arity, factors), _runs(self.values, self.size, used)
        return Factors(self.arity[factors], scope, self.child[factors], table, values, self.size[used], self.form[used])


def _runs(items: Any, lengths: Integers, chosen: Integers) -> Any:
    own = lengths[chosen]
    shifts = (np.add.accumulate(lengths)[chosen] - np.add.accumulate(own)).repeat(own)
    return items[np.arange(len(shifts)) + shifts]


def build(
    variables: Variables, *groups: Factors, names: Mapping[int, Hashable] | None = None,
    structures: Mapping[int, Family] | None = None, reals: Reals = NO_REALS,
) -> FlatModel:  # fmt: skip
    """The product of some groups of factors. `names` and `structures` are by a factor's position."""
    arity, scope, child, table, values, size, form = factors = Factors.joined(groups)
    shapes = Shapes(variables.cardinalities, np.zeros(len(child) + 1, np.int64), scope, child)
    tables = Tables(values, np.zeros(len(form) + 1, np.int64), form, table)
    conditionals, forms, fault = 0, 0, faults.SOUND
    if len(child) or len(form):  # a model of numbers alone loads no kernel here
        lengths = faults.Lengths(np.ascontiguousarray(arity, np.int64), np.ascontiguousarray(size, np.int64))
        scratch = np.zeros((faults.SCRATCH_ROWS, len(shapes.cardinalities)), np.int64)
        conditionals, forms, fault, factor, detail = faults.lay_out(lengths, shapes, tables, IS_TABLE, scratch)
    model = FlatModel(variables, shapes, tables, conditionals, forms, names or {}, structures or {}, reals)
    if fault != faults.SOUND:
        _refuse_shapes(model, fault, factor, detail)
    if not model.is_tabular:
        _check_structured_sizes(model, factors)
    _check_entries(model, factors)
    return model


def _refuse_shapes(model: FlatModel, fault: int, factor: int, detail: int) -> NoReturn:
    if fault == faults.UNKNOWN_VARIABLE:
        raise ModelError(f"A factor is over a variable that is not among the model's {len(model.variables):,}.")
    if fault == faults.REPEATED_VARIABLE:
        raise ModelError(f"The scope of {model.describe(factor)} lists {model.variables.names[detail]!r} twice.")
    if fault == faults.WRONG_SIZE:
        raise _wrong_size(model, factor, detail)
    if fault == faults.MISPLACED_CHILD:
        raise ModelError("A conditional must be over its child, and no variable can have two.")
    place = model.variables.index
    links = [(parent, child) for parent, child in model.edges() if child in place]
    raise cycle_error(sorted(links, key=lambda link: place[link[0]]))


def _check_structured_sizes(model: FlatModel, factors: Factors) -> None:
    lengths = np.append(model.variables.cardinalities[model.scope], 1)
    entries = np.where(factors.arity, np.multiply.reduceat(lengths, model.scope_start)[:-1], 1)
    totals, last = run_totals(lengths, model.scope_start), lengths[model.scope_start[1:] - 1]
    needed = np.choose(model.form, [kind.sizes(entries, totals, last) for kind in KINDS])
    for factor in np.flatnonzero(factors.size[factors.table] != needed).tolist():
        raise _wrong_size(model, factor, needed[factor])


def _wrong_size(model: FlatModel, factor: int, needed: int) -> ModelError:
    given = np.diff(model.parameter_start)[factor]
    return ModelError(f"There are {given:,} numbers in {model.describe(factor)}, which needs {needed:,}.")


def _check_entries(model: FlatModel, factors: Factors) -> None:
    if len(factors.values) != model.tables.bounds.item(-1):
        raise ModelError(f"The tables need {model.tables.bounds[-1]:,} numbers, not {len(factors.values):,}.")
    if bad := first_bad_entry(factors.values, model.has_logarithms and model.tables.is_log()):
        table = np.searchsorted(model.tables.bounds, bad[0], "right") - 1
        raise ModelError(f"There is {bad[1]} in {model.describe(int((factors.table == table).argmax()))}.")
