"""The same distribution on another graph (8.3.4, 8.48), and a variable's conditional given its blanket."""

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from ..errors import EvidenceError
from ..graphs.cliques import maximal_cliques
from ..graphs.undirected import linking
from ..model.evidence import UNOBSERVED, Findings, match_evidence
from ..model.families.forms import LOG_TABLE
from ..model.flat.building import Factors, build
from ..model.flat.empty_rows import differs, first_refusal, refilled, unfilled
from ..model.flat.model import FlatModel
from ..model.table_algebra import ScopedTable, conditional, log_product
from ..model.variables import Variables
from ..runtime import memory
from ..runtime.arrays import Floats, Integers, filled
from ..runtime.wording import listing

_FEW_ENTRIES = 1_000_000


def _log_product(model: FlatModel, tables: Sequence[ScopedTable], last: Sequence[int] = ()) -> tuple[list[int], Floats]:
    """The product of some tables, over all their variables, ending with those in `last`."""
    scope = [*sorted({variable for own, _ in tables for variable in own}.difference(last)), *last]
    shape = model.variables.cardinalities[scope].tolist()
    memory.require(32.0 * math.prod(shape), f"The tables over {listing(model.variables.named(scope))}")
    return scope, log_product(tables, scope, shape)


def _log_tables(model: FlatModel, factors: Iterable[int]) -> list[ScopedTable]:
    return [(model.scope_of(factor), model.log_table(factor)) for factor in factors]


def on_cliques(model: FlatModel, cliques: Sequence[Sequence[Hashable]]) -> FlatModel:
    """Each factor multiplied into the first clique that holds it. Z does not change."""
    members = [set(map(model.variables.position, clique)) for clique in cliques]
    holders: dict[int, list[int]] = {}
    for at, clique in enumerate(members):
        for variable in clique:
            holders.setdefault(variable, []).append(at)
    assigned: list[list[int]] = [[] for _ in cliques]
    for factor in range(model.factor_count):
        scope = model.scope_of(factor)
        candidates = min((holders[variable] for variable in scope), key=len, default=[0])
        assigned[next(at for at in candidates if members[at].issuperset(scope))].append(factor)
    scopes = list(map(sorted, members))
    tables = [_log_product(model, _log_tables(model, own), at)[1] for at, own in zip(scopes, assigned, strict=True)]
    return build(model.variables, Factors.listed(scopes, tables, LOG_TABLE))


def surely_fits_cliques(model: FlatModel) -> bool:
    """Whether a network's tables, multiplied into its maximal cliques, can be neither too large nor too near 0."""
    if not (model.is_directed and model.factor_count and model.is_tabular) or model.has_logarithms:
        return False
    lengths = model.variables.cardinalities.tolist()
    cliques = maximal_cliques(linking((), map(model.scope_of, range(model.factor_count))))
    entries = sum(math.prod(map(lengths.__getitem__, clique)) for clique in cliques)
    # A clique takes no more conditionals than it has variables.
    least = float(model.values.min(where=model.values > 0, initial=1.0)) ** max(map(len, cliques))
    return least > 1e-300 and entries < _FEW_ENTRIES


def as_conditionals(model: FlatModel, order: Sequence[Hashable]) -> FlatModel:
    """Eliminate in `order`. What is left of each variable's product, once normalised, is its conditional."""
    known, scopes, tables = model.variables, [], []
    rank = {known.position(name): position for position, name in enumerate(order)}
    waiting: dict[int, list[ScopedTable]] = {variable: [] for variable in rank}

    def put(scope: Sequence[int], logs: Floats) -> None:
        if logs.max() == -np.inf:
            raise match_evidence(known, None).impossible()
        if scope:
            waiting[min(scope, key=rank.__getitem__)].append((scope, logs - logs.max()))

    for table in _log_tables(model, range(model.factor_count)):
        put(*table)
    for variable in rank:
        scope, logs = _log_product(model, waiting.pop(variable), [variable])
        rows, totals = conditional(logs)
        scopes.append(scope)
        tables.append(rows)
        put(scope[:-1], totals)
    return build(known, Factors.listed(scopes, tables, child=list(rank)))


def _with_conditionals(model: FlatModel, known: Variables, kept: Integers, place: Integers, *new: Factors) -> FlatModel:
    """Some of a network's conditionals, and then the `new` ones. `place` has each variable's position in `known`."""
    old = Factors.of(model).selected(kept)
    structures = {at: model.structures[each] for at, each in enumerate(kept.tolist()) if each in model.structures}
    return build(known, old._replace(scope=place[old.scope], child=place[old.child]), *new, structures=structures)


def on_ancestral_set(model: FlatModel, variables: Sequence[int]) -> FlatModel:
    """The conditionals of some variables, whose parents must all be among them."""
    place = filled(len(model.variables) + 1, -1)  # the last is for a factor with no child
    place[variables] = np.arange(len(variables))
    return _with_conditionals(model, model.variables.selected(variables), (place[model.child] >= 0).nonzero()[0], place)


def with_arc_reversed(model: FlatModel, parent: int, child: int) -> FlatModel:
    """Bayes' theorem (8.47, 8.48) within a network, given the other parents of both ends."""
    pair = (model.child == parent) | (model.child == child)
    scope, logs = _log_product(model, _log_tables(model, pair.nonzero()[0].tolist()), [child, parent])
    of_parent, logs = conditional(logs)
    new = Factors.listed([scope, scope[:-1]], [of_parent, conditional(logs)[0]], child=[parent, child])
    return _with_conditionals(model, model.variables, (~pair).nonzero()[0], np.arange(len(model.variables)), new)


def given_blanket(model: FlatModel, variable: int, findings: Findings) -> tuple[list[int], Floats, Floats]:
    """The blanket's unobserved members, p(variable | blanket) for their states, and which states can occur."""
    members, rows, occurs = _given_blanket(model, variable, findings)
    if tables := unfilled(model):
        occurs = occurs & ~differs(rows, _given_blanket(refilled(model), variable, findings)[1]).any(axis=-1)
        if not occurs.any():
            raise first_refusal(model, tables, variable, findings.states)
    return members, rows, occurs


def _log_table_at(model: FlatModel, factor: int, states: list[int]) -> Floats:
    """ln of the part of a factor that agrees with some states, one for each axis."""
    if (kind := model.kind(factor)).is_table:
        cut = tuple([slice(None) if state == UNOBSERVED else state for state in states])
        part = model.parameters(factor).reshape(model.shape_of(factor))[(*cut, ...)]
        return kind.log_table(part, part.shape, "")
    axes = zip(model.scope_of(factor), model.shape_of(factor), states, strict=True)
    seen = {v: np.where(np.arange(length) == state, 0.0, -np.inf) for v, length, state in axes if state != UNOBSERVED}
    return model.summed_log_table(factor, seen)


def _given_blanket(model: FlatModel, variable: int, findings: Findings) -> tuple[list[int], Floats, Floats]:
    if findings.likelihoods or findings.states[variable] != UNOBSERVED:
        raise EvidenceError("A conditional given the blanket takes plain states of the other variables.")
    tables: list[ScopedTable] = []
    for factor in model.factors_at(model.scope == variable).tolist():
        scope = model.scope_of(factor)
        states = list(map(findings.states.item, scope))
        left = [v for v, state in zip(scope, states, strict=True) if state == UNOBSERVED]
        tables.append((left, _log_table_at(model, factor, states)))
    scope, logs = _log_product(model, tables, [variable])
    rows, totals = conditional(logs)
    if totals.max() == -np.inf:
        raise findings.impossible_in(model)
    return scope[:-1], rows, totals > -np.inf
