"""What the directions of a DAG's arrows do and do not say."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, combinations
from typing import Any

import networkx as nx

from ..errors import ModelError
from ..model.acyclic import parents_first
from ..model.flat.model import FlatModel
from ..runtime.wording import listing
from .names import Verdict, node_in, with_nodes

Edge = tuple[Hashable, Hashable]
Families = Mapping[Hashable, Sequence[Hashable]]  # each node's parents


def with_families(families: Families, nodes: Iterable[Hashable] = (), kind: type = nx.DiGraph, **data: Any) -> Any:
    """The DAG in which each node has these parents, in order. Any `nodes` come first. Each arrow has `data`."""
    dag = with_nodes(kind(), chain(nodes, families, *families.values()))
    children = dag._succ
    for child, parents in families.items():
        own = dag._pred[child]
        for parent in parents:
            own[parent] = children[parent][child] = data.copy()
    return dag


def of_conditionals(model: FlatModel) -> nx.DiGraph:
    """The DAG of a model whose factors are all conditionals. A variable without one has no parents."""
    return with_families(model.parents_by_name())


def without_parameters(graph: nx.Graph) -> nx.Graph:
    """Remove, in place, the nodes that are deterministic parameters and not random variables (figure 8.5)."""
    graph.remove_nodes_from([node for node, is_parameter in graph.nodes(data="parameter") if is_parameter])
    return graph


def markov_equivalent(first: Families, second: Families) -> Verdict:
    """By Verma and Pearl's theorem: the same links, and the same head-to-head meetings of unlinked parents."""
    if different := set(first) ^ set(second):
        return Verdict(False, f"only one of the graphs has {listing(different)}.", different)
    # Any difference shows at a node whose parents differ.
    sides = [
        (one, other, which, [child for child, parents in one.items() if parents != other[child]])
        for one, other, which in ((first, second, "first"), (second, first, "second"))
    ]
    theirs = {which: {child: set(other[child]) for child in other} for _, other, which, changed in sides if changed}
    for one, _, which, changed in sides:
        known = theirs.get(which, {})
        if lone := [(a, b) for b in changed for a in one[b] if a not in known[b] and b not in known[a]]:
            rank = {node: position for position, node in enumerate(one)}
            a, b = min(lone, key=lambda link: rank[link[0]])
            return Verdict(False, f"only the {which} graph links {a} and {b}.", (a, b))
    for one, _, which, changed in sides:
        for child in changed:
            known = theirs[which]
            for a, b in combinations(one[child], 2):
                if not (a in known[b] or b in known[a] or {a, b} <= known[child]):
                    reason = f"only the {which} graph has the head-to-head meeting {a} -> {child} <- {b}."
                    return Verdict(False, reason, (a, b, child))
    return Verdict(True, "they have the same links and the same head-to-head meetings of unlinked parents.")


def reversible_edges(dag: Any) -> list[Edge]:
    """The edges that point the other way in some equivalent DAG."""
    return reversible_among(dag.pred, dag.edges())


def reversible_among(parents_of: Mapping[Hashable, Iterable[Hashable]], edges: Iterable[Edge]) -> list[Edge]:
    """The same for the DAG in which each node has these parents, by Chickering's (1995) labelling."""
    rank = {node: position for position, node in enumerate(parents_first(parents_of))}
    compelled: dict[Hashable, set[Hashable]] = {}
    for child in rank:
        parents = set(parents_of[child])
        compelled[child] = set()
        if parents:
            latest = max(parents, key=rank.__getitem__)
            is_forced = not compelled[latest] <= parents or not parents - {latest} <= set(parents_of[latest])
            compelled[child] = parents if is_forced else compelled[latest]
    return [(parent, child) for parent, child in edges if parent not in compelled[child]]


def ancestry(dag: Any, nodes: Iterable[Hashable]) -> set[Hashable]:
    """Some nodes and their ancestors."""
    waiting, parents = list(found := set(nodes)), dag._pred
    for node in waiting:
        for parent in parents[node]:
            if parent not in found:
                found.add(parent)
                waiting.append(parent)
    return found


def part_on(dag: Any, nodes: Sequence[Hashable]) -> Any:
    """A copy of the part of a DAG on some nodes, which include their parents. These keep their order."""
    part = with_families({node: dag._pred[node] for node in nodes})
    for node in nodes:
        part._node[node].update(dag._node[node])
        for parent, data in dag._pred[node].items():
            part._pred[node][parent].update(data)
    return part


def oriented(chordal: Any, order: Sequence[Hashable]) -> Any:
    """The DAG in which each node's parents are its neighbours that are eliminated after it."""
    rank, dag = {node: position for position, node in enumerate(order)}, with_nodes(nx.DiGraph(), chordal)
    dag.add_edges_from(sorted(link, key=rank.__getitem__, reverse=True) for link in chordal.edges())
    return dag


def check_reversible(dag: Any, parent: Hashable, child: Hashable) -> None:
    if not dag.has_edge(node_in(dag, parent), node_in(dag, child)):
        raise ModelError(f"There is no arc from {parent!r} to {child!r}.")
    if parent in ancestry(dag, dag._pred[child].keys() - {parent}):
        others = nx.restricted_view(nx.DiGraph(dag.edges), (), [(parent, child)])
        route = " -> ".join(map(str, nx.shortest_path(others, parent, child)))
        raise ModelError(f"Reversing that arc would make a cycle with {route}. Reverse an arc of that path first.")


def with_arc_reversed(dag: Any, parent: Hashable, child: Hashable) -> Any:
    """The arc turned round, with each end inheriting the other's parents, so that no independence is invented."""
    result = part_on(dag, list(dag))
    result.remove_edge(parent, child)
    shared = [*result.pred[parent], *result.pred[child]]
    result.add_edges_from([(child, parent), *((other, end) for other in shared for end in (parent, child))])
    return result
