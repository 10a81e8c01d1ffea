"""The Markov properties of a distribution on a graph (8.37, 8.38), and I, D and perfect maps (8.3.4)."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import networkx as nx

from ..errors import ModelError
from ..graphs.given import extension
from ..graphs.links import Links
from ..graphs.names import Statement, Verdict, with_nodes
from ..graphs.paths import separations
from ..graphs.undirected import linking
from ..runtime import notebook
from .joint import Independence, Joint


@dataclass(frozen=True)
class MarkovProperties:
    """Three verdicts. One that fails has the `Independence` that broke it as its `witness`."""

    pairwise: Verdict
    local: Verdict
    global_: Verdict

    def _repr_html_(self) -> str:
        return notebook.words(f"Pairwise? {self.pairwise}\nLocal? {self.local}\nGlobal? {self.global_}")


@dataclass(frozen=True, repr=False)
class MapCheck:
    """Whether a graph is an I map, a D map or both of a distribution, with a counterexample to each that fails."""

    i_counterexample: Independence | None  # the graph says independent, the numbers do not
    d_counterexample: Independence | None  # the numbers say independent, the graph does not

    @property
    def i_map(self) -> bool:
        return self.i_counterexample is None

    @property
    def d_map(self) -> bool:
        return self.d_counterexample is None

    @property
    def perfect(self) -> bool:
        return self.i_map and self.d_map

    def __repr__(self) -> str:
        lines = [
            "An I map." if self.i_map else f"Not an I map: the graph separates them, but {self.i_counterexample}",
            "A D map." if self.d_map else f"Not a D map: the graph does not show that {self.d_counterexample}",
        ]
        return "A perfect map." if self.perfect else "\n".join(lines)

    _repr_html_ = notebook.words


def _all_hold(checks: Iterable[Independence], success: str) -> Verdict:
    for check in checks:
        if not check:
            return Verdict(False, repr(check), check)
    return Verdict(True, success)


def _far_from(graph: Any, node: Hashable) -> tuple[list[Hashable], list[Hashable]]:
    """A node's parents or neighbours, and the other nodes that it should be independent of, given those."""
    near = list(graph.pred[node] if graph.is_directed() else graph.adj[node])
    excluded = {node, *near, *(nx.descendants(graph, node) if graph.is_directed() else ())}
    return near, [other for other in graph if other not in excluded]


def pairwise_property(joint: Joint, graph: Any) -> Verdict:
    def statements() -> Iterator[Statement]:
        for node in graph:
            near, far = _far_from(graph, node)
            yield from (
                Statement((node,), (other,), (*near, *(rest for rest in far if rest != other))) for other in far
            )

    rest = "its other non-descendants" if graph.is_directed() else "all the others"
    return _all_hold(map(joint.check, statements()), f"each node is independent of each unlinked one, given {rest}.")


def local_property(joint: Joint, graph: Any) -> Verdict:
    sides = ((node, *_far_from(graph, node)) for node in graph)
    checks = (joint.check(Statement((node,), tuple(far), tuple(near))) for node, near, far in sides if far)
    given = "its non-descendants, given its parents" if graph.is_directed() else "the rest, given its neighbours"
    return _all_hold(checks, f"each node is independent of {given}.")


def global_property(joint: Joint, graph: Any) -> Verdict:
    """On a DAG this is the local property, and on positive tables the pairwise one. Otherwise all are checked."""
    if graph.is_directed():
        verdict = local_property(joint, graph)
    elif joint.logs.min() > float("-inf"):
        verdict = pairwise_property(joint, graph)
    else:
        broken = check_map(joint, graph).i_counterexample
        verdict = _all_hold([] if broken is None else [broken], "")
    return Verdict(True, "every separation in the graph is an independence.") if verdict else verdict


def check_map(joint: Joint, graph: Any) -> MapCheck:
    holding, shown = joint.independences, set(separations(Links(graph), joint.variables.names))
    return MapCheck(joint.check_simplest(shown - holding), joint.check_simplest(holding - shown))


def perfect_map(joint: Joint, directed: bool) -> nx.Graph | None:
    """If there is a perfect map, its links and head-to-head meetings are forced. So build that graph and test it."""
    names = joint.variables.names
    separators = {frozenset(a + b): given for a, b, given in joint.independences}  # any one of each pair's will do
    graph = linking(names, (pair for pair in combinations(names, 2) if frozenset(pair) not in separators))
    if directed:
        graph = _orient(graph, separators)
    return graph if graph is not None and check_map(joint, graph).perfect else None


def _orient(skeleton: Any, separators: dict[frozenset[Hashable], tuple[Hashable, ...]]) -> Any:
    """A DAG with just the required head-to-head meetings, or None."""
    pattern, dag = skeleton.to_directed(), with_nodes(nx.DiGraph(), skeleton)
    for pair, given in separators.items():
        meetings = set(nx.common_neighbors(skeleton, *pair)).difference(given)
        pattern.remove_edges_from(product(meetings, pair))
    try:
        dag.add_edges_from(extension(pattern))
    except ModelError:
        return None
    return dag
