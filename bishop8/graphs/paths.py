"""Separation and d-separation (8.2.2, 8.3.1), with the paths that decide them.

Dependence travels along paths. In an undirected graph an observed node blocks a path. In a directed one
that holds where the arrows meet tail-to-tail or head-to-tail. Where they meet head-to-head it is the other
way round: the path is blocked unless the node, or one of its descendants, is observed.

networkx gives the verdict alone, so the search here is our own: it also returns the path.
"""

import heapq
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, count, islice, pairwise
from typing import Any

import networkx as nx
import numpy as np

from ..errors import ModelError, TooLargeError
from ..runtime import notebook
from ..runtime.arrays import Integers2D
from ..runtime.wording import listing
from . import searching
from .links import Links
from .names import Statement, written

# Finding each further path takes a search from every node of the last, so listing stops at this much work.
_MOST_LISTING_WORK = 3_000_000
_NODES_WRITTEN, _PATHS_IN_NOTEBOOK = 24, 3
_MOST_NODES_LISTED = 12


@dataclass(frozen=True)
class Meeting:
    """What a path does at an inner node. `kind` is tail-to-tail, head-to-tail, head-to-head or undirected."""

    node: Hashable
    kind: str
    blocks: bool
    reason: str


@dataclass(frozen=True)
class Path:
    nodes: tuple[Hashable, ...]
    arrows: tuple[str, ...]
    meetings: tuple[Meeting, ...]

    @cached_property
    def active(self) -> bool:
        return not any(meeting.blocks for meeting in self.meetings)

    def __str__(self) -> str:
        hops = [f" {arrow} {node}" for arrow, node in zip(self.arrows, self.nodes[1:], strict=True)]
        if len(hops) > _NODES_WRITTEN:
            hops[_NODES_WRITTEN - 1 : -1] = [" ..."]
        return f"{self.nodes[0]}{''.join(hops)}"

    def explain(self) -> str:
        deciding = [meeting.reason for meeting in self.meetings if self.active or meeting.blocks]
        if len(deciding) > _NODES_WRITTEN:
            deciding[_NODES_WRITTEN:] = [f"and so on, at {len(deciding) - _NODES_WRITTEN:,} more nodes"]
        lines = [f"    {reason}" for reason in deciding or ["a direct link, which nothing can block"]]
        return "\n".join([f"{'Active' if self.active else 'Blocked'}: {self}", *lines])


def _room_to_search(links: Links) -> tuple[Integers2D, Integers2D]:
    count = len(links.names)
    return np.zeros((searching.SCRATCH_ROWS, count), np.int64), np.empty((2 * count, 3), np.int64)


