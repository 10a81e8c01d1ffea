"""A scene with a place for everything: nodes, links, messages, plates, and labels that keep clear of them all.

Graphviz places the nodes only. It cannot overlap plates, keep a label inside one, or draw an arrow beside a link.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import ModelError
from ...runtime.arrays import Floats
from ...runtime.wording import listing
from ..scenes.scene import Group, Node, Scene, check_size
from . import dot, geometry, rendering, theme
from .geometry import Route, bounds, box_at, left_of, overlaps, unit
from .placing import placements
from .routing import Bodies
from .text import Markup, joined

_AROUND = np.array([(0, 1), (0, -1), (-1, 0), (1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)], float)
_PICTURE_SIDE = 260.0


@dataclass
class Shape:
    id: str
    centre: Floats
    size: Floats
    attributes: dict[str, str]
    picture: Any = None


@dataclass
class Stroke:
    """`ends` are the ids of two shapes, or None for a line that joins nothing."""

    id: str
    ends: tuple[str, str] | None
    route: Route
    attributes: dict[str, str]


@dataclass
class Panel:
    """`nodes`, `edges` and `messages` say what each id stands for."""

    shapes: list[Shape] = field(default_factory=list)
    strokes: list[Stroke] = field(default_factory=list)
    nodes: dict[str, Hashable] = field(default_factory=dict)
    edges: dict[str, tuple[Hashable, Hashable]] = field(default_factory=dict)
    messages: dict[str, tuple[Hashable, Hashable]] = field(default_factory=dict)

    @property
    def box(self) -> Floats:
        if not (self.shapes or self.strokes):
            return np.zeros(4)
        centres, sizes = np.array([shape.centre for shape in self.shapes]), [shape.size for shape in self.shapes]
        routes = [stroke.route for stroke in self.strokes]
        tips = np.array([route.tip for route in routes if route.tip is not None]).reshape(-1, 2)
        corners = np.concatenate([box_at(centres, np.array(sizes)).reshape(-1, 2), tips])
        if routes:  # a curve lies among its control points, so it can only stick out if one of those does
            controls = np.concatenate([route.curve for route in routes])
            is_out = (controls < corners.min(axis=0, initial=np.inf)) | (
                controls > corners.max(axis=0, initial=-np.inf)
            )
            owners = np.arange(len(routes)).repeat([len(route.curve) for route in routes])[is_out.any(axis=1)]
            corners = np.concatenate([corners, *[routes[at].points for at in set(owners.tolist())]])
        return bounds(corners, 2)

    def write(self, name: str, text: tuple[Markup, int], centre: Floats, size: Any, colour: str = theme.INK) -> None:
        attributes = {"shape": "none", "label": dot.html_label(text[0]), "fontsize": str(text[1])}
        self.shapes.append(Shape(name, centre, np.array(size), attributes | {"fontcolor": colour, "class": "label"}))

    def head_and_foot(self, title: Markup, caption: Markup) -> None:
        texts = (title, theme.NAME_SIZE), (caption, theme.CAPTION_SIZE)
        if title or caption:
            sizes, (left, bottom, right, top) = rendering.measure(texts), self.box
            for name, text, edge, way in (("title", texts[0], top, 1), ("caption", texts[1], bottom, -1)):
                if text[0]:
                    centre = np.array([(left + right) / 2, edge + way * (8 + sizes[text][1] / 2)])
                    self.write(name, text, centre, sizes[text])


class _StrangerError(Exception):
    """A plate or an outline would take in a node that is not its own."""


def _beside(node: Node) -> tuple[Markup, int]:
    """What is written next to a node."""
    label = node.label if node.kind in theme.MARKS else ""
    is_short = "<I>" in label or "<B>" in label or "mathcal{" in label  # a symbol, and not a phrase
    return joined(label, node.note), theme.NAME_SIZE if is_short else theme.NOTE_SIZE


def _node_sizes(nodes: list[Node], measured: dict[Any, tuple[float, float]]) -> Floats:
    inner = [measured[theme.inside(node), theme.NAME_SIZE] for node in nodes]
    is_round = [node.kind == "variable" and not node.table for node in nodes]
    # All circles are alike. A name too long for one gets an ellipse.
    widths = [width + 10 for (width, _), fits in zip(inner, is_round, strict=True) if fits and width <= 42]
    diameter, sizes = max([theme.DIAMETER, *widths]), []
    for node, (width, height), fits in zip(nodes, inner, is_round, strict=True):
        if node.picture is not None:
            shape = np.array(node.picture.shape[::-1])
            sizes.append(np.maximum(shape * _PICTURE_SIDE / shape.max(), 2))
        elif node.kind in theme.MARKS:
            sizes.append([theme.MARKS[node.kind]] * 2)
        elif node.kind == "utility":
            sizes.append([1.6 * width + 30, 2.6 * height + 6])
        elif node.kind == "decision":
            sizes.append([max(width + 18, theme.DIAMETER), max(height + 12, theme.DIAMETER)])
        elif fits:
            is_tall = height > 30
            wide = diameter if width <= 42 and not is_tall else width * (1.42 if is_tall else 1.1) + 18
            sizes.append([wide, max(diameter, height * 1.45)])
        else:
            sizes.append([width + (8 if node.kind == "text" else 18), height + (6 if node.kind == "text" else 12)])
    return np.array(sizes, float).reshape(-1, 2)


def lay_out(scene: Scene) -> Panel:
    check_size(len(scene.nodes), len(scene.links))
    nodes = list(scene.nodes.values())
    measured = rendering.measure(
        [(theme.inside(node), theme.NAME_SIZE) for node in nodes]
        + [_beside(node) for node in nodes]
        + [_line_text(line.label) for line in (*scene.links, *scene.arrows)]
        + [(group.label, theme.NAME_SIZE) for group in scene.groups]
    )
    sizes = _node_sizes(nodes, measured)
    shapes = np.array([theme.shape_of(node) for node in nodes], str)
    # A note gets no room of its own, so that a verdict is laid out like its graph.
    beside = [measured[_beside(node)] if node.kind in theme.MARKS else (0, 0) for node in nodes]
    strangers = []
    for centres, routes in placements(scene, sizes, np.reshape(beside, (-1, 2))):
        bodies = Bodies(np.ascontiguousarray(centres), sizes, shapes == "ellipse", shapes == "diamond")
        try:
            return _Builder(scene, bodies, measured).build(routes)
        except _StrangerError as error:
            strangers.append(error)
    raise ModelError(f"{strangers[0]} Pin the nodes with positions= so that each plate or outline holds only its own.")


def _line_text(label: Markup) -> tuple[Markup, int]:
    return label, theme.NAME_SIZE if "<I>" in label else theme.NOTE_SIZE


class _Builder:
    def __init__(self, scene: Scene, bodies: Bodies, measured: dict[Any, tuple[float, float]]) -> None:
        self.scene, self.bodies, self.measured, self.panel = scene, bodies, measured, Panel()
        self.nodes, self.index = list(scene.nodes.values()), {name: at for at, name in enumerate(scene.nodes)}
        self.boxes = self.taken = box_at(bodies.centres, bodies.sizes)
        self.extents = self.boxes.copy()  # each node with its label
        self.lines: list[Route] = []  # to keep clear of; once a label needs them, they move to `on_lines` as points
        self.on_lines = np.zeros((0, 2))
        self.routes: dict[tuple[int, int], Route] = {}

    def build(self, offered: dict[int, Route]) -> Panel:
        self._add_nodes()
        self._add_links(offered)
        arrows = self._add_arrows()
        on_plates = {self.index[name] for group in self.scene.groups if group.is_plate for name in group.nodes}
        self._label_nodes(sorted(on_plates))
        self._add_groups()
        for stroke, label in arrows:
            self._label_line(stroke, label, [1], stroke.attributes["color"])
        self._label_nodes([at for at in range(len(self.nodes)) if at not in on_plates])
        for link, stroke in zip(self.scene.links, self.panel.strokes, strict=False):
            self._label_line(stroke, link.label, [1, -1], theme.INK)
        self.panel.head_and_foot(self.scene.title, self.scene.caption)
        return self.panel

    def _add_nodes(self) -> None:
        for at, (name, node) in enumerate(self.scene.nodes.items()):
            text = {"label": dot.html_label(theme.inside(node)), "fontsize": str(theme.NAME_SIZE)}
            attributes = theme.node_attributes(node) | text
            shape = Shape(f"n{at}", self.bodies.centres[at], self.bodies.sizes[at], attributes, node.picture)
            self.panel.shapes.append(shape)
            self.panel.nodes[f"n{at}"] = name

    def _stroke(self, name: str, ends: tuple[int, int] | None, route: Route, attributes: dict[str, str]) -> Stroke:
        self.panel.strokes.append(Stroke(name, ends and (f"n{ends[0]}", f"n{ends[1]}"), route, attributes))
        self.lines.append(route)
        return self.panel.strokes[-1]

    def _add_links(self, offered: dict[int, Route]) -> None:
        pairs = [(self.index[link.tail], self.index[link.head]) for link in self.scene.links]
        looks, heads = [], []
        for link in self.scene.links:
            looks.append(attributes := theme.LINE_STYLES[link.style] | {"class": link.style})
            if link.weight is not None:
                attributes["penwidth"] = f"{0.3 + 3.7 * link.weight:.2f}"
            heads.append((theme.ARROWHEAD + 1.5 * (float(attributes.get("penwidth", 1.3)) - 1.3)) * link.directed)
        routes = geometry.routes(self.bodies, pairs, heads, offered)
        for link, ends, route, attributes in zip(self.scene.links, pairs, routes, looks, strict=True):
            self.routes[ends] = route
            name = "n{}-n{}".format(*(ends if link.directed else sorted(ends)))
            self._stroke(name, ends, route, attributes)
            self.panel.edges[name] = link.tail, link.head

    def _add_arrows(self) -> list[tuple[Stroke, Markup]]:
        added = []
        for arrow in self.scene.arrows:
            ends = self.index[arrow.tail], self.index[arrow.head]
            is_reversed = ends not in self.routes
            link = self.routes[ends[::-1] if is_reversed else ends]
            attributes = theme.MESSAGE_STYLES[arrow.style] | {"class": f"message {arrow.style}"}
            name = "m{}-{}".format(*ends)
            route = link.beside(9, 40, theme.ARROWHEAD, is_reversed)
            added.append((self._stroke(name, ends, route, attributes), arrow.label))
            self.panel.messages[name] = arrow.tail, arrow.head
        return added

    def _place(self, name: str, text: tuple[Markup, int], candidates: Any, colour: str = theme.INK) -> Floats:
        """Write at the first of the candidate centres that is least in the way."""
        size = np.array(self.measured[text])
        boxes = box_at(np.array(candidates), size + np.array([4, 0]))
        region = bounds(boxes)
        lines = self.on_lines = np.concatenate([self.on_lines, *[route.points for route in self.lines]])
        self.lines.clear()
        lines = lines[((lines > region[:2]) & (lines < region[2:])).all(axis=1)]
        costs = [
            overlaps(box, self.taken).sum() + 25 * ((lines > box[:2]) & (lines < box[2:])).all(axis=1).sum()
            for box in boxes
        ]
        best = int(np.argmin(costs))
        self.panel.write(name, text, candidates[best], size, colour)
        self.taken = np.vstack([self.taken, boxes[best]])
        return boxes[best]

    def _label_nodes(self, which: list[int]) -> None:
        for at in which:
            if (text := _beside(self.nodes[at]))[0]:
                reach = (self.bodies.sizes[at] + self.measured[text]) / 2 + np.array([5, 3])
                ways = _AROUND[[3, 2, 0, 1, 4, 5, 6, 7]] if self.nodes[at].note else _AROUND
                places = self.bodies.centres[at] + np.concatenate([ways * reach, ways * (reach + 10)])
                colour = theme.ACCENT if self.nodes[at].note else theme.INK
                box = self._place(f"n{at}-label", text, places, colour)
                self.extents[at] = bounds(np.array([self.extents[at], box]))

    def _label_line(self, stroke: Stroke, label: Markup, sides: list[int], colour: str) -> None:
        if not label:
            return
        points, text = stroke.route.points, _line_text(label)
        way = unit(points[-1] - points[0])
        reach = np.abs(left_of(way)) @ self.measured[text] / 2 + 6
        middle = (points[0] + points[-1]) / 2 if len(sides) == 1 else points[len(points) // 2]
        places = [
            middle + side * (reach + extra) * left_of(way) + slide * way
            for extra in (0, 8, 16)
            for slide in (0, -10, 10, -22, 22)
            for side in sides
        ]
        self._place(f"{stroke.id}-label", text, places, colour)

    def _add_groups(self) -> None:
        plates: list[tuple[Group, Floats]] = []
        is_solid = np.array([node.kind not in ("text", "point") for node in self.nodes])
        for at, group in sorted(enumerate(self.scene.groups), key=lambda each: len(each[1].nodes)):
            members = sorted(self.index[name] for name in group.nodes)
            if group.is_plate:
                plates.append((group, self._add_plate(f"g{at}", group, members, plates)))
                is_inside = overlaps(plates[-1][1], self.boxes) > 0
            else:
                is_inside = geometry.encloses(self._add_outline(f"g{at}", group, members), self.bodies.centres)
            is_inside[members] = False
            if strangers := [name for name, node in self.index.items() if is_inside[node] and is_solid[node]]:
                own = [name for name in self.index if name in group.nodes]
                raise _StrangerError(f"The border round {listing(own)} would also take in {listing(strangers)}.")

    def _add_plate(self, name: str, group: Group, members: list[int], earlier: list[tuple[Group, Floats]]) -> Floats:
        text = group.label, theme.NAME_SIZE
        size = np.array(self.measured[text])
        nested = [box for other, box in earlier if other.nodes <= group.nodes]
        box = bounds(np.vstack([self.extents[members], *nested]), group.margin)
        box[1] -= max(size[1] - (2 if nested else 8), 0)
        box[2] = max(box[2] + (0 if nested else 6), box[0] + size[0] + 16)
        for other, crossed in earlier:  # two borders along one line would read as one plate
            if other.nodes & group.nodes and not other.nodes <= group.nodes:
                box = np.where(np.abs(box - crossed) < 7, crossed + np.array([-8, -8, 8, 8]), box)
        attributes = theme.PLATE | {"label": "", "class": "plate"}
        self.panel.shapes.append(Shape(name, (box[:2] + box[2:]) / 2, box[2:] - box[:2], attributes))
        corners = box[[[2, 1], [0, 1], [2, 3], [0, 3]]]
        if group.label:
            places = corners + np.array([(-1, 1), (1, 1), (-1, -1), (1, -1)]) * (size / 2 + np.array([7, 2]))
            self._place(f"{name}-label", text, places, theme.BAR)
        self.lines.append(Route(geometry.polyline(corners[[0, 1, 3, 2, 0]])))
        return box

    def _add_outline(self, name: str, group: Group, members: list[int]) -> Floats:
        hull = geometry.hull(self.bodies, members, group.margin)
        route = Route(geometry.polyline(np.vstack([hull, hull[:1]])))
        self._stroke(name, None, route, theme.OUTLINE | {"class": "outline"})
        if group.label:
            text = group.label, theme.NAME_SIZE
            reach, box = np.array(self.measured[text]) / 2 + 4, bounds(hull)
            places = (box[:2] + box[2:]) / 2 + _AROUND * ((box[2:] - box[:2]) / 2 + reach)
            self._place(f"{name}-label", text, places, theme.BAR)
        return hull
