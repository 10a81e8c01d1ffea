"""Panels side by side, as DOT in which everything is pinned, and that DOT as SVG, PDF or PNG."""

import base64
import io
import math
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...errors import FormatError
from ...runtime.arrays import Floats
from ...runtime.termination import if_terminated
from . import dot, rendering, theme
from .geometry import Route
from .panel import Panel
from .rendering import POINTS_PER_INCH, inches

_PAGE = {"layout": "nop2", "outputorder": "nodesfirst", "pad": "0.06", "margin": "0", "bgcolor": "white"}
_GUTTER = np.array([44.0, 20.0])
_MOST_PNG_PIXELS, _LONGEST_PNG_SIDE = 50e6, 30_000
_PICTURE_PIXELS = 1600
_SCRIPT = re.compile(r'baseline-shift="(sub|super)" font-size="([\d.]+)"')


def side_by_side(panels: list[Panel], columns: int) -> Panel:
    """One panel with these in a grid. The ids of the first gain the prefix p0-, and so on."""
    boxes = np.array([panel.box for panel in panels])
    rows = math.ceil(len(panels) / columns)
    sizes = np.zeros((rows * columns, 2))
    sizes[: len(panels)] = boxes[:, 2:] - boxes[:, :2] + _GUTTER
    grid = sizes.reshape(rows, columns, 2)
    widths, heights = grid.max(axis=0)[:, 0], grid.max(axis=1)[:, 1]
    whole = Panel()
    for at, (panel, box) in enumerate(zip(panels, boxes, strict=True)):
        (row, column), prefix = divmod(at, columns), f"p{at}-"
        top_middle = np.array([widths[:column].sum() + widths[column] / 2, -heights[:row].sum()])
        shift = top_middle - np.array([(box[0] + box[2]) / 2, box[3]])
        whole.shapes += [replace(shape, id=prefix + shape.id, centre=shape.centre + shift) for shape in panel.shapes]
        for stroke in panel.strokes:
            route = Route(stroke.route.curve + shift, None if stroke.route.tip is None else stroke.route.tip + shift)
            ends = stroke.ends and (prefix + stroke.ends[0], prefix + stroke.ends[1])
            whole.strokes.append(replace(stroke, id=prefix + stroke.id, ends=ends, route=route))
        for names in ("nodes", "edges", "messages"):
            getattr(whole, names).update({prefix + key: name for key, name in getattr(panel, names).items()})
    return whole


