"""Cliques, moralisation (8.3.4) and triangulation (8.4.6)."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain, combinations, islice
from typing import Any, ClassVar, Literal

import networkx as nx
import numpy as np

from ..errors import ModelError, TooLargeError
from ..model.acyclic import topological_order
from ..model.variables import Variables, starts_of
from ..runtime.wording import listing
from .display import graph_html, links_text
from .names import Statement, Verdict, nodes_in, with_nodes

MOST_CLIQUES = 1_000_000
MOST_LINKS = 5_000_000


class _Annotated(nx.Graph):
    """A graph that says how it was made. A copy keeps the attributes named in `_fields`."""

    _fields: ClassVar[tuple[str, ...]] = ()

    def _annotate_like(self, other: nx.Graph) -> None:
        for name in self._fields:
            if hasattr(other, name):
                setattr(self, name, getattr(other, name))

    def copy(self, as_view: bool = False) -> nx.Graph:
        result = super().copy(as_view)
        result._annotate_like(self)
        return result


class MoralGraph(_Annotated):
    """A DAG's moral graph. For each of its `moral_links`, `lost_independences` has a statement that it hides."""

    moral_links: list[tuple[Hashable, Hashable]]
    lost_independences: list[Statement]
    _fields = "moral_links", "lost_independences"

    def _repr_html_(self) -> str:
        added = getattr(self, "moral_links", None)  # networkx makes subgraphs of this class too
        return graph_html(self, "" if added is None else links_text("Moral links", added))


class _Order(list[Hashable]):
    """An elimination order. It takes the name of networkx's `Graph.order()`, so it answers that call too."""

    def __call__(self) -> int:
        return len(self)


def _filled_in_first(name: str) -> Any:
    """In place of one of networkx's own dicts, whose descriptor would hide it from `__getattr__`."""

    def get(graph: "ChordalGraph") -> Any:
        return graph.__dict__[name] if name in graph.__dict__ else graph.__getattr__(name)

    return property(get, vars(nx.Graph)[name].__set__)


class ChordalGraph(_Annotated):
    """A triangulation. Its `treewidth` bounds that of the graph that it came from."""

    _node, _adj = _filled_in_first("_node"), _filled_in_first("_adj")

    fill_in: list[tuple[Hashable, Hashable]]
    cliques: list[tuple[Hashable, ...]]
    junction_tree: nx.Graph
    treewidth: int
    eliminated: Sequence[Hashable]
    _fields = "fill_in", "cliques", "junction_tree", "treewidth", "eliminated"

    @classmethod
    def of(cls, cliques: list[tuple[Hashable, ...]], make: Callable[[], "ChordalGraph"]) -> "ChordalGraph":
        """The graph with these cliques. All else is taken from `make()` when some of it is first used.

        networkx's dicts take several times as long to make as the cliques do.
        """
        check_link_count(cliques)
        graph = object.__new__(cls)
        graph.__dict__.update(cliques=cliques, treewidth=max(map(len, cliques), default=1) - 1, _make=make)
        return graph

    def _whole(self) -> dict[str, Any]:
        own = self.__dict__
        if (make := own.get("_make")) is not None:
            for name, value in vars(make()).items():
                if not isinstance(getattr(type(self), name, None), cached_property):  # those are views of the other
                    own.setdefault(name, value)
            own.pop("_make", None)
        return own

    def __getstate__(self) -> dict[str, Any]:
        return self._whole()

    def __getattr__(self, name: str) -> Any:
        if name not in (own := self._whole()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)
        return own[name]

    @property
    def order(self) -> _Order:
        """The nodes in the order of their elimination."""
        return _Order(node for node in dict.fromkeys([*getattr(self, "eliminated", ()), *self]) if node in self)

    def _repr_html_(self) -> str:
        if not hasattr(self, "fill_in"):
            return graph_html(self)
        return graph_html(self, f"{links_text('Fill-in', self.fill_in)}\nTreewidth: at most {self.treewidth}")


def check_link_count(scopes: Iterable[Sequence[Hashable]]) -> None:
    if sum([size * (size - 1) for size in map(len, scopes)]) > 2 * MOST_LINKS:
        raise TooLargeError(f"The undirected graph would have more than {MOST_LINKS:,} links.")


def linking(nodes: Iterable[Hashable], scopes: Iterable[Sequence[Hashable]], kind: type = nx.Graph) -> nx.Graph:
    """The undirected graph in which the variables of each scope are all linked."""
    scopes, graph = list(scopes), with_nodes(kind(), nodes)
    check_link_count(scopes)
    graph.add_edges_from(chain.from_iterable(combinations(scope, 2) for scope in scopes))
    return graph