class Separation:
    """True if every path is blocked. If not, `path` is a shortest active one, as nodes from `a` to `b`."""

    def __init__(self, links: Links, statement: Statement, parameters: Iterable[Hashable] = ()) -> None:
        """These `parameters`, and the graph's own, are deterministic, and so count as observed."""
        self._links, (self.a, self.b, self.given) = links, statement
        fixed = *links.parameters, *parameters
        self.parameters = set(fixed)
        if fixed and (asked := self.parameters.intersection(self.a + self.b)):
            raise ModelError(
                f"The parameter {listing(asked)} is deterministic and counts as observed, so it cannot be asked about."
            )
        self.observed = self.parameters.union(self.given)
        self._ends = links.positions(self.a), links.positions(self.b), links.positions(self.given + fixed)
        self.path = self._shortest_active()

    @cached_property
    def graph(self) -> Any:
        """A copy of the graph that was asked about."""
        graph = self._links.graph()
        nx.set_node_attributes(graph, dict.fromkeys(self.parameters, True), "parameter")
        return graph

    def _shortest_active(
        self, start: Sequence[Hashable] = (), not_next: Collection[Hashable] = ()
    ) -> list[Hashable] | None:
        """The shortest active path that begins with `start`, and goes on to none of `not_next`."""
        links = self._links
        ends = searching.Ends(*self._ends, links.positions(start), links.positions(not_next))
        scratch, steps = _room_to_search(links)
        length = searching.shortest_active(links.parents, links.children, links.is_directed, ends, scratch, steps)
        self._opener, rest = scratch[searching.OPENER], scratch[searching.WAITING, :length].tolist()
        return [*start, *map(links.names.__getitem__, reversed(rest))] if length else None

    def _active_paths(self) -> Iterator[list[Hashable]]:
        """All of them, shortest first, by Yen's method: each is the best way to branch off an earlier one."""
        order = count()
        waiting: list[Any] = [(0, next(order), self.path, 0, set())] if self.path else []
        while waiting:
            _, _, path, fork, taken = heapq.heappop(waiting)
            yield path
            for at in range(fork, len(path)):
                not_next = {path[at], *(taken if at == fork else ())}
                if found := self._shortest_active(path[:at], not_next):
                    heapq.heappush(waiting, (len(found), next(order), found, at, not_next))

    def __bool__(self) -> bool:
        return self.path is None

    def __repr__(self) -> str:
        verb = "d-separated" if self._links.is_directed else "separated"
        negation = "" if self else "not "
        return f"{written(self.a)} and {written(self.b)} are {negation}{verb} given {written(self.given)}."

    def _repr_html_(self) -> str:
        return notebook.words(self.explain(_PATHS_IN_NOTEBOOK))

    def _meeting(self, node: Hashable, heads: int) -> Meeting:
        is_observed = node in self.observed
        status = "observed" if is_observed else "not observed"
        if node in self.parameters:
            status = "a parameter, which counts as observed"
        if not self._links.is_directed:
            return Meeting(node, "undirected", is_observed, f"{node} is {status}")
        kind, blocks = ("tail-to-tail", "head-to-tail", "head-to-head")[heads], is_observed
        opener = self._opener[self._links.index[node]]
        if heads == 2 and (blocks := not opener):
            status = "neither it nor any descendant is observed"
        elif heads == 2 and not is_observed:
            status = f"its descendant {self._links.names[opener - 1]} is observed"
        outcome = "blocks the path" if blocks else "opens the path" if heads == 2 else "lets the path through"
        return Meeting(node, kind, blocks, f"{node} is {kind} and {status}, so it {outcome}")

    def describe(self, nodes: Sequence[Hashable]) -> Path:
        """What happens along one path."""
        arrows = [
            "-" if not self._links.is_directed else "->" if link[0] in self._links.parents_of(link[1]) else "<-"
            for link in pairwise(nodes)
        ]
        heads = [(before == "->") + (after == "<-") for before, after in pairwise(arrows)]
        return Path(tuple(nodes), tuple(arrows), tuple(map(self._meeting, nodes[1:-1], heads)))

    def _shortest_paths(self) -> Iterator[list[Hashable]]:
        """Active or not, from a source before `a` to a sink after `b`, never passing through those."""
        skeleton, source, sink, a, b = nx.DiGraph(), object(), object(), set(self.a), set(self.b)
        links = (link for u in self._links for v in self._links.children_of(u) for link in ((u, v), (v, u)))
        skeleton.add_edges_from((u, v) for u, v in links if u not in b and v not in a)
        skeleton.add_edges_from([(source, node) for node in self.a] + [(node, sink) for node in self.b])
        if nx.has_path(skeleton, source, sink):
            yield from (found[1:-1] for found in nx.shortest_simple_paths(skeleton, source, sink))

    def all_paths(self) -> Iterator[Path | None]:
        """The active paths, then the blocked. None stands for paths that it would take too long to list."""
        work, listed = 0, set()
        for nodes in map(tuple, chain(self._active_paths(), self._shortest_paths())):
            if nodes not in listed:
                listed.add(nodes)
                yield self.describe(nodes)
            if (work := work + len(nodes) * len(self._links)) > _MOST_LISTING_WORK:
                yield None
                return

    def paths(self, most: int = 10) -> list[Path]:
        """Up to `most` paths between the two sides. A blocked one is listed only after every active one."""
        return [path for path in islice(self.all_paths(), max(most, 0)) if path is not None]

    def explain(self, most: int = 10) -> str:
        """The verdict, and for up to `most` paths where each is blocked or why it is open."""
        found = list(islice(self.all_paths(), max(most, 0) + 1))
        lines = [repr(self), *(path.explain() for path in found[:most] if path is not None)]
        if not found:
            lines.append("No path joins them.")
        elif len(found) > most or found[-1] is None:
            lines.append("Any further paths are not listed" + ("; all are blocked." if self else "."))
        return "\n".join(lines)


def separations(links: Links, order: Iterable[Hashable] | None = None) -> list[Statement]:
    """Every pair of random nodes, with every set of the others that separates it. They come in `order`, if given."""
    nodes = [node for node in (links if order is None else order) if node not in links.parameters]
    if len(nodes) > _MOST_NODES_LISTED:
        raise TooLargeError(
            f"Listing every independence is limited to {_MOST_NODES_LISTED} nodes, and this graph has {len(nodes):,}. "
            "Ask about one with d_separation or separation."
        )
    pairs, found = list(combinations(nodes, 2)), []
    graph = links.parents, links.children, links.is_directed
    ends, room = links.positions(list(chain.from_iterable(pairs))).reshape(-1, 2), _room_to_search(links)
    sides = [((a,), (b,)) for a, b in pairs]
    for size in range(len(nodes) - 1):
        givens = list(combinations(nodes, size))
        observed = links.positions([node for given in givens for node in (*given, *links.parameters)])
        runs = searching.Runs(np.arange(len(givens) + 1) * (size + len(links.parameters)), observed)
        is_separated = np.zeros((len(pairs), len(givens)), bool)
        searching.mark_separated(*graph, ends, runs, *room, is_separated)
        found += [Statement(*sides[pair], givens[run]) for pair, run in np.argwhere(is_separated).tolist()]
    return found
