"""The maximal cliques, by Bron and Kerbosch's search with Tomita's pivots. networkx's takes several times as long."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..errors import TooLargeError
from ..runtime.arrays import Integers, Integers2D
from ..runtime.compiling.decorators import helper, kernel
from .searching import Runs, runs_of, turned_round

MOST_CLIQUES = 1_000_000
_WORK_PER_CALL = 5_000_000

# At each depth the stack has the nodes that are linked to all those chosen so far. From `_FIRST` come those that were
# tried already, from `_NEXT` those to try, and from `_LAST` to `_END` those that may only join a later choice.
_FIRST, _NEXT, _LAST, _END, _CHOSEN, _COLUMNS = range(6)


class _Search(NamedTuple):
    """`rank` has each node's place at depth 0, where those with the fewest neighbours come first."""

    rank: Integers
    stack: Integers
    levels: Integers2D


@helper
def _is_linked(links: Runs, a: int, b: int) -> bool:
    low, high = links.start[a], links.start[a + 1]
    while low < high:
        middle = (low + high) >> 1
        if links.members[middle] < b:
            low = middle + 1
        else:
            high = middle
    return low < links.start[a + 1] and links.members[low] == b


@helper
def _choose_next(links: Runs, search: _Search, depth: int) -> None:
    """Fill the next level with the neighbours of this one's next node."""
    stack, level, below = search.stack, search.levels[depth], search.levels[depth + 1]
    node, top = stack[level[_NEXT]], level[_END]
    below[_FIRST] = top
    for is_new in range(2):
        below[_NEXT] = top
        if depth == 0:
            for link in range(links.start[node], links.start[node + 1]):
                if (search.rank[links.members[link]] > level[_NEXT]) == is_new:
                    stack[top] = links.members[link]
                    top += 1
        else:
            for at in range(level[_NEXT] if is_new else level[_FIRST], level[_END] if is_new else level[_NEXT]):
                if _is_linked(links, node, stack[at]):
                    stack[top] = stack[at]
                    top += 1
    below[_END], level[_CHOSEN] = top, node
    level[_NEXT] += 1


@helper
def _leave_out_pivots_neighbours(links: Runs, stack: Integers, level: Integers) -> int:
    """A maximal clique has the pivot, or a node that is not linked to it. Returns the work done."""
    pivot, most, work, count = 0, -1, 0, level[_END] - level[_NEXT]
    for at in range(level[_FIRST], level[_END]):
        linked = 0
        for other in range(level[_NEXT], level[_END]):
            linked += _is_linked(links, stack[at], stack[other])
        work += count
        if linked > most:
            pivot, most = stack[at], linked
        if most >= count - (at >= level[_NEXT]):
            break
    last = level[_NEXT]
    for at in range(level[_NEXT], level[_END]):
        if not _is_linked(links, pivot, stack[at]):
            stack[last], stack[at] = stack[at], stack[last]
            last += 1
    level[_LAST] = last
    return work


@kernel
def _search_on(links: Runs, search: _Search, depth: int, found: Runs) -> tuple[int, int]:
    """Go on until `found` is full or it is time to pause. Returns the depth, -1 at the end, and the cliques' count."""
    levels, count, work = search.levels, 0, 0
    while depth >= 0 and work < _WORK_PER_CALL and found.start[count] + depth < len(found.members):
        if levels[depth, _NEXT] == levels[depth, _LAST]:
            depth -= 1
            continue
        _choose_next(links, search, depth)
        below = levels[depth + 1]
        work += below[_END] - levels[depth, _FIRST] if depth else 1
        if below[_END] > below[_FIRST]:
            work += _leave_out_pivots_neighbours(links, search.stack, below)
            depth += 1
            continue
        for each in range(depth + 1):  # in rising order
            at = found.start[count] + each
            while at > found.start[count] and found.members[at - 1] > levels[each, _CHOSEN]:
                found.members[at] = found.members[at - 1]
                at -= 1
            found.members[at] = levels[each, _CHOSEN]
        found.start[count + 1] = found.start[count] + depth + 1
        count += 1
    return depth, count


def _cliques(links: Runs) -> Iterator[list[int]]:
    """Each node's neighbours are in rising order."""
    order = (links.start[1:] - links.start[:-1]).argsort()
    count = len(order)
    room = count + len(links.members)  # enough, since a chosen node has no fewer neighbours than the first one
    search = _Search(order.argsort(), np.empty(room, np.int64), np.zeros((count + 1, _COLUMNS), np.int64))
    search.stack[:count] = order
    search.levels[0, _LAST] = search.levels[0, _END] = count
    depth, found = 0, Runs(np.zeros(room + 2, np.int64), np.empty(room + 1, np.int64))
    while depth >= 0:
        depth, count = _search_on(links, search, depth, found)
        start = found.start[: count + 1].tolist()
        members = found.members[: start[-1]].tolist()
        yield from [members[first:end] for first, end in pairwise(start)]


def bounded(cliques: Iterable[list[Any]]) -> list[list[Any]]:
    found = list(islice(cliques, MOST_CLIQUES + 1))
    if len(found) > MOST_CLIQUES:
        raise TooLargeError(f"The graph has more than {MOST_CLIQUES:,} cliques.")
    return found


def maximal_cliques(graph: Any) -> list[tuple[Hashable, ...]]:
    """In the graph's order of nodes, so the same on every run. No node is linked to itself."""
    nodes = list(graph)
    links, _ = turned_round(runs_of(graph._adj, dict(zip(nodes, range(len(nodes)), strict=True))))
    name = nodes.__getitem__
    return [tuple(map(name, clique)) for clique in sorted(bounded(_cliques(links)))]
