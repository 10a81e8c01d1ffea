"""Where the nodes go: where they were pinned, or where Graphviz puts them."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from ...errors import ModelError
from ...runtime.arrays import Floats
from ..scenes.scene import Group, Scene, too_large
from . import dot, rendering, theme
from .geometry import Route
from .rendering import POINTS_PER_INCH, inches
from .routing import ARC_ROWS, Bodies, count_blocked

Placement = tuple[Floats, dict[int, Route]]  # the centres, and by link any route that Graphviz found

_GAP = 38.0
_SMALL_TREE = 14
_ATTEMPTS, _MOST_NODES_RETRIED = 8, 60
_MOST_SPREAD = 1.5
_MOST_PASSINGS = 4000


def placements(scene: Scene, sizes: Floats, label_sizes: Floats) -> Iterator[Placement]:
    """The best placement first. Others follow, in case that one leaves a stranger on a plate."""
    pins = [node.position for node in scene.nodes.values()]
    if scene.left_to_right and pins:
        if any(pins):
            raise ModelError("left_to_right places every node, but this figure has nodes with fixed positions.")
        yield _Placer(scene, sizes, label_sizes).in_layers("LR")
        return
    if None not in pins:
        yield _spread(np.array(pins, float).reshape(-1, 2) * POINTS_PER_INCH, sizes), {}
        return
    placer = _Placer(scene, sizes, label_sizes)
    if not any(pins) and placer.suits_layers():
        yield placer.in_layers("TB")
        yield placer.in_layers("LR")
    tries = [placer.on_springs(seed) for seed in range(_ATTEMPTS if len(pins) <= _MOST_NODES_RETRIED else 1)]
    faults = [placer.faults(centres) for centres in tries]
    is_free = not (any(pins) or scene.groups or scene.room) and scene.in_layers is None
    if is_free and min(faults)[0] and placer.spans_at_most(_MOST_PASSINGS / 4):
        yield placer.in_layers("TB")  # springs cannot steer a link round a node
    for best in sorted(range(len(tries)), key=faults.__getitem__):
        yield tries[best], {}


def _spread(centres: Floats, sizes: Floats, gap: float = 6.0) -> Floats:
    """Scaled up, if need be, until no two nodes overlap. Those at one and the same place stay so."""
    apart, needed = np.abs(centres[:, None] - centres), (sizes[:, None] + sizes) / 2 + gap
    scales = np.divide(needed, apart, out=np.full(apart.shape, np.inf), where=apart > 1).min(axis=2, initial=np.inf)
    return centres * scales.max(initial=1.0, where=np.isfinite(scales))


def _points(texts: list[str]) -> Floats:
    """All the points in some of Graphviz's `pos` attributes. That of an arrow begins with e and its tip."""
    return np.array(" ".join(texts).replace("e,", "").replace(",", " ").split(), float).reshape(-1, 2)


