"""How many free numbers a model has (8.1.3, 8.1.4)."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import networkx as nx
import numpy as np

from ..errors import ModelError
from ..model.families import FAMILIES, Table
from ..model.flat.model import FlatModel
from ..runtime.wording import listing
from .cliques import bounded
from .directed import Families
from .links import Links
from .names import node_in, nodes_in

Declared = dict[Hashable, tuple[str, int]]  # each node's family and size


def declared_by_cpds(cpds: Iterable[Any]) -> Declared:
    """A network's CPDs are read directly, so that none has to be expanded."""
    return {
        cpd.variable: ((getattr(cpd, "structure", None) or Table).name, cpd.variable_card)
        if hasattr(cpd, "variable_card")
        else ("gaussian", 1)
        for cpd in cpds
    }


def declared_by_factors(model: FlatModel) -> Declared:
    families = {int(model.child[factor]): each.name for factor, each in model.structures.items()}
    known = model.variables
    discrete = {name: (families.get(at, "table"), len(known.states[at])) for at, name in enumerate(known.names)}
    return discrete | {name: ("gaussian", node.size) for name, node in model.reals.nodes.items()}


def count(graph: Links, declared: Declared, states: Any, family: Any, tied: Iterable[Any]) -> int:
    """`states` and `family`, each one value or one by node, override what is declared. The rest are binary tables."""
    if not isinstance(tied, Iterable):
        raise ModelError(f"tied lists groups of nodes, as in [['x2', 'x3']], not {tied!r}.")

    def by_node(given: Any) -> dict[Hashable, Any]:
        if hasattr(given, "items"):
            return {node_in(graph.index, node): value for node, value in given.items()}
        return {} if given is None else dict.fromkeys(graph, given)

    declared = dict.fromkeys(graph, ("table", 2)) | declared
    families = {node: kind for node, (kind, _) in declared.items()} | by_node(family)
    sizes = {
        node: size if (families[node] == "gaussian") == (kind == "gaussian") else 1 if kind != "gaussian" else 2
        for node, (kind, size) in declared.items()
    } | by_node(states)
    if wrong := [size for size in sizes.values() if not (isinstance(size, int | np.integer) and size >= 1)]:
        raise ModelError(f"A number of states must be a whole number, 1 or more, not {wrong[0]!r}.")
    sizes = {node: int(size) for node, size in sizes.items()}
    if graph.is_directed:
        dag = graph.families()
        if fixed := set(graph.parameters):  # deterministic, and not random variables (figure 8.5)
            dag = {node: [each for each in dag[node] if each not in fixed] for node in dag if node not in fixed}
        return _directed_count(dag, sizes, families, tied)
    if family is not None or list(tied):
        raise ModelError("family and tied describe conditionals, so they need a directed graph.")
    # The free entries of the canonical potentials: one table for each clique, maximal or not.
    cliques = bounded(nx.enumerate_all_cliques(graph.graph()))
    return sum(math.prod(sizes[node] - 1 for node in clique) for clique in cliques)


def _node_count(node: Hashable, family: str, size: int, parents: list[tuple[bool, int]]) -> int:
    """A size is a number of states, or for a Gaussian node a dimension. `parents` says which of them are Gaussian."""
    if not isinstance(family, str) or family not in FAMILIES:
        raise ModelError(f"The family of {node!r} is one of {listing(FAMILIES)}, not {family!r}.")
    if family == "noisy-or" and size != 2:
        raise ModelError(f"A noisy-OR has two states, but {node!r} has {size}.")
    if family != "gaussian":
        return FAMILIES[family].parameter_count(size, [count for _, count in parents])
    # A number has a whole set of parameters for each configuration of its discrete parents.
    sets = math.prod(count for is_number, count in parents if not is_number)
    return sets * FAMILIES[family].parameter_count(size, [count for is_number, count in parents if is_number])


def _directed_count(
    dag: Families, sizes: Mapping[Hashable, int], families: Mapping[Hashable, str], tied: Iterable[Any]
) -> int:
    as_parent = {node: (families[node] == "gaussian", sizes[node]) for node in dag}

    def signature(node: Hashable) -> tuple[str, int, list[tuple[bool, int]]]:
        return families[node], sizes[node], sorted(map(as_parent.__getitem__, dag[node]))

    counts = {node: _node_count(node, *signature(node)) for node in dag}
    seen: set[Hashable] = set()
    for members in (nodes_in(dag, group) for group in tied):
        if len(members) < 2 or seen.intersection(members):
            raise ModelError(
                f"tied lists separate groups of two or more nodes, as in [['x2', 'x3']], not {listing(members)}."
            )
        seen.update(members)
        for node in members[1:]:
            if signature(node) != signature(members[0]):
                raise ModelError(
                    f"{members[0]!r} and {node!r} cannot share parameters: their conditionals differ in shape."
                )
            counts[node] = 0
    return sum(counts.values())
