"""`Links`: a graph as arrays, for questions that take less time than a copy of it would."""

from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from ..model.acyclic import topological_order
from ..model.base import Model, as_written
from ..model.documentation import UNDOCUMENTED, Documentation, attach, documentation_of
from ..model.flat.keeping import kept
from ..model.flat.model import FlatModel
from ..runtime.arrays import Integers
from .names import with_nodes
from .searching import Runs, runs_of, turned_round
from .views import Factors, is_of_class, kept_view, look_at

_NOWHERE = np.zeros(0, np.int64)


class _Attributes(NamedTuple):
    """Copies of those of a graph, and of the nodes and links that have any."""

    graph: dict[str, Any]
    nodes: dict[Hashable, dict[str, Any]]
    links: dict[tuple[Hashable, Hashable], dict[str, Any]]

    @classmethod
    def of(cls, source: Any, graph: dict[str, Any]) -> "_Attributes":
        nodes = {node: dict(data) for node, data in source._node.items() if data}
        lists = source._adj.items()
        return cls(graph, nodes, {(a, b): dict(data) for a, near in lists for b, data in near.items() if data})


class Links:
    """A networkx graph's links, as they were when this was made. In an undirected one, neighbours count as children.

    It reads networkx's own dicts, since its views of them take several times as long.
    """

    def __init__(self, graph: Any, factors: Factors | None = None, documentation: Documentation = UNDOCUMENTED) -> None:
        self._documentation = documentation
        self._source: Any = graph
        self.factors, self.is_directed = factors, graph.is_directed()
        self.names, lists = list(graph._node), graph._pred if self.is_directed else graph._adj
        self.index = dict(zip(self.names, range(len(self.names)), strict=True))
        self.parameters = [node for node, data in graph._node.items() if data and data.get("parameter")]
        given = runs_of(lists, self.index)
        if self.is_directed:
            self.parents, (self.children, is_acyclic) = given, turned_round(given)
            if not is_acyclic:
                topological_order(graph.adj)  # which names the cycle
        else:
            self.parents, self.children = Runs(np.zeros(len(given.start), np.int64), _NOWHERE), given

    def __getstate__(self) -> dict[str, Any]:
        """Without a pgmpy network's tables, or the functions of a view of one."""
        return vars(self) | {"_source": self._attributes()}

    def _attributes(self) -> _Attributes:
        source = self._source
        return source if isinstance(source, _Attributes) else _Attributes.of(source, dict(source.graph))

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.names)

    def positions(self, nodes: Any) -> Integers:
        return np.fromiter(map(self.index.__getitem__, nodes), np.int64, len(nodes)) if len(nodes) else _NOWHERE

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
        """A new networkx graph with these links, and the attributes of the first."""
        source, graph = self._attributes(), with_nodes(nx.DiGraph() if self.is_directed else nx.Graph(), self.names)
        graph.graph.update(source.graph)
        nx.set_node_attributes(graph, source.nodes)
        for node in self.names:
            ends = [(each, node) for each in self.parents_of(node)] if self.is_directed else []
            ends += [] if self.is_directed else [(node, each) for each in self.children_of(node)]
            graph.add_edges_from((*link, source.links.get(link, {})) for link in ends)
        attach(self._documentation, graph.graph, graph.nodes)  # new dicts of labels and cases, since the first is kept
        return graph


def links_of(model: Any) -> Links:
    """Those of any model or graph. Our own models keep theirs."""
    if isinstance(model, Model):
        return kept(as_written(model), _of_flat)
    if is_of_class(model, "DiscreteBayesianNetwork"):
        return Links(model)
    graph, factors = look_at(model)
    links = Links(graph, factors, documentation_of(graph.graph, ()))
    links._source = _Attributes.of(graph, {})  # the user may edit it
    return links


def _of_flat(model: FlatModel) -> Links:
    return Links(*kept_view(model), model.variables.documentation)
