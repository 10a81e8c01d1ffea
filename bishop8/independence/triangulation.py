"""Chordal graphs (8.4.6). Their cliques come from the builder of join trees."""

from collections.abc import Callable, Hashable, Sequence

import networkx as nx

from ..graphs.names import refuse_none
from ..graphs.undirected import ChordalGraph, linking
from ..inference.exact.plan.cliques import CliqueTree, clique_tree, eliminated, whole_tree
from ..model.documentation import UNDOCUMENTED, Documentation, attach
from ..model.flat.model import FlatModel


def triangulated(
    graph: nx.Graph, order: Sequence[Hashable], documentation: Documentation = UNDOCUMENTED
) -> ChordalGraph:
    """The chordal graph that eliminating in `order` makes, with its fill-in, cliques and junction tree."""
    rank = {node: position for position, node in enumerate(graph)}
    tree = eliminated([(rank[a], rank[b]) for a, b in graph.edges()], [rank[node] for node in order])
    return _chordal(lambda: graph, list(graph), tree, lambda: list(order), documentation)


def as_it_runs(graph: Callable[[], nx.Graph], model: FlatModel, documentation: Documentation) -> ChordalGraph:
    """The same for a model, with the cliques in which inference works, but each structured factor in one piece."""
    tree, known = whole_tree(model), model.variables
    refuse_none(known.names)

    def order() -> list[Hashable]:
        return known.named([each for step in range(tree.counts.eliminating_steps) for each in tree.dropped(step)])

    return _chordal(graph, known.names, clique_tree(tree), order, documentation)


def _chordal(
    links: Callable[[], nx.Graph], nodes: Sequence[Hashable], tree: CliqueTree, order: Callable[[], list[Hashable]],
    documentation: Documentation,
) -> ChordalGraph:  # fmt: skip
    """`links` and `order` may be called much later, so they read nothing that a user can edit."""
    cliques = [tuple(map(nodes.__getitem__, clique)) for clique in tree.cliques]

    def junction_tree() -> nx.Graph:
        (graph := nx.Graph(cliques=True)).add_nodes_from(cliques)
        for child, parent in tree.edges:
            one, other = cliques[child], cliques[parent]
            graph.add_edge(one, other, separator=tuple(filter(other.__contains__, one)))
        return graph

    def make() -> ChordalGraph:
        chordal = linking(graph := links(), cliques, ChordalGraph)
        chordal.add_edges_from(graph.edges(data=True))
        chordal.fill_in = [link for link in chordal.edges() if not graph.has_edge(*link)]
        nx.set_edge_attributes(chordal, dict.fromkeys(chordal.fill_in, "fill-in"), "added")
        chordal.eliminated = order()
        attach(documentation.among(chordal), chordal.graph, chordal.nodes)
        return chordal

    return ChordalGraph.of(list(cliques), junction_tree, make)
