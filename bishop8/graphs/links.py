"""`Links`: a graph as arrays, for questions that take less time than a copy of it would."""

from collections.abc import Hashable, Iterator
from itertools import chain, pairwise
from typing import Any

import networkx as nx
import numpy as np

from ..model.acyclic import topological_order
from ..model.base import Model, as_written
from ..model.documentation import UNDOCUMENTED, Documentation, attach
from ..model.flat.keeping import kept
from ..model.flat.model import FlatModel
from ..model.variables import starts_of
from ..runtime.arrays import Integers
from .names import with_nodes
from .searching import Runs, turn_round
from .views import Factors, flat_view, is_of_class, view_of


class Links:
    """A networkx graph's links, as they were when this was made. In an undirected one, neighbours count as children.

    It reads networkx's own dicts, since its views of them take several times as long.
    """

    def __init__(self, graph: Any, factors: Factors | None = None, documentation: Documentation = UNDOCUMENTED) -> None:
        self._documentation = documentation
        self._source, self.factors, self.is_directed = graph, factors, graph.is_directed()
        self.names, lists = list(graph._node), graph._pred if self.is_directed else graph._adj
        self.index = dict(zip(self.names, range(count := len(self.names)), strict=True))
        self.parameters = [node for node, data in graph._node.items() if data and data.get("parameter")]
        lists = list(map(lists.__getitem__, self.names))
        start = starts_of(np.fromiter(map(len, lists), np.int64, count))
        given = Runs(start, np.fromiter(map(self.index.__getitem__, chain.from_iterable(lists)), np.int64, start[-1]))
        other = Runs(np.zeros_like(start), np.empty_like(given.members))
        if self.is_directed and not turn_round(given, other, np.empty((2, count), np.int64)):
            topological_order(graph.adj)  # which names the cycle
        self.parents, self.children = (given, other) if self.is_directed else (other, given)

    def __getstate__(self) -> dict[str, Any]:
        """Without a pgmpy network's tables, or the functions of a view of one."""
        return vars(self) | {"_source": self.graph()}

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.names)

    def positions(self, nodes: Any) -> Integers:
        return np.fromiter(map(self.index.__getitem__, nodes), np.int64, len(nodes))

    def parents_of(self, node: Hashable) -> list[Hashable]:
        return self._run(self.parents, node)

    def children_of(self, node: Hashable) -> list[Hashable]:
        return self._run(self.children, node)

    def families(self) -> dict[Hashable, list[Hashable]]:
        """Each node's parents."""
        parents = list(map(self.names.__getitem__, self.parents.members.tolist()))
        runs = pairwise(self.parents.start.tolist())
        return {node: parents[first:end] for node, (first, end) in zip(self.names, runs, strict=True)}

    def _run(self, runs: Runs, node: Hashable) -> list[Hashable]:
        first, end = runs.start[self.index[node] :][:2].tolist()
        return [self.names[each] for each in runs.members[first:end].tolist()]

    def graph(self) -> Any:
        """A new networkx graph with these links, and the attributes that the first has now."""
        source, graph = self._source, with_nodes(nx.DiGraph() if self.is_directed else nx.Graph(), self.names)
        graph.graph.update(source.graph)
        nx.set_node_attributes(graph, dict(source.nodes(data=True)))
        for node in self.names:
            ends = [(each, node) for each in self.parents_of(node)] if self.is_directed else []
            ends += [] if self.is_directed else [(node, each) for each in self.children_of(node)]
            graph.add_edges_from((*link, source.get_edge_data(*link, default={})) for link in ends)
        attach(self._documentation, graph.graph, graph.nodes)  # new dicts of labels and cases, since the first is kept
        return graph


def links_of(model: Any) -> Links:
    """Those of any model or graph. Our own models keep theirs, and pgmpy's networks need no copy."""
    if isinstance(model, Model):
        return kept(as_written(model), _of_flat)
    return Links(model) if is_of_class(model, "DiscreteBayesianNetwork") else Links(*view_of(model))


def _of_flat(model: FlatModel) -> Links:
    return Links(*flat_view(model), model.variables.documentation)
