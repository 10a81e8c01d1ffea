"""Random tables for a graph. Almost surely they give no independence but the graph's."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..graphs.cliques import maximal_cliques
from ..graphs.directed import without_parameters
from ..graphs.names import node_in
from ..graphs.views import view_of
from ..model.documentation import documentation_of
from ..model.factor_graph import FactorGraph
from ..model.families.forms import TABLE
from ..model.flat.arrays import NO_CHILD
from ..model.flat.building import Factors, build
from ..model.flat.model import FlatModel
from ..model.variables import Variables, checked_states, starts_of
from ..runtime import memory
from ..runtime.arrays import filled


def with_random_tables(
    graph: Any, factors: Sequence[tuple[Any, Sequence[Hashable]]] | None, given: FlatModel | None, states: Any,
    rng: np.random.Generator,
) -> FactorGraph:  # fmt: skip
    """`factors` are those of a factor graph, and `given` is the model that the graph came from, if any."""
    declared: dict[Hashable, Any] = dict.fromkeys(graph, range(2))
    if given is not None:
        declared.update(zip(given.variables.names, given.variables.states, strict=True))
    chosen = {node_in(graph, node): each for node, each in states.items()} if isinstance(states, Mapping) else {}
    if states is not None and not isinstance(states, Mapping):
        declared = dict.fromkeys(graph, checked_states(next(iter(graph), None), states))
    if any(data.get("parameter") for data in graph._node.values() if data):
        graph = without_parameters(view_of(graph).graph)
    nodes = list(graph)
    declared |= {node: checked_states(node, chosen[node]) for node in nodes if node in chosen}
    documentation = documentation_of(graph.graph, graph._node.items())
    documentation = documentation._replace(cases={}) if documentation.cases else documentation
    known = Variables(nodes, list(map(declared.__getitem__, nodes)), documentation=documentation)
    scopes: Sequence[Sequence[Hashable]]
    if graph.is_directed():
        scopes = [(*graph._pred[node], node) for node in nodes]
    else:
        scopes = maximal_cliques(graph) if factors is None else [scope for _, scope in factors]
    names = given.factor_names if given is not None and factors else None
    return FactorGraph.from_flat(build(known, _drawn(known, scopes, graph.is_directed(), rng), names=names))


def _drawn(known: Variables, scopes: Sequence[Sequence[Hashable]], is_directed: bool, rng: Any) -> Factors:
    """All the tables at once. If they are conditionals, each variable has its own in turn."""
    length_of = dict(zip(known.names, map(len, known.states), strict=True)).__getitem__
    entries = [math.prod(map(length_of, scope)) for scope in scopes]
    memory.require(32.0 * min(sum(entries), 10**300), "The tables")
    values, size, places = rng.standard_exponential(sum(entries)), np.array(entries, np.int64), np.arange(len(scopes))
    if is_directed:
        widths = known.cardinalities.repeat(size // known.cardinalities)
        values /= np.add.reduceat(values, starts_of(widths)[:-1]).repeat(widths)
    arity = np.fromiter(map(len, scopes), np.int64, len(scopes))
    scope = np.fromiter(map(known.index.__getitem__, chain.from_iterable(scopes)), np.int64)
    child = places.copy() if is_directed else filled(len(scopes), NO_CHILD)
    return Factors(arity, scope, child, places, values, size, filled(len(scopes), TABLE))