def bounded(cliques: Iterable[list[Hashable]]) -> list[list[Hashable]]:
    found = list(islice(cliques, MOST_CLIQUES + 1))
    if len(found) > MOST_CLIQUES:
        raise TooLargeError(f"The graph has more than {MOST_CLIQUES:,} cliques.")
    return found


def maximal_cliques(graph: Any) -> list[tuple[Hashable, ...]]:
    """In the graph's order of nodes, so the same on every run."""
    nodes = list(graph)
    rank = {node: position for position, node in enumerate(nodes)}
    ranked = sorted(sorted(map(rank.__getitem__, clique)) for clique in bounded(nx.find_cliques(graph)))
    return [tuple(nodes[position] for position in clique) for clique in ranked]


def moral_graph(dag: nx.DiGraph, kind: type = nx.Graph) -> nx.Graph:
    return linking(dag, ([*dag.pred[node], node] for node in dag), kind)


def moralized(dag: nx.DiGraph) -> MoralGraph:
    """The moral graph, with the links that it added, and for each an independence of the DAG that it hides."""
    moral = moral_graph(dag, MoralGraph)
    rank = {node: position for position, node in enumerate(topological_order(dag.adj))}
    skeleton = dag.to_undirected(as_view=True)
    added = [sorted(link, key=rank.__getitem__) for link in moral.edges() if not skeleton.has_edge(*link)]
    moral.moral_links = [(a, b) for a, b in added]
    # A node's parents separate it from every earlier node that is not among them.
    moral.lost_independences = [Statement((a,), (b,), tuple(dag.pred[b])) for a, b in added]
    nx.set_edge_attributes(moral, dict.fromkeys(moral.moral_links, "moral"), "added")
    return moral


def checked_order(graph: nx.Graph, order: Any) -> list[Hashable]:
    if len(nodes := nodes_in(graph, order)) < len(graph):
        raise ModelError(f"The order must list every node, and lacks {next(n for n in graph if n not in nodes)!r}.")
    return list(nodes)


def elimination_order(graph: nx.Graph, known: Variables | None, last: Hashable = None) -> list[Hashable]:
    """A cheap order in which to eliminate the nodes, ending with any `last`. Unless `known`, they are binary."""
    from .greedy import FIRST, SECOND
    from .ordering import find_order

    nodes = list(graph)
    rank = {node: position for position, node in enumerate(nodes)}
    scope = np.array([rank[end] for link in graph.edges() for end in link], np.int64)
    stages = np.array([SECOND if last is not None and node == last else FIRST for node in nodes], np.int64)
    counts = np.full(len(nodes), 2) if known is None else known.cardinalities[list(map(known.position, nodes))]
    elimination = find_order(np.maximum(counts, 2), starts_of(np.full(len(scope) // 2, 2)), scope, stages)
    if not elimination.finished:
        members = [nodes[position] for position in elimination.largest_clique]
        raise TooLargeError(
            f"The graph is too wide to triangulate: a clique reached {len(members)} nodes, {listing(members)}."
        )
    return [nodes[position] for position in elimination.order]


def kind_of(graph: nx.Graph, scopes: Iterable[Sequence[Hashable]] | None) -> Literal["tree", "polytree", "loopy"]:
    """The kinds of figure 8.39. With the `scopes` of a factor graph, its factors count as nodes."""
    if scopes is not None:
        graph = nx.Graph(((0, at), (1, variable)) for at, scope in enumerate(scopes) for variable in scope)
    if graph.number_of_edges() > len(graph) - nx.number_connected_components(graph.to_undirected(as_view=True)):
        return "loopy"
    return "polytree" if graph.is_directed() and any(len(parents) > 1 for parents in graph.pred.values()) else "tree"


def running_intersection(tree: Any) -> Verdict:
    is_undirected = isinstance(tree, nx.Graph) and not tree.is_directed()
    if not (is_undirected and all(isinstance(clique, tuple | frozenset) for clique in tree)):
        raise ModelError("A tree of cliques is an undirected graph whose nodes are tuples or frozensets of variables.")
    tree = nx.Graph(tree)
    if len(tree) and not nx.is_forest(tree):
        loop = [clique for clique, _ in nx.find_cycle(tree)]
        return Verdict(False, f"the cliques form a loop, {listing(loop)}, so they are not a tree.", loop)
    holders: dict[Hashable, list[Any]] = {}
    for clique in tree:
        for variable in clique:
            holders.setdefault(variable, []).append(clique)
    links = Counter(variable for a, b in tree.edges for variable in set(a) & set(b))
    for variable, cliques in holders.items():
        if links[variable] < len(cliques) - 1:  # too few links to connect them, in a forest
            first, second, *_ = (next(iter(part)) for part in nx.connected_components(tree.subgraph(cliques)))
            reason = f"{variable} is in {first} and in {second}, but not on a path all the way between them."
            return Verdict(False, reason, variable)
    return Verdict(True, "a variable that is in two cliques is in every clique between them.")
