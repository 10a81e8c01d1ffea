"""The exact treewidth (8.4.6). networkx has only upper bounds.

A connected set of nodes can be eliminated within a width if its border is no larger than that, and it is one node with
other such sets around it (Arnborg, Corneil and Proskurowski, 1987). As Tamaki (2017) does, the search builds only the
sets that can be. Choices in distant parts of a graph then add up, where those among whole orders would multiply.
"""

import heapq
from collections.abc import Iterator
from typing import Any

import networkx as nx

from ..errors import TooLargeError

# In pairs of sets compared, over the whole search. A set counts once more for each `_NODES_PER_STEP` in its graph.
MOST_WORK, _NODES_PER_STEP = 150_000_000, 500
_STEPS_PER_SET = 100  # to make a new one

_Links = dict[int, frozenset[int]]


def _eliminate(links: _Links, node: int) -> frozenset[int]:
    neighbours = links.pop(node)
    for other in neighbours:
        links[other] = (links[other] | neighbours) - {node, other}
    return neighbours


def _is_almost_simplicial(links: _Links, node: int) -> bool:
    """Whether its neighbours are all linked to each other, leaving aside at most one of them."""
    gaps = [len(links[node] - links[other]) - 1 for other in links[node]]
    return sum(gaps) == 2 * max(gaps, default=0)


def _reduce(links: _Links, width: int) -> None:
    """Eliminate the nodes that need no search. Each such step leaves a minor, which is never wider."""
    waiting = list(links)
    while waiting:
        node = waiting.pop()
        if node in links and len(links[node]) <= width and _is_almost_simplicial(links, node):
            waiting += _eliminate(links, node)


def _members(nodes: int) -> Iterator[int]:
    while nodes:
        yield (last := nodes.bit_length() - 1)
        nodes ^= 1 << last


class _Search:
    """Sets of nodes are the bits of a number."""

    width = work = 0

    def _spend(self, steps: int, count: int) -> None:
        self.work += steps * (1 + count // _NODES_PER_STEP)
        if self.work > MOST_WORK:
            raise TooLargeError(
                f"The treewidth is at least {self.width}, but the search for it is too long. "
                "triangulate(graph).treewidth is an upper bound."
            )

    def fits(self, links: _Links) -> bool:
        """Whether a connected graph can be eliminated within the width."""
        width, count = self.width, len(links)
        if count <= width + 1 or min(map(len, links.values())) > width:
            return count <= width + 1
        self._spend(_STEPS_PER_SET * count, count)
        place = {node: at for at, node in enumerate(links)}
        near = [sum(1 << place[other] for other in own) for own in links.values()]
        # Around each node, the unions of sets that touch it and not each other, by their borders. Unions with one
        # border are merged, which costs nothing. Otherwise many sets with the same border would join in every subset.
        around = [{1 << node: 0} for node in range(count)]
        waiting: list[tuple[int, int, int]] = []
        seen: set[int] = set()

        def offer(node: int, others: int, border: int) -> None:
            inside = others | 1 << node
            if (border := (border | near[node]) & ~inside).bit_count() <= width:
                reach = inside | border
                for other in _members(border):
                    if near[other] | reach == reach:  # so it can follow at no cost
                        inside |= 1 << other
                if inside not in seen:
                    seen.add(inside)
                    heapq.heappush(waiting, (-inside.bit_count(), inside, reach ^ inside))

        for node in range(count):
            offer(node, 0, 0)
        while waiting:
            _, inside, border = heapq.heappop(waiting)  # the largest, which is nearest to an answer
            if count - inside.bit_count() <= width + 1:
                return True
            reach = inside | border
            for node in _members(border):
                known, grown = around[node], {}
                unions = [
                    (edge | border, others | inside) for edge, others in known.items()
                    if not others & reach and (edge | border).bit_count() <= width + 1
                ]  # fmt: skip
                self._spend(len(known) + _STEPS_PER_SET * len(unions), count)
                for edge, others in unions:
                    if others & ~(before := known.get(edge, 0)):
                        grown[edge] = known[edge] = others | before
                for edge, others in grown.items():
                    offer(node, others, edge)
        return False


def least_width(graph: Any) -> int:
    """The least width, tried in turn, within which each connected part can be eliminated."""
    search, place = _Search(), {node: at for at, node in enumerate(graph)}  # numbers hash alike on every run
    for part in nx.connected_components(graph):
        links = {place[node]: frozenset(map(place.__getitem__, graph._adj[node])) for node in part}
        _reduce(links := dict(sorted(links.items())), search.width)
        while not search.fits(links):
            search.width += 1
            _reduce(links, search.width)
    return search.width
