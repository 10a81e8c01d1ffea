"""The model that a fit starts from: the graph's factors on the table's variables, with their families and ties."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import accumulate, chain, count
from typing import Any

import networkx as nx
import numpy as np

from ...errors import ModelError, TooLargeError
from ...graphs.names import nodes_in
from ...model.documentation import documentation_of
from ...model.families.forms import IS_TABLE, TABLE
from ...model.families.linear_gaussian import GaussianNode
from ...model.flat.building import Factors, build
from ...model.flat.decisions import FlatDecisions
from ...model.flat.model import FlatModel
from ...model.flat.reals import NO_REALS, Reals
from ...model.table_algebra import aligned
from ...model.variables import Variables
from ...runtime import memory
from ...runtime.arrays import Floats, filled
from ...runtime.wording import listing
from .plain_tables import plain_values

Groups = Sequence[Sequence[Hashable]]
Parents = Mapping[Hashable, Iterable[Hashable]]  # of each node of a DAG, in order

# The attributes by which a DAG of states and numbers tells them apart: (mean, deviation), and the states.
MEASUREMENT, STATES = "measurement", "measured_states"
# An array has at most 64 axes.
_MOST_PARENTS = 60


def checked_ties(dag: Parents, tied: Iterable[Any]) -> Groups:
    groups = [nodes_in(dag, group) for group in tied] if isinstance(tied, Iterable) else [[]]
    members = [name for group in groups for name in group]
    if any(len(group) < 2 for group in groups) or len(set(members)) < len(members):
        raise ModelError("tied lists separate groups of two or more nodes, as in [['x2', 'x3']].")
    return groups


def ties_in(model: FlatModel) -> Groups:
    """The variables whose conditionals share a table."""
    by_table: dict[int, list[Hashable]] = {}
    for table, child in zip(model.tables.of_factor.tolist(), model.child.tolist(), strict=True):
        by_table.setdefault(table, []).append(model.variables.names[child])
    return [group for group in by_table.values() if len(group) > 1]


def _cannot_share(group: Iterable[Hashable]) -> ModelError:
    return ModelError(
        f"{listing(group)} cannot share a table: they and their parents, in order, must have the same states, and be "
        "of one family. Declare states that a column lacks, with states= or a categorical."
    )


def factors_by_name(model: FlatModel) -> dict[Hashable, int]:
    """Each variable's conditional."""
    return {model.variables.names[child]: at for at, child in enumerate(model.child.tolist()) if child >= 0}


def table_in(model: FlatModel, factor: int, known: Variables, scope: list[int]) -> Floats:
    """A factor's table over other variables of the same names, aligned by their states. A new state gets zeros."""
    own, plain = model.variables, model.kind(factor).holds_logarithms or not model.kind(factor).is_table
    table = np.exp(model.log_table(factor)) if plain else model.table(factor)
    table = aligned(table, known.positions(own.named(model.scope_of(factor))), scope)
    for axis, variable in enumerate(scope):
        states = known.states[variable]
        place = {state: at for at, state in enumerate(own.states[own.position(known.names[variable])])}
        # States that share no name with the network's are new names for them, in order.
        is_renamed = len(states) == len(place) and place.keys().isdisjoint(states)
        places = np.array([at if is_renamed else place.get(state, -1) for at, state in enumerate(states)])
        table = table.take(places, axis)
        np.moveaxis(table, axis, 0)[places < 0] = 0
    return table


def _is_on(model: FlatModel, factor: int, known: Variables) -> bool:
    """Whether a factor's variables have the same states in `known`, in the same order."""
    own = model.variables
    return all(
        tuple(own.states[at]) == tuple(known.states[known.position(own.names[at])]) for at in model.scope_of(factor)
    )


