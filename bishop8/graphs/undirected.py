"""Cliques, moralisation (8.3.4) and triangulation (8.4.6)."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain, combinations
from typing import Any, ClassVar, Literal, TypeVar

import networkx as nx
import numpy as np

from ..errors import ModelError, TooLargeError
from ..model.acyclic import topological_order
from ..model.variables import Variables, starts_of
from ..runtime.wording import listing
from .directed import with_families
from .display import graph_html, links_text
from .names import Statement, Verdict, nodes_in, with_nodes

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

    _families: list[tuple[Hashable, ...]]  # each node after its parents, whatever has been edited since
    _fields = "moral_links", "lost_independences"

    @cached_property
    def _lost(self) -> list[Statement]:
        dag: Any = with_families({family[-1]: family[:-1] for family in self._families})
        rank = {node: position for position, node in enumerate(topological_order(dag._adj))}
        added = (link for link in moral_graph(dag).edges if not (dag.has_edge(*link) or dag.has_edge(*link[::-1])))
        # A node's parents separate it from every earlier node that is not among them.
        ordered = (sorted(link, key=rank.__getitem__) for link in added)
        return [Statement((a,), (b,), tuple(dag._pred[b])) for a, b in ordered]

    @cached_property
    def moral_links(self) -> list[tuple[Hashable, Hashable]]:
        return [(a, b) for (a,), (b,), _ in self._lost]

    @cached_property
    def lost_independences(self) -> list[Statement]:
        return list(self._lost)

    def _repr_html_(self) -> str:
        added = getattr(self, "moral_links", None)  # networkx makes subgraphs of this class too
        return graph_html(self, "" if added is None else links_text("Moral links", added))


Moral = TypeVar("Moral", bound=MoralGraph)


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
    def of(
        cls, cliques: list[tuple[Hashable, ...]], tree: Callable[[], nx.Graph], make: Callable[[], "ChordalGraph"]
    ) -> "ChordalGraph":
        """The graph with these cliques. Its `tree()`, and all else from `make()`, wait until they are first used.

        networkx's dicts take several times as long to make as the cliques do.
        """
        check_link_count(cliques)
        graph = object.__new__(cls)
        graph.__dict__.update(cliques=cliques, treewidth=max(map(len, cliques), default=1) - 1, _make=make, _tree=tree)
        return graph

    def _with_tree(self) -> dict[str, Any]:
        own = self.__dict__
        if (tree := own.get("_tree")) is not None:
            own.setdefault("junction_tree", tree())
            own.pop("_tree", None)
        return own

    def _whole(self) -> dict[str, Any]:
        own = self._with_tree()
        if (make := own.get("_make")) is not None:
            for name, value in vars(make()).items():
                if not isinstance(getattr(type(self), name, None), cached_property):  # those are views of the other
                    own.setdefault(name, value)
            own.pop("_make", None)
        return own

    def __getstate__(self) -> dict[str, Any]:
        return self._whole()

    def __dir__(self) -> Iterable[str]:
        self._whole()
        return super().__dir__()

    def __getattr__(self, name: str) -> Any:
        if name not in (own := self._with_tree() if name == "junction_tree" else self._whole()):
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


def linking(nodes: Iterable[Hashable], scopes: Iterable[Sequence[Hashable]], kind: type = nx.Graph, **data: Any) -> Any:
    """The undirected graph in which the variables of each scope are all linked. Each link has the attributes `data`."""
    check_link_count(scopes := list(scopes))
    graph = with_nodes(kind(), chain(nodes, chain.from_iterable(scopes)))
    near = graph._adj
    for scope in scopes:
        for a, b in combinations(scope, 2):
            if b not in near[a]:
                near[a][b] = near[b][a] = data.copy()
    return graph


def moral_graph(dag: Any) -> nx.Graph:
    return linking(dag, [(*dag._pred[node], node) for node in dag])


def moralized(dag: Any, kind: type[Moral], **data: Any) -> Moral:
    """The moral graph, with a mark on each link that it added."""
    parents = dag._pred
    moral = linking(dag, families := [(*parents[node], node) for node in dag], kind, **data)
    moral._families, near = families, moral._adj
    for own in parents.values():
        if len(own) > 1:
            for a, b in combinations(own, 2):
                if a not in parents[b] and b not in parents[a]:
                    near[a][b]["added"] = "moral"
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


def kind_of(graph: Any, scopes: Iterable[Sequence[Hashable]] | None) -> Literal["tree", "polytree", "loopy"]:
    """The kinds of figure 8.39. With the `scopes` of a factor graph, its factors count as nodes."""
    if scopes is not None:
        graph = nx.Graph(((0, at), (1, variable)) for at, scope in enumerate(scopes) for variable in scope)
    links = sum(map(len, graph._adj.values())) // (1 if graph.is_directed() else 2)
    parts = nx.number_weakly_connected_components if graph.is_directed() else nx.number_connected_components
    if links and (links >= len(graph) or links > len(graph) - parts(graph)):
        return "loopy"
    return "polytree" if graph.is_directed() and max(map(len, graph._pred.values()), default=0) > 1 else "tree"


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