class _Placer:
    def __init__(self, scene: Scene, sizes: Floats, label_sizes: Floats) -> None:
        self.scene, self.sizes, self.label_sizes = scene, sizes, label_sizes
        self.index: dict[Hashable, int] = {name: at for at, name in enumerate(scene.nodes)}
        self.ends = [(self.index[link.tail], self.index[link.head]) for link in scene.links]
        self.is_directed = any(link.directed for link in scene.links)

    @cached_property
    def skeleton(self) -> nx.Graph:
        (graph := nx.empty_graph(len(self.sizes))).add_edges_from(self.ends)
        return graph

    def suits_layers(self) -> bool:
        if self.scene.in_layers is not None and not self.scene.groups:
            return self.scene.in_layers
        if self.is_directed or self.scene.groups:
            return True
        is_large_forest = len(self.sizes) > _SMALL_TREE and nx.is_forest(self.skeleton)
        is_path = max(degree for _, degree in self.skeleton.degree) <= 2
        return is_large_forest and not (is_path or self.scene.room)

    def _graph(self, **attributes: str) -> list[str]:
        """The statements of a graph with the nodes, blank, and no links yet."""
        graph = [dot.statement("graph", attributes), dot.statement("node", {"fixedsize": "true", "label": ""})]
        graph.append(dot.statement("edge", theme.EDGE))
        for at, (node, (width, height)) in enumerate(zip(self.scene.nodes.values(), self.sizes.tolist(), strict=True)):
            pin = ' pos="{},{}!"'.format(*node.position) if node.position else ""
            graph.append(f"{at} [width={inches(width)} height={inches(height)} shape={theme.shape_of(node)}{pin}]\n")
        return graph

    def _read(self, graph: list[str], program: str) -> tuple[Floats, dict[str, Any]]:
        found = rendering.laid_out(graph, program)
        places = {int(node["name"]): node["pos"] for node in found["objects"] if "pos" in node}
        return _points([places[at] for at in range(len(places))]), found

    @cached_property
    def downward(self) -> list[tuple[int, int]]:
        """The links as dot is to take them. Undirected ones point away from the middle of their part."""
        if self.is_directed:
            return self.ends
        roots = [min(nx.center(self.skeleton.subgraph(part).copy())) for part in nx.connected_components(self.skeleton)]
        rank = {node: (at, node) for at, layer in enumerate(nx.bfs_layers(self.skeleton, roots)) for node in layer}
        return [(a, b) if rank[a] < rank[b] else (b, a) for a, b in self.ends]

    @cached_property
    def passings(self) -> int:
        """How many layers the links span in all, with which dot's time grows steeply."""
        parts = nx.condensation(nx.DiGraph(self.downward))
        depth = {part: at for at, layer in enumerate(nx.topological_generations(parts)) for part in layer}
        return sum(depth[parts.graph["mapping"][b]] - depth[parts.graph["mapping"][a]] for a, b in self.downward)

    def spans_at_most(self, layers: float) -> bool:
        return len(self.ends) * len(self.sizes) <= layers or self.passings <= layers

    def _add_clusters(self, graph: list[str], groups: list[Group]) -> None:
        """Clusters can nest but not overlap, so a group that crosses a larger one is clustered part by part."""
        while groups:
            outer, *others = groups
            members = sorted(self.index[name] for name in outer.nodes)
            margin = outer.margin + 20 + self.label_sizes[members].max()
            graph.append(f"subgraph cluster{len(graph)} {{ margin={margin:.0f}; {'; '.join(map(str, members))}\n")
            self._add_clusters(graph, _parts(others, outer.nodes))
            graph.append("}\n")
            groups = _parts(others, frozenset(self.index) - outer.nodes)

    def in_layers(self, direction: str) -> Placement:
        if not self.spans_at_most(_MOST_PASSINGS):
            raise too_large(f"its links span {self.passings:,} layers in all, and the limit is {_MOST_PASSINGS:,}")
        beside, is_small = self.label_sizes.max(axis=0), len(self.ends) < 150
        beside = beside[::-1] if direction == "LR" else beside  # within a layer, then between layers
        graph = self._graph(
            rankdir=direction, ranksep=inches(max(_GAP + beside[1], 0.75 * self.sizes[:, 1].max(), self.scene.room)),
            nodesep=inches(max(22 + beside[0], self.scene.room)), mclimit="8" if is_small else "0.5",
            **({} if is_small else {"nslimit": "4", "nslimit1": "4"}),
        )  # fmt: skip
        self._add_clusters(graph, sorted(self.scene.groups, key=lambda group: -len(group.nodes)))
        for at, (link, (tail, head)) in enumerate(zip(self.scene.links, self.downward, strict=True)):
            graph.append(f"{tail} -> {head} [id={at}{'' if link.directed else ' dir=none'}]\n")
        centres, found = self._read(graph, "dot")
        texts = {int(edge["id"]): edge["pos"] for edge in found.get("edges", ()) if "pos" in edge}
        routes, every, end = {}, _points(list(texts.values())), 0
        for at, text in texts.items():
            points = every[end : (end := end + text.count(" ") + 1)]
            is_turned = self.ends[at] != self.downward[at]
            routes[at] = Route(points[1:], points[0]) if text[0] == "e" else Route(points[:: -1 if is_turned else 1])
        return centres, routes

    def on_springs(self, seed: int) -> Floats:
        is_pinned = any(node.position for node in self.scene.nodes.values())
        graph = self._graph(start=str(seed + 1), **{"notranslate": "true"} if is_pinned else {"pack": "24"})
        reach = self.sizes.max(axis=1) / 2 + self.label_sizes[:, 0] / 5
        for tail, head in self.ends:
            graph.append(f"{tail} -> {head} [len={inches(reach[tail] + reach[head] + max(_GAP, self.scene.room))}]\n")
        centres = self._read(graph, "neato")[0]
        if is_pinned:
            return self._round_the_pins(centres)
        centres = self._squared_up(centres)
        if np.ptp(spread := _spread(centres, self.sizes, 14)) <= _MOST_SPREAD * np.ptp(centres):
            return spread
        graph = self._graph(overlap="vpsc", sep="+14")  # a few nodes are close, so move only those
        for at, (x, y) in enumerate(centres * _MOST_SPREAD):
            graph.append(f'{at} [pos="{x:.2f},{y:.2f}"]\n')
        return self._read(graph, "nop")[0]

    def _round_the_pins(self, centres: Floats) -> Floats:
        """Each free node goes to the nearest clear place on a spiral, so that no pin has to move for it."""
        pins = {at: node.position for at, node in enumerate(self.scene.nodes.values()) if node.position}
        settled, turns = list(pins), np.arange(4000)
        centres = centres - centres[settled[0]] + np.multiply(pins[settled[0]], POINTS_PER_INCH)
        centres[settled] = _spread(np.multiply(list(pins.values()), POINTS_PER_INCH), self.sizes[settled])
        spiral = (self.sizes.max() * np.sqrt(turns) / 4 * [np.cos(2.4 * turns), np.sin(2.4 * turns)]).T
        for at in sorted(set(self.skeleton) - set(pins)):
            needed = (self.sizes[settled] + self.sizes[at]) / 2 + 20
            places = centres[at] + spiral
            clear = (place for place in places if (np.abs(place - centres[settled]) >= needed).any(axis=1).all())
            centres[at] = next(clear, places[-1])
            settled.append(at)
        return centres

    def _squared_up(self, centres: Floats) -> Floats:
        """Turned so that links tend to be level or upright, wider than tall, with the first node at the top left."""
        points = (centres - centres.mean(axis=0)) @ [1, 1j]
        if self.ends:
            angles = np.angle(np.diff(points[np.array(self.ends)]))
            lean = np.exp(4j * angles).mean()
            points *= np.exp(-1j * (np.angle(lean) / 4 if abs(lean) > 0.2 else angles[0, 0]))
        turned = np.stack([points.real, points.imag], axis=1)
        turned = turned[:, ::-1] if np.ptp(points.imag) > 1.1 * np.ptp(points.real) else turned
        return turned * np.where(turned[0] * [1, -1] > 1, -1, 1)

    def faults(self, centres: Floats) -> tuple[int, int]:
        """How many straight links would pass through a node, and how many would cross."""
        ends = np.array(self.ends, np.int64).reshape(-1, 2)
        tails, heads = centres[ends.T]
        bodies = Bodies(np.ascontiguousarray(centres), self.sizes, *np.zeros((2, len(centres)), bool))
        blocked = count_blocked(bodies, ends, np.empty((ARC_ROWS, 2)))

        def side(points: Floats) -> Floats:
            ways, offsets = (heads - tails)[:, None], points - tails[:, None]
            return np.sign((ways[..., 0] * offsets[..., 1] - ways[..., 1] * offsets[..., 0]).round(3))

        straddles = side(tails) * side(heads) < 0
        return blocked, int((straddles & straddles.T).sum())


def _parts(groups: list[Group], within: frozenset[Hashable]) -> list[Group]:
    return [Group(group.label, group.nodes & within, margin=group.margin) for group in groups if group.nodes & within]
