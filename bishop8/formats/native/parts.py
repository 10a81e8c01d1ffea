"""The records that stand for variables and for a flat model."""

import itertools
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...errors import FormatError
from ...model.documentation import UNDOCUMENTED, Documentation
from ...model.families import FAMILIES
from ...model.families.base import Family, Known, Names
from ...model.families.formula import Formula, FormulaNode
from ...model.families.linear_gaussian import GaussianNode
from ...model.flat.building import Factors, build
from ...model.flat.decisions import FlatDecisions, Utility
from ...model.flat.model import FlatModel
from ...model.flat.reals import NO_REALS, Reals
from ...model.flat.state_space import SERIES, StateSpace
from ...model.variables import States, Variables, checked_states, starts_of
from ...runtime.arrays import Integers
from . import checks
from .archive import require
from .records import STAND_INS


class _Variables(NamedTuple):
    names: tuple[Hashable, ...]
    states: tuple[Any, ...]  # the distinct lists of them. A count K stands for 0..K-1
    states_of: Integers
    documentation: Documentation = UNDOCUMENTED


class _Structure(NamedTuple):
    family: str
    arguments: Mapping[str, Any]


class _GaussianChain(NamedTuple):
    steps: int
    parts: Mapping[Hashable, GaussianNode]


class _Decisions(NamedTuple):
    knows: Mapping[int, list[int]]
    utilities: tuple[Utility, ...]
    reads: Mapping[int, list[Hashable]] = {}


class _Flat(NamedTuple):
    variables: Variables
    factors: Factors  # without the values of the tables that a structure gives
    factor_names: Mapping[int, Hashable] = {}
    structures: Mapping[int, _Structure] = {}
    reals: Mapping[Hashable, GaussianNode] = {}  # none for a chain that was not edited
    chain: _GaussianChain | None = None
    mentions: Mapping[Hashable, int] = {}
    decisions: _Decisions | None = None
    formulas: Mapping[Hashable, Formula] = {}  # a number whose formula is open is not among the reals


def tidied(notes: Documentation) -> Documentation:
    """The same, whichever nodes the user has looked at or edited first."""
    nodes = sorted((each for each in notes.nodes.items() if any(each[1])), key=lambda each: repr(each[0]))
    return notes._replace(nodes=dict(nodes))


def _saved_states(states: States) -> Any:
    is_counted = states == range(len(states)) or all(type(s) is int and s == at for at, s in enumerate(states))
    return len(states) if is_counted else list(states)


def _identity(states: States) -> Hashable:
    """1 == True and 0.0 == -0.0, so equal states may not be the same, unless they are text."""
    return (repr(own := _saved_states(states)), *(map(type, own) if type(own) is list else ()))


def _saved_variables(known: Variables) -> _Variables:
    checks.within_limit(known.cardinalities.sum(), "states")
    ids = list(map(id, listed := list(known.states)))
    objects = dict(zip(ids, listed, strict=True))
    is_text = {str}.issuperset(map(type, itertools.chain.from_iterable(objects.values())))
    keys = list(map(tuple if is_text else _identity, objects.values()))
    distinct = dict(zip(keys, objects.values(), strict=True))
    place = dict(zip(objects, map(dict(zip(distinct, itertools.count())).__getitem__, keys), strict=True))
    states_of = np.fromiter(map(place.__getitem__, ids), np.int64, len(ids))
    states = tuple(map(_saved_states, distinct.values()))
    return _Variables(tuple(known.names), states, states_of, tidied(known.documentation))


def _variables(saved: _Variables) -> Variables:
    names = list(saved.names)
    require(all(type(each) in (int, list) for each in saved.states), "states are a count or a list")
    lists = [checked_states("a variable", each) for each in saved.states]
    checks.positions(saved.states_of, len(names), 0, len(lists), "variables' states")
    counts = np.array(list(map(len, lists)), np.int64)[saved.states_of]
    checks.within_limit(counts.sum(), "states")
    checks.documentation(saved.documentation)
    known = Variables(names, list(map(lists.__getitem__, saved.states_of.tolist())), counts, saved.documentation)
    require(len(known.index) == len(names), "two variables have one name")
    return known


def _scope(known: Variables, scope: list[int]) -> tuple[Names, Known]:
    return known.named(scope), [known.states[variable] for variable in scope]


def _is_stored(factors: Factors, structured: list[int]) -> Any:
    """Of each entry of the values."""
    checks.within_limit(factors.size[factors.table[structured]].sum(), "entries in its structured factors")
    return ~np.isin(np.arange(len(factors.size)), factors.table[structured]).repeat(factors.size)


