"""The compiled search for links that keep clear of the nodes. Lengths are in points.

An arc is five rows: the four points of a cubic Bezier curve, and the tip of its arrowhead.
"""

import math
from typing import NamedTuple

from ...runtime.arrays import Flags, Floats, Floats2D, Integers2D
from ...runtime.compiling.decorators import helper, kernel

ARC_ROWS, TIP = 5, 4
SPACING, MOST_POINTS = 3.0, 300  # of the points that stand for one piece of a curve
_BENDS = (0.0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45, 0.6, -0.6, 0.9, -0.9)
_CLEARANCE, _GAP_AT_ENDS = 5.0, 0.4


class Bodies(NamedTuple):
    """The nodes as obstacles: ellipses, diamonds or rectangles."""

    centres: Floats2D
    sizes: Floats2D
    is_round: Flags
    is_diamond: Flags


class Wishes(NamedTuple):
    """For each link. One that `has_other` route is only tried with its gentlest bend."""

    ends: Integers2D
    arrowhead: Floats
    must_bend: Flags
    has_other: Flags


@helper
def _covers(bodies: Bodies, node: int, x: float, y: float, margin: float) -> bool:
    across = abs(x - bodies.centres[node, 0]) / (bodies.sizes[node, 0] / 2 + margin)
    up = abs(y - bodies.centres[node, 1]) / (bodies.sizes[node, 1] / 2 + margin)
    if bodies.is_round[node]:
        return bool(across * across + up * up < 1)
    return bool((across + up if bodies.is_diamond[node] else max(across, up)) < 1)


@helper
def _blossom(bodies: Bodies, tail: int, head: int, bend: float, s: float, t: float) -> tuple[float, float]:
    """That of the parabola between two centres. With s equal to t, it is a point on the parabola."""
    x0, y0, x2, y2 = bodies.centres[tail, 0], bodies.centres[tail, 1], bodies.centres[head, 0], bodies.centres[head, 1]
    x1, y1 = (x0 + x2) / 2 - bend * (y2 - y0), (y0 + y2) / 2 + bend * (x2 - x0)
    a, b, c = (1 - s) * (1 - t), s * (1 - t) + t * (1 - s), s * t
    return a * x0 + b * x1 + c * x2, a * y0 + b * y1 + c * y2


@helper
def _first_outside(bodies: Bodies, tail: int, head: int, bend: float, steps: int, start: int, way: int) -> int:
    """Going one `way` along the parabola, the first step that is clear of both its nodes, or else the `start`."""
    for step in range(start, start + way * (steps + 1), way):
        x, y = _blossom(bodies, tail, head, bend, step / steps, step / steps)
        if not (_covers(bodies, tail, x, y, _GAP_AT_ENDS) or _covers(bodies, head, x, y, _GAP_AT_ENDS)):
            return step
    return start


@helper
def _make_arc(bodies: Bodies, tail: int, head: int, bend: float, arrowhead: float, arc: Floats2D) -> None:
    """A parabola from one node's edge to the other's, which is straight if `bend` is 0."""
    centres = bodies.centres
    steps = min(int(3 * math.hypot(centres[head, 0] - centres[tail, 0], centres[head, 1] - centres[tail, 1])), 3000) + 7
    first = _first_outside(bodies, tail, head, bend, steps, 0, 1)
    stop = _first_outside(bodies, tail, head, bend, steps, steps, -1)
    x, y = arc[TIP, 0], arc[TIP, 1] = _blossom(bodies, tail, head, bend, stop / steps, stop / steps)
    while stop > first and math.hypot(x - arc[TIP, 0], y - arc[TIP, 1]) < arrowhead:
        stop -= 1
        x, y = _blossom(bodies, tail, head, bend, stop / steps, stop / steps)
    arc[0, 0], arc[0, 1] = _blossom(bodies, tail, head, bend, first / steps, first / steps)
    arc[3, 0], arc[3, 1] = x, y
    x, y = _blossom(bodies, tail, head, bend, first / steps, stop / steps)
    arc[1, 0], arc[1, 1] = (arc[0, 0] + 2 * x) / 3, (arc[0, 1] + 2 * y) / 3
    arc[2, 0], arc[2, 1] = (arc[3, 0] + 2 * x) / 3, (arc[3, 1] + 2 * y) / 3


@helper
def _meets(bodies: Bodies, node: int, arc: Floats2D, steps: int) -> bool:
    for step in range(steps + 1):
        t = step / steps
        a, b, c, d = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3
        x = a * arc[0, 0] + b * arc[1, 0] + c * arc[2, 0] + d * arc[3, 0]
        y = a * arc[0, 1] + b * arc[1, 1] + c * arc[2, 1] + d * arc[3, 1]
        if _covers(bodies, node, x, y, _CLEARANCE):
            return True
    return _covers(bodies, node, arc[TIP, 0], arc[TIP, 1], _CLEARANCE)


@helper
def _in_the_way(bodies: Bodies, tail: int, head: int, arc: Floats2D) -> int:
    """How many other nodes an arc comes too near."""
    left, bottom, right, top, length = math.inf, math.inf, -math.inf, -math.inf, 0.0
    for row in range(ARC_ROWS):
        left, right = min(left, arc[row, 0]), max(right, arc[row, 0])
        bottom, top = min(bottom, arc[row, 1]), max(top, arc[row, 1])
        if 0 < row < TIP:
            length += math.hypot(arc[row, 0] - arc[row - 1, 0], arc[row, 1] - arc[row - 1, 1])
    count, steps = 0, min(int(length / SPACING), MOST_POINTS) + 2
    for node in range(len(bodies.centres)):
        x, y = bodies.centres[node, 0], bodies.centres[node, 1]
        across, up = bodies.sizes[node, 0] / 2 + _CLEARANCE, bodies.sizes[node, 1] / 2 + _CLEARANCE
        is_near = left - across < x < right + across and bottom - up < y < top + up
        if is_near and node != tail and node != head and _meets(bodies, node, arc, steps):
            count += 1
    return count


@kernel
def find_arcs(bodies: Bodies, wishes: Wishes, arcs: Floats2D, is_clear: Flags) -> None:
    """For each link the gentlest arc that is clear, or else the one with the fewest nodes in its way."""
    for link in range(len(is_clear)):
        tail, head, arc = wishes.ends[link, 0], wishes.ends[link, 1], arcs[ARC_ROWS * link : ARC_ROWS * (link + 1)]
        best, fewest = 0.0, len(bodies.centres)
        for bend in _BENDS:
            if wishes.must_bend[link] and bend <= 0:
                continue
            _make_arc(bodies, tail, head, bend, wishes.arrowhead[link], arc)
            count = _in_the_way(bodies, tail, head, arc)
            if count < fewest:
                best, fewest = bend, count
            if count == 0 or wishes.has_other[link]:
                break
        if fewest:
            _make_arc(bodies, tail, head, best, wishes.arrowhead[link], arc)
        is_clear[link] = fewest == 0


@kernel
def count_blocked(bodies: Bodies, ends: Integers2D, scratch: Floats2D) -> int:
    """How often a straight line between two centres comes too near another node. `scratch` has room for an arc."""
    count = 0
    for link in range(len(ends)):
        tail, head = ends[link, 0], ends[link, 1]
        for row in range(ARC_ROWS):
            t = min(row / 3, 1.0)
            scratch[row, 0], scratch[row, 1] = _blossom(bodies, tail, head, 0.0, t, t)
        count += _in_the_way(bodies, tail, head, scratch)
    return count