def _check_room(known: Variables, scopes: Sequence[list[int]]) -> None:
    """For tables over these scopes, each with its child last."""
    if len(widest := max(scopes, key=len, default=[])) - 1 > _MOST_PARENTS:
        raise TooLargeError(
            f"{known.names[widest[-1]]!r} has {len(widest) - 1:,} parents; the limit is {_MOST_PARENTS}."
        )
    lengths = known.cardinalities.astype(float).tolist()
    if sizes := [math.prod(map(lengths.__getitem__, scope)) for scope in scopes]:
        *parents, child = known.named(scopes[sizes.index(max(sizes))])
        memory.require(64 * sum(sizes), f"{child!r} has the largest table, with {len(parents)} parents. The tables")


def network_template(
    known: Variables, dag: Parents, source: FlatModel | None = None, tied: Groups = (),
    fixed: Collection[Hashable] = (), plain: Collection[Hashable] = (),
) -> FlatModel:  # fmt: skip
    """Uniform tables on a DAG. The `source`'s families stay, except for those named `plain`; and its `fixed` tables."""
    own = {} if source is None else factors_by_name(source)
    leader = {name: group[0] for group in tied for name in group}
    children = [name for name in known.names if source is None or name in own]
    scopes = {name: [*map(known.position, dag[name]), known.index[name]] for name in children}
    families = {}
    for name, factor in own.items():
        if source is not None and factor in source.structures and name not in plain and _is_on(source, factor, known):
            families[name] = source.structures[factor]
            scopes[name] = known.positions(source.variables.named(source.scope_of(factor)))
    _check_room(known, [scope for name, scope in scopes.items() if name not in families])
    for group in (group for group in tied if group[0] in scopes):
        looks = {(type(families.get(name)), *(tuple(known.states[v]) for v in scopes.get(name, ()))) for name in group}
        if len(looks) > 1:
            raise _cannot_share(group)
    leaders, lengths = [name for name in children if leader.get(name, name) == name], known.cardinalities.tolist()
    places, given, forms = dict(zip(leaders, count())), dict[int, Floats](), filled(len(leaders), TABLE)
    for at, name in enumerate(leaders) if families or fixed else ():
        if source is not None and name in families:
            given[at], forms[at] = source.parameters(own[name]), source.form[own[name]]
        elif source is not None and name in fixed:
            given[at] = table = table_in(source, own[name], known, scopes[name])
            if np.abs(table.sum(axis=-1) - 1).max() > 1e-5 or table.size != np.prod(source.shape_of(own[name])):
                raise ModelError(f"{name!r} is fixed, so it and its parents must keep their states.")
    sizes = [
        given[at].size if at in given else math.prod(map(lengths.__getitem__, scopes[name]))
        for at, name in enumerate(leaders)
    ]
    arity, child, table_of, size, scope = (
        np.array(each, np.int64) for each in (
            list(map(len, scopes.values())), [scope[-1] for scope in scopes.values()],
            [places[leader.get(name, name)] for name in children], sizes, list(chain(*scopes.values())),
        )
    )  # fmt: skip
    values, starts = np.array([1 / lengths[scopes[name][-1]] for name in leaders]).repeat(size), [0, *accumulate(sizes)]
    for at, table in given.items():
        values[starts[at] : starts[at + 1]] = table.ravel()
    factors = Factors(arity, scope, child, table_of, values, size, forms)
    structures = {at: families[leader.get(name, name)] for at, name in enumerate(children) if name in families}
    if source is None:
        return build(known, factors)
    names = {at: source.factor_names[own[name]] for at, name in enumerate(children) if own[name] in source.factor_names}
    model = build(known, factors, names=names, structures=structures, reals=_tied(source.reals, tied, known, source))
    model = model.having(mentions=source.mentions)
    if not isinstance(source, FlatDecisions):
        return model
    for variable in (variable for utility in source.utilities for variable in utility.scope):
        if tuple(known.states[variable]) != tuple(source.variables.states[variable]):
            raise ModelError(f"A utility depends on {known.names[variable]!r}, so it must keep its states.")
    return FlatDecisions(model, source.knows, source.utilities, source.reads)


