"""Plane geometry in points, with y upward. A box is [left, bottom, right, top]; a curve is cubic Bezier points."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ...runtime.arrays import Flags, Floats
from .routing import ARC_ROWS, MOST_POINTS, SPACING, TIP, Bodies, Wishes, find_arcs


def box_at(centre: Floats, size: Floats) -> Floats:
    return np.concatenate([centre - np.divide(size, 2), centre + np.divide(size, 2)], axis=-1)


def bounds(boxes: Floats, margin: float = 0.0) -> Floats:
    corners = np.reshape(boxes, (-1, 2))
    return np.concatenate([corners.min(axis=0) - margin, corners.max(axis=0) + margin])


def overlaps(box: Floats, boxes: Floats) -> Floats:
    """The area that a box shares with each of several."""
    return np.maximum(np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]), 0).prod(axis=1)


def unit(vector: Floats) -> Floats:
    return vector / (np.hypot(*vector) or 1.0)


def left_of(vector: Floats) -> Floats:
    return np.array([-vector[1], vector[0]])


def polyline(points: Floats) -> Floats:
    """The curve through these points in straight pieces."""
    return np.repeat(points, 3, axis=0)[1:-1]


def along(curve: Floats) -> Floats:
    """Points on a curve, about `SPACING` apart."""
    pieces, lengths = [], np.hypot(*(curve[1:] - curve[:-1]).T).tolist()
    for start in range(0, len(curve) - 1, 3):
        count = min(int(sum(lengths[start : start + 3]) / SPACING), MOST_POINTS) + 3
        pieces.append(_bernstein(count) @ curve[start : start + 4])
    return np.concatenate(pieces)


@cache
def _bernstein(count: int) -> Floats:
    t = np.linspace(0, 1, count)[:, None]
    return np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])


@dataclass(frozen=True)
class Route:
    """A line. If it has an arrowhead, that runs from the end of the curve to `tip`."""

    curve: Floats
    tip: Floats | None = None

    @cached_property
    def points(self) -> Floats:
        return along(self.curve) if self.tip is None else np.vstack([along(self.curve), self.tip])

    def beside(self, gap: float, length: float, head: float, is_reversed: bool) -> "Route":
        """A short straight arrow at the middle of this line, on the left of the way that it points."""
        points = self.points[::-1] if is_reversed else self.points
        middle, half = points[len(points) // 2], min(length / 2, 0.36 * np.hypot(*(points[-1] - points[0])))
        way = unit(points[len(points) * 2 // 3] - points[len(points) // 3])
        centre, half = middle + gap * left_of(way), max(half, head)
        ends = np.linspace(centre - half * way, centre + (half - head) * way, 4)
        return Route(ends, centre + half * way)


def routes(
    bodies: Bodies, ends: list[tuple[int, int]], arrowheads: list[float], offered: dict[int, Route]
) -> list[Route]:
    """Each link straight if nothing is in the way; otherwise on the route `offered`, or the gentlest clear arc."""
    found = {at: route for at, route in offered.items() if len(route.curve) > 4}  # these wind between other links
    rest, present = [at for at in range(len(ends)) if at not in found], set(ends)
    wishes = Wishes(
        np.array([ends[at] for at in rest], np.int64).reshape(-1, 2), np.array([arrowheads[at] for at in rest], float),
        np.array([ends[at][::-1] in present for at in rest], bool), np.array([at in offered for at in rest], bool),
    )  # fmt: skip
    arcs, clear = np.empty((len(rest), ARC_ROWS, 2)), np.empty(len(rest), bool)
    find_arcs(bodies, wishes, arcs.reshape(-1, 2), clear)
    for at, curve, tip, is_clear in zip(rest, arcs[:, :TIP], arcs[:, TIP], clear.tolist(), strict=True):
        found[at] = Route(curve, tip if arrowheads[at] else None) if is_clear or at not in offered else offered[at]
    return [found[at] for at in range(len(ends))]


def hull(bodies: Bodies, members: list[int], margin: float) -> Floats:
    """The corners, anticlockwise, of a smooth convex outline round some nodes."""
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False) + 0.01
    ways = np.stack([np.cos(angles), np.sin(angles)], axis=1)[:, None]
    half = bodies.sizes[members] / 2
    on_ellipse = half**2 * ways / np.linalg.norm(half * ways, axis=2, keepdims=True)
    rims = bodies.centres[members] + np.where(bodies.is_round[members, None], on_ellipse, half * np.sign(ways))
    return rims[np.arange(len(ways)), (rims * ways).sum(axis=2).argmax(axis=1)] + margin * ways[:, 0]


def encloses(hull: Floats, points: Floats) -> Flags:
    sides, offsets = np.roll(hull, -1, axis=0) - hull, points[:, None] - hull
    return (sides[:, 0] * offsets[..., 1] - sides[:, 1] * offsets[..., 0] >= 0).all(axis=1)
