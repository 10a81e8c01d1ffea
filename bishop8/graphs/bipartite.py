"""Factor graphs without numbers (8.4.3), as networkx graphs whose factor nodes are `FactorNode`s."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx

from ..model.acyclic import topological_order
from ..runtime import latex
from .cliques import maximal_cliques
from .directed import with_families

_TERMS_IN_LINE = 7


@dataclass(frozen=True)
class FactorNode:
    """A factor over `scope`. A conditional has its child last."""

    scope: tuple[Hashable, ...]
    is_conditional: bool = False

    def __str__(self) -> str:
        *parents, child = map(str, self.scope)
        if self.is_conditional:
            return f"p({child}{'|' * bool(parents)}{','.join(parents)})"
        return f"f({','.join([*parents, child])})"


def factor_nodes(graph: Any) -> list[FactorNode]:
    return [node for node in graph if isinstance(node, FactorNode)]


def bipartite(variables: Iterable[Hashable], factors: Iterable[FactorNode]) -> Any:
    graph = nx.Graph()
    graph.add_nodes_from((variable, {"bipartite": 0}) for variable in variables)
    for factor in factors:
        graph.add_node(factor, bipartite=1)
        graph.add_edges_from((variable, factor) for variable in factor.scope)
    return graph


def factor_graph_of(graph: Any) -> Any:
    """One factor for each conditional of a DAG, or for each maximal clique of an undirected graph."""
    if graph.is_directed():
        return bipartite(graph, (FactorNode((*graph._pred[node], node), True) for node in graph))
    return bipartite(graph, map(FactorNode, maximal_cliques(graph)))


def formula(
    graph: Any, scopes: Iterable[Sequence[Hashable]] | None, names: Mapping[int, Hashable], as_latex: bool = False
) -> str:
    """A DAG's conditionals (8.5), a factor graph's `scopes` (8.59) with their `names`, or else the cliques (8.39)."""
    written, bar, gap = (latex.variable, r" \mid ", r" \, ") if as_latex else (str, "|", " ")

    def listed(nodes: Iterable[Hashable]) -> str:
        return ",".join(map(written, nodes))

    if graph.is_directed():
        order = topological_order(with_families(graph._pred, graph)._adj)  # whichever arrow was added first
        random = [node for node in order if not graph._node[node].get("parameter")]
        terms = [f"p({written(node)}{bar * bool(graph._pred[node])}{listed(graph._pred[node])})" for node in random]
    else:
        terms = [r"\frac{1}{Z}" if as_latex else "(1/Z)"]
        for at, scope in enumerate(maximal_cliques(graph) if scopes is None else scopes):
            name = names.get(at, "f")
            terms.append(f"{written(latex.indexed(name) if as_latex else name)}({listed(scope)})")
    if as_latex and len(terms) > _TERMS_IN_LINE:  # or TeX would break a line only at a bar
        gap += r"\allowbreak "
    product = gap.join(terms) or "1"
    return latex.Formula(product) if as_latex else product