def _tied(reals: Reals, tied: Groups, known: Variables, source: FlatModel) -> Reals:
    nodes = dict(reals.nodes)
    for switch in (switch for node in nodes.values() for switch in node.switches):
        if tuple(known.states[known.index[switch]]) != tuple(source.variables.states[source.variables.index[switch]]):
            raise ModelError(f"A number depends on {switch!r}, so it must keep its states.")
    groups = [group for group in tied if group[0] in nodes]
    for group in groups:
        first = nodes[group[0]]
        shapes = {
            name in nodes and (nodes[name].bias.shape, *map(np.shape, nodes[name].weights.values())) for name in group
        }
        if len(shapes) > 1:
            raise _cannot_share(group)
        nodes |= {name: nodes[name].numbered_as(first, tie=group[0]) for name in group}
    return reals.having(nodes) if groups else reals


def potentials_template(source: FlatModel, known: Variables) -> FlatModel:
    """The same factors and ties, with each conditional's child last."""
    factors, values = Factors.of(source), source.values.copy()
    scope = factors.scope.copy()
    for factor in np.flatnonzero((source.child >= 0) & IS_TABLE[source.form]).tolist():
        own = source.scope_of(factor)
        order = np.argsort(np.equal(own, source.child[factor]), stable=True)
        scope[source.scope_start[factor] :][: len(own)] = np.take(own, order)
        table = source.parameters(factor).reshape(source.shape_of(factor)).transpose(order)
        values[source.table_start[factor] :][: table.size] = table.ravel()
    return build(
        known, factors._replace(scope=scope, values=values), names=source.factor_names, structures=source.structures,
        reals=source.reals,
    ).having(mentions=source.mentions)  # fmt: skip


def given_values(template: FlatModel, source: FlatModel) -> Floats:
    """The numbers of a network on the same DAG, laid out as the template's plain values."""
    values, own = plain_values(template).copy(), factors_by_name(source)
    for name, factor in factors_by_name(template).items():
        if factor not in template.structures:
            table = table_in(source, own[name], template.variables, template.scope_of(factor))
            values[template.table_start[factor] :][: table.size] = table.ravel()
    return values


def gaussian_template(dag: nx.DiGraph) -> FlatModel:
    """Independent standard normals, with a weight of zero on each arrow."""
    nodes = {
        name: GaussianNode({parent: np.zeros((1, 1)) for parent in dag.pred[name]}, np.zeros(1), np.ones((1, 1)))
        for name in dag
    }
    known = Variables([], [], documentation=documentation_of(dag.graph, dag.nodes.data()))
    return build(known, Factors.listed([], []), reals=NO_REALS.having(nodes))


def mixed_template(dag: nx.DiGraph) -> FlatModel:
    """Uniform tables, and each measurement at its own mean and deviation whatever its parents."""
    spreads, states, nodes = nx.get_node_attributes(dag, MEASUREMENT), nx.get_node_attributes(dag, STATES), {}
    if unmarked := [name for name in dag if name not in spreads and name not in states]:
        raise ModelError(f"{listing(unmarked)} was added to a learned DAG of states and numbers. Learn it again.")
    if barred := [edge for edge in dag.edges if edge[0] in spreads and edge[1] not in spreads]:
        raise ModelError(f"The edge {barred[0]} makes a number the parent of a state.")
    for name, (mean, deviation) in spreads.items():
        switches = tuple(parent for parent in dag.pred[name] if parent in states)
        shape = *(len(states[switch]) for switch in switches), 1
        weights = {parent: np.zeros((*shape, 1)) for parent in dag.pred[name] if parent in spreads}
        bias, noise = np.full(shape, mean), np.full((*shape, 1), deviation)
        nodes[name] = GaussianNode(weights, bias, noise, switches=switches, least_variance=1e-9 * deviation**2)
    known = Variables(list(states), list(states.values()), documentation=documentation_of(dag.graph, dag.nodes.data()))
    factors = Factors.of(network_template(known, dag.pred)) if states else Factors.listed([], [])
    return build(known, factors, reals=NO_REALS.having(nodes))
