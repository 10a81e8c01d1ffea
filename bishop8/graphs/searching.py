"""The compiled search for an active path (8.2.2). Nodes go by position."""

from collections.abc import Collection, Hashable, Mapping
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Flags2D, Integers, Integers2D
from ..runtime.compiling.decorators import helper, kernel

NOBODY = -1
# The rows of a search's scratch, which start as zeros. A step's columns are its node, whether the path came in by an
# arrow's head, and the step before.
OPENER, MARKS, WAITING, SCRATCH_ROWS = range(4)
_OBSERVED, _GOAL, _BARRED, _BY_TAIL, _BY_HEAD = 1, 2, 4, 8, 16


class Runs(NamedTuple):
    """Node n has `members[start[n]:start[n + 1]]`."""

    start: Integers
    members: Integers


def runs_of(lists: Mapping[Hashable, Collection[Hashable]], index: Mapping[Hashable, int]) -> Runs:
    """Each node's list, with the nodes in the order of `index`."""
    runs = list(map(lists.__getitem__, index))
    start = np.fromiter(accumulate(map(len, runs), initial=0), np.int64, len(runs) + 1)
    return Runs(start, np.fromiter(map(index.__getitem__, chain.from_iterable(runs)), np.int64, start.item(-1)))


class Ends(NamedTuple):
    """A path goes from `a` to `b`. If it must begin with `start`, it goes on to none of `not_next`."""

    a: Integers
    b: Integers
    observed: Integers
    start: Integers
    not_next: Integers


@helper
def _is_acyclic(parents: Runs, children: Runs, unmet: Integers, ready: Integers) -> bool:
    """Whether every node can be met after all its parents."""
    count = taken = 0
    for node in range(len(unmet)):
        unmet[node], ready[count] = parents.start[node + 1] - parents.start[node], node
        count += unmet[node] == 0
    while taken < count:
        for link in range(children.start[ready[taken]], children.start[ready[taken] + 1]):
            unmet[children.members[link]] -= 1
            if unmet[children.members[link]] == 0:
                ready[count] = children.members[link]
                count += 1
        taken += 1
    return count == len(unmet)


@kernel
def _turn_round(parents: Runs, children: Runs, scratch: Integers2D) -> bool:
    """Fill in each node's children, in order, and say if there is no cycle. Their `start` begins as zeros."""
    for parent in parents.members:
        children.start[parent] += 1
    for node in range(1, len(children.start)):
        children.start[node] += children.start[node - 1]
    for child in range(len(parents.start) - 2, -1, -1):
        for link in range(parents.start[child], parents.start[child + 1]):
            children.start[parents.members[link]] -= 1
            children.members[children.start[parents.members[link]]] = child
    return _is_acyclic(parents, children, scratch[0], scratch[1])


def turned_round(parents: Runs) -> tuple[Runs, bool]:
    """Each node's children, in rising order, and whether there is no cycle."""
    children = Runs(np.zeros(len(parents.start), np.int64), np.empty(len(parents.members), np.int64))
    return children, _turn_round(parents, children, np.empty((2, len(parents.start) - 1), np.int64))


@helper
def _find_openers(parents: Runs, observed: Integers, opener: Integers, waiting: Integers) -> None:
    """For each node that is observed or has an observed descendant, one more than the nearest such."""
    count = 0
    for node in observed:
        if not opener[node]:
            opener[node], waiting[count] = node + 1, node
            count += 1
    taken = 0
    while taken < count:
        node = waiting[taken]
        taken += 1
        for link in range(parents.start[node], parents.start[node + 1]):
            parent = parents.members[link]
            if not opener[parent]:
                opener[parent], waiting[count] = opener[node], parent
                count += 1


@helper
def _mark(marks: Integers, nodes: Integers, mark: int) -> None:
    for node in nodes:
        marks[node] |= mark


@helper
def _go_on(links: Runs, step: int, by_head: bool, marks: Integers, closed: int, steps: Integers2D, count: int) -> int:
    """Add a step along each link to a node that has not been reached in that way. Returns the number of steps."""
    node, reached = steps[step, 0], _BY_HEAD if by_head else _BY_TAIL
    for link in range(links.start[node], links.start[node + 1]):
        other = links.members[link]
        if not marks[other] & (reached | closed):
            marks[other] |= reached
            steps[count, 0], steps[count, 1], steps[count, 2] = other, by_head, step
            count += 1
    return count


@helper
def _shortest_active(
    parents: Runs, children: Runs, is_directed: bool, ends: Ends, scratch: Integers2D, steps: Integers2D
) -> int:
    """The number of nodes that follow `start` on the path, or 0. They are left in the row `WAITING`, last first.

    Breadth first over (node, whether we came in by an arrow's head). The shortest trail repeats no node. In an
    undirected graph a node's neighbours are its children, and it has no parents.
    """
    opener, marks, path, count = scratch[OPENER], scratch[MARKS], scratch[WAITING], 0
    _find_openers(parents, ends.observed, opener, path)
    _mark(marks, ends.observed, _OBSERVED)
    _mark(marks, ends.b, _GOAL)
    _mark(marks, ends.not_next, _BARRED)
    _mark(marks, ends.a, _BY_TAIL | _BY_HEAD)
    _mark(marks, ends.start, _BY_TAIL | _BY_HEAD)
    if len(ends.start):
        last, count = ends.start[len(ends.start) - 1], 1
        steps[0, 0], steps[0, 1], steps[0, 2] = last, 0, NOBODY
        for link in range(parents.start[last], parents.start[last + 1]):
            if len(ends.start) > 1 and parents.members[link] == ends.start[len(ends.start) - 2]:
                steps[0, 1] = 1
    else:
        for node in ends.a:
            if not marks[node] & _BARRED:
                steps[count, 0], steps[count, 1], steps[count, 2] = node, 0, NOBODY
                count += 1
    step = 0
    while step < count:
        node, closed = steps[step, 0], _BARRED if step == 0 and len(ends.start) else 0
        if marks[node] & _GOAL:
            length = 0
            while step != NOBODY and (step or not len(ends.start)):
                path[length], step = steps[step, 0], steps[step, 2]
                length += 1
            return length
        if not marks[node] & _OBSERVED:
            count = _go_on(children, step, is_directed, marks, closed, steps, count)
        if opener[node] > 0 if steps[step, 1] else not marks[node] & _OBSERVED:
            count = _go_on(parents, step, False, marks, closed, steps, count)
        step += 1
    return 0


@kernel
def shortest_active(
    parents: Runs, children: Runs, is_directed: bool, ends: Ends, scratch: Integers2D, steps: Integers2D
) -> int:
    return _shortest_active(parents, children, is_directed, ends, scratch, steps)


@kernel
def mark_separated(
    parents: Runs, children: Runs, is_directed: bool, pairs: Integers2D, observed: Runs, scratch: Integers2D,
    steps: Integers2D, is_separated: Flags2D,
) -> None:  # fmt: skip
    """For each pair of nodes, and each run of observed nodes that has neither of them."""
    for pair in range(len(pairs)):
        ends = pairs[pair]
        for run in range(len(observed.start) - 1):
            given, is_asked = observed.members[observed.start[run] : observed.start[run + 1]], True
            for node in given:
                is_asked = is_asked and node != ends[0] and node != ends[1]
            if is_asked:
                for node in range(scratch.shape[1]):
                    scratch[OPENER, node] = scratch[MARKS, node] = 0
                question = Ends(ends[:1], ends[1:], given, ends[:0], ends[:0])
                is_separated[pair, run] = not _shortest_active(parents, children, is_directed, question, scratch, steps)