def _pairs(points: list[Any], origin: Floats) -> Iterator[str]:
    """Each point of some arrays, as Graphviz writes it."""
    numbers = (np.concatenate(points, axis=None).reshape(-1, 2) - origin).ravel().tolist() if points else []
    return iter(("%.2f,%.2f " * (len(numbers) // 2) % tuple(numbers)).split())


def _compose(panel: Panel, pictures: dict[str, Path], **settings: str) -> str:
    origin, corner = panel.box.reshape(2, 2)
    graph = [dot.statement("graph", _PAGE | settings), dot.statement("node", theme.NODE | {"fixedsize": "shape"})]
    graph.append(dot.statement("edge", theme.EDGE))
    places = _pairs([origin, corner, *[shape.centre for shape in panel.shapes]], origin)
    for name in "low", "high":  # these two fix the size of the page
        graph.append(f'\t{name} [label="" pos="{next(places)}" shape=point style=invis width=0 height=0]\n')
    for shape, centre in zip(panel.shapes, places, strict=True):
        width, height = shape.size.tolist()
        place = {"pos": centre, "width": inches(width), "height": inches(height)}
        attributes = {"label": "", "id": shape.id, **shape.attributes, **place}
        if shape.id in pictures:
            attributes |= {
                "image": dot.escaped(pictures[shape.id].as_posix()),
                "imagescale": "both",
                "fixedsize": "true",
            }
        graph.append(dot.statement(_name(shape.id), attributes))
        if shape.id in pictures:  # an image is painted over its own node's border
            graph.append(dot.statement(f'"{shape.id}-frame"', {"label": "", "shape": "box", **place}))
    points = _pairs([stroke.route.curve for stroke in panel.strokes], origin)
    tips = _pairs([stroke.route.tip for stroke in panel.strokes if stroke.route.tip is not None], origin)
    for stroke in panel.strokes:
        # Graphviz reads at most 16,384 characters of a string in one piece.
        count, (tail, head) = len(stroke.route.curve), stroke.ends or ("low", "high")
        path = " \\\n".join([" ".join(islice(points, min(count - at, 500))) for at in range(0, count, 500)])
        course = {"pos": path, "dir": "none"} if stroke.route.tip is None else {"pos": f"e,{next(tips)} {path}"}
        graph.append(dot.statement(f"{_name(tail)} -> {_name(head)}", {"id": stroke.id, **course, **stroke.attributes}))
    return dot.digraph(graph)


def _name(key: str) -> str:
    """One of our ids, which begin with a letter."""
    return key if key.isalnum() else f'"{key}"'


def _png_of(grey: Any) -> bytes:
    """Enlarged here, since a renderer would blur the pixels."""
    picture, buffer = Image.fromarray(grey), io.BytesIO()
    zoom = max(_PICTURE_PIXELS // max(picture.size), 1)
    picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST).save(buffer, "png")
    return buffer.getvalue()


def _portable(svg: str, pictures: dict[str, Path]) -> str:
    """With pictures inside, scripts that browsers can shift, and no tooltips that would only show our ids."""

    def script(found: re.Match[str]) -> str:
        size = float(found[2])
        return f'dy="{size * (0.25 if found[1] == "sub" else -0.4):.2f}" font-size="{size * 0.83:.2f}"'

    contents = iter(pictures.values())
    svg = re.sub(
        r'(?<=<image xlink:href=")[^"]*',
        lambda _: f"data:image/png;base64,{base64.b64encode(next(contents).read_bytes()).decode()}",
        svg,
    )
    svg = re.sub(r"<(?:title>[^<]*</title|!--[^>]*--|!DOCTYPE[^>]*)>\n", "", svg)
    return re.sub(r"<text [^>]*baseline-shift[^>]*>", lambda tag: _SCRIPT.sub(script, tag[0]), svg)


def inline(svg: str) -> str:
    """As an element of an HTML page, where it needs no prologue and no namespaces."""
    return re.sub(r'\s+xmlns(:xlink)?="[^"]*"', "", svg[svg.index("<svg") :], count=2)


def render(panel: Panel, output: str, dpi: float) -> bytes:
    shown = [shape for shape in panel.shapes if shape.picture is not None]
    if output == "dot":
        if shown:
            raise FormatError("DOT cannot hold an image. Save this figure as SVG, PDF, PNG or TikZ.")
        return _compose(panel, {}).encode()
    settings = {}
    if output == "png":
        size = (np.diff(panel.box.reshape(2, 2), axis=0)[0] + 10) / POINTS_PER_INCH
        settings["dpi"] = f"{min(dpi, math.sqrt(_MOST_PNG_PIXELS / size.prod()), _LONGEST_PNG_SIDE / size.max()):.3f}"
    with _in_files(shown) as pictures:
        content = rendering.run(_compose(panel, pictures, **settings), "nop2", output)
        return _portable(content.decode(), pictures).encode() if output == "svg" else content


@contextmanager
def _in_files(shown: list[Any]) -> Iterator[dict[str, Path]]:
    """Graphviz takes an image only from a file."""
    if not shown:
        yield {}
        return
    with (scratch := tempfile.TemporaryDirectory()) as folder, if_terminated(scratch.cleanup):
        pictures = {shape.id: Path(folder, f"{shape.id}.png") for shape in shown}
        for shape in shown:
            pictures[shape.id].write_bytes(_png_of(shape.picture))
        yield pictures