def _saved_flat(model: FlatModel) -> _Flat:
    factors, structures, reals = Factors.of(model), {}, model.reals
    checks.within_limit(len(factors.values), "entries")
    for at, family in sorted(model.structures.items()):
        require(type(family) is FAMILIES.get(family.name), f"a {type(family).__name__} cannot be saved")
        structures[at] = _Structure(family.name, family.saved(*_scope(model.variables, model.scope_of(at))))
    if structures:
        factors = factors._replace(values=factors.values[_is_stored(factors, list(structures))])
    nodes = {k: x for k, x in reals.nodes.items() if k not in model.open_formulas} if model.open_formulas else None
    return _Flat(
        model.variables, factors, dict(sorted(model.factor_names.items())), structures,
        {} if isinstance(reals, StateSpace) and not reals.is_edited else reals.nodes if nodes is None else nodes,
        _GaussianChain(reals.steps, reals.parts.nodes) if isinstance(reals, StateSpace) else None, model.mentions,
        _Decisions(model.knows, tuple(model.utilities), model.reads) if isinstance(model, FlatDecisions) else None,
        model.formulas,
    )  # fmt: skip


def _with_structures(saved: _Flat) -> tuple[Factors, dict[int, Family]]:
    factors, structures = saved.factors, dict[int, Family]()
    is_stored = _is_stored(factors, list(saved.structures))
    require(len(factors.values) == is_stored.sum(), "the tables have the wrong number of entries")
    values, scope_start, bounds = np.full(len(is_stored), np.nan), starts_of(factors.arity), starts_of(factors.size)
    values[is_stored] = factors.values
    for at, (name, arguments) in saved.structures.items():
        if name not in FAMILIES:
            raise FormatError(f"the family {name[:40]!r} is unknown. If a later bishop8 wrote the file, upgrade.")
        scope, table = factors.scope[scope_start[at] : scope_start[at + 1]].tolist(), factors.table[at]
        require(scope[-1:] == [factors.child[at]], "a structured conditional must have its child last")
        structures[at] = FAMILIES[name](**arguments)
        form, parameters, shape = structures[at].encode(*_scope(saved.variables, scope))
        run, lengths = values[bounds[table] : bounds[table + 1]], saved.variables.cardinalities[scope].tolist()
        fits = form == factors.form[table] and list(shape) == lengths and len(parameters) == len(run)
        require(fits and (np.isnan(run[0]) or (run == parameters).all()), f"a {name} does not fit its factor")
        run[:] = parameters
    return factors._replace(values=values), structures


def _reals(saved: _Flat) -> Reals:
    known = saved.variables
    opened: dict[Hashable, Any] = {
        name: FormulaNode.of(name, formula, known) for name, formula in saved.formulas.items()
        if formula.is_open and name not in known
    }  # fmt: skip
    checks.reals(known, saved.reals, opened)
    require(saved.mentions.keys() <= saved.reals.keys() | opened.keys(), "an unknown number is mentioned")
    checks.formulas(known, saved.factors, saved.reals, saved.formulas)
    if opened:
        return NO_REALS.having({**saved.reals, **opened})
    if saved.chain is None:
        return Reals(saved.reals) if saved.reals else NO_REALS
    checks.reals(Variables([], []), saved.chain.parts)
    checks.chain_parts(saved.chain.parts, saved.chain.steps)
    chain = StateSpace(saved.chain.steps, Reals(saved.chain.parts))
    alike = (name for name in saved.variables.names if isinstance(name, tuple) and name[:1] in zip(SERIES))
    require(all(name not in chain for name in alike), "a chain's node is also a variable with states")
    require(not saved.reals or len(saved.reals) >= len(chain), "an edited chain lacks some of its nodes")
    return chain.having(saved.reals) if saved.reals else chain


def _flat(saved: _Flat) -> FlatModel:
    known, factors, structures, names = saved.variables, saved.factors, dict[int, Family](), saved.factor_names
    checks.layout(known, factors)
    require(factors.values.dtype.kind == "f" and factors.values.ndim == 1, "the tables must be one run of floats")
    require(all(0 <= at < len(factors.child) for at in (*names, *saved.structures)), "a factor's place is out of range")
    require(len(set(names.values())) == len(names), "two factors have one name")
    if saved.structures:
        factors, structures = _with_structures(saved)
    model = build(known, factors, names=names, structures=structures, reals=_reals(saved))
    checks.rows(model)
    model = model.having(mentions=saved.mentions).with_formulas(saved.formulas)
    if model.formulas:
        from ...model.formulas.networks import definitions

        definitions(model)  # which refuses a mistake in a formula, and a cycle
    if saved.decisions is None:
        return model
    knows, utilities, reads = saved.decisions
    checks.decisions(known, knows, utilities)
    require(all(name in model.reals for x in utilities for name in x.numbers), "a utility has an unknown number")
    require(all(len(each.numbers) < 2 for each in utilities), "a utility has more than one number")
    require(all(name in model.reals for each in reads.values() for name in each), "a decision reads an unknown number")
    return FlatDecisions(model, *saved.decisions)


STAND_INS[Variables] = _Variables, _saved_variables, _variables
STAND_INS[FlatModel] = _Flat, _saved_flat, _flat
