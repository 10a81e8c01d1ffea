"""The minimum cut of an image. The pixels whose values are already certain are left out of it."""

from typing import NamedTuple

import numpy as np

from ..errors import ModelError
from ..graphs.flows import new_network, second_states
from ..runtime import memory
from ..runtime.arrays import Flags, Floats, Floats2D, Int32s, Int32s2D
from ..runtime.compiling.decorators import inline_helper, kernel
from .field import Field

_BYTES_PER_PIXEL, _PIXELS_AT_ONCE = 40, 1 << 12
_SETTLED, _OPEN, _WAITING = range(3)


class _Grid(NamedTuple):
    """Flat images, as `Field.bordered` makes them. The border is settled, and pulls at nothing."""

    pull: Floats
    down: Floats
    right: Floats
    states: Int32s
    width: int


@inline_helper
def _link(weights: Floats, at: int) -> float:
    return weights[np.uint64(at if len(weights) > 1 else 0)]


@kernel
def _settle(grid: _Grid, waiting: Int32s) -> int:
    """Settle each pixel whose pull outweighs all its links to unsettled ones, and return how many are left.

    Every image of least energy has it on the side of its pull. So each link becomes a pull on the neighbour, who may
    then be settled too.
    """
    pull, down, right, states, width = grid
    left = 0
    for start in range(width, len(states) - width):
        count = int(states[start] == _WAITING)
        waiting[0], left = start, left + count
        while count:
            count -= 1
            at = waiting[np.uint64(count)]
            others = np.uint64(at - width), np.uint64(at - 1), np.uint64(at + 1), np.uint64(at + width)
            links = _link(down, at - width), _link(right, at - 1), _link(right, at), _link(down, at)
            own, against = pull[np.uint64(at)], 0.0
            for side in range(4):
                against += links[side] if states[others[side]] != _SETTLED else 0.0
            states[np.uint64(at)] = _OPEN
            if abs(own) > against:
                states[np.uint64(at)], left = _SETTLED, left - 1
                for side in range(4):
                    other = others[side]
                    if states[other] != _SETTLED:
                        pull[other] += links[side] if own > 0 else -links[side]
                    if states[other] == _OPEN:
                        states[other], waiting[np.uint64(count)] = _WAITING, other
                        count += 1
    return left


@kernel
def _list_links(grid: _Grid, first: int, end: int, nodes: int, ends: Int32s2D, arcs: Floats2D) -> tuple[int, int]:
    """Number some open pixels, in their `states` and from 1, and list their links to earlier ones.

    Between opposite pulls, as much flow as fits is sent at once. Returns the counts of nodes so far, and of the links.
    """
    pull, down, right, states, width = grid
    count = 0
    for at in range(first, end):
        if states[at] != _SETTLED:
            for other, link in (at - width, _link(down, at - width)), (at - 1, _link(right, at - 1)):
                if states[other] != _SETTLED:
                    own, theirs = pull[at], pull[other]
                    flow = max(min(own, -theirs, link), 0.0) - max(min(-own, theirs, link), 0.0)
                    pull[at], pull[other] = own - flow, theirs + flow
                    ends[0, count], ends[1, count] = states[other] - 1, nodes
                    arcs[0, count], arcs[1, count] = link - flow, link + flow
                    count += 1
            states[at] = nodes = nodes + 1
    return nodes, count


def cut_image(field: Field) -> Flags:
    """The image of least energy. Halved, (8.42) costs beta for a broken link and gains the pull for a +1."""
    if (least := min(field.down.min(initial=0), field.right.min(initial=0))) < 0:
        raise ModelError(f"A graph cut needs beta of 0 or more, not {least:g}. The other methods take any beta.")
    rows, columns = field.observed.shape
    memory.require(_BYTES_PER_PIXEL * (rows + 2) * (columns + 2), "The pixels of the cut")
    pull = field.pull()
    if not (field.down.any() or field.right.any()):  # no links: a cut would only lose the input where there is a tie
        return np.where(pull == 0, field.observed, pull > 0)
    pull, down, right = map(field.bordered, (pull, field.down, field.right))
    grid = _Grid(pull, down, right, np.zeros(len(pull), np.int32), columns + 2)
    field.inside(grid.states)[:] = _WAITING
    count = _settle(grid, np.empty(len(pull), np.int32))
    network, nodes = new_network((count,), 2 * count)
    high = pull > 0
    if count:
        room, numbered = 2 * min(count, _PIXELS_AT_ONCE), 0
        ends, arcs = np.empty((2, room), np.int32), np.empty((2, room))
        for first in range(0, len(pull), _PIXELS_AT_ONCE):
            numbered, links = _list_links(grid, first, min(first + _PIXELS_AT_ONCE, len(pull)), numbered, ends, arcs)
            if links:
                network.add_edges(*ends[:, :links].view(np.uint32), *arcs[:, :links])
        is_open = grid.states != _SETTLED
        high[is_open] = second_states(network, nodes, pull[is_open])
    return field.inside(high).copy()
