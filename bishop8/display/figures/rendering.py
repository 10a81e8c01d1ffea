"""The calls to the Graphviz inside the pygraphviz wheel."""

import json
import os
import re
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from ...errors import Bishop8Error
from . import dot, theme
from .text import Markup

POINTS_PER_INCH = 72

# A line of the format "plain" is: node name x y width height label ...
_NODE_SIZE = re.compile(rb"\nnode (\d+) \S+ \S+ (\S+) (\S+) ")
# Graphviz keeps global state, and two threads in it at once can end the process.
_ONE_AT_A_TIME = threading.Lock()


def _draw(source: str, program: str, output: str) -> bytes:
    try:
        import pygraphviz
    except ImportError as error:  # setup.py leaves it out where it has no wheel
        raise Bishop8Error(
            f"Drawing needs pygraphviz, which did not load ({error}). Run: pip install pygraphviz. "
            "Where it has no wheel, that needs Graphviz and a C compiler."
        ) from error
    with pygraphviz.AGraph(string=source) as graph:
        return bytes(graph.draw(format=output, prog=program))


@cache
def _load_fonts() -> None:
    """The wheel's Fontconfig is older than many systems' settings, and warns of them from C as it starts.

    So it is started with standard error held back, and all but those warnings is passed on.
    """
    with suppress(OSError), open(os.dup(2), "wb") as errors, tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            _draw("graph { a }", "dot", "json0")
        finally:
            os.dup2(errors.fileno(), 2)
            held.seek(0)
            errors.writelines(line for line in held if not line.startswith(b"Fontconfig warning"))


def run(source: str, program: str, output: str) -> bytes:
    with _ONE_AT_A_TIME:
        _load_fonts()
        return _draw(source, program, output)


def laid_out(statements: Iterable[str], program: str) -> dict[str, Any]:
    return json.loads(run(dot.digraph(statements), program, "json0"), strict=False)


def inches(points: float) -> str:
    return f"{points / POINTS_PER_INCH:.4f}"


def measure(texts: Iterable[tuple[Markup, int]]) -> dict[tuple[Markup, int], tuple[float, float]]:
    """The width and height in points of each (markup, font size), in the fonts that will draw it."""
    sizes = dict.fromkeys(texts, (0.0, 0.0))
    if shown := [text for text in sizes if text[0].strip()]:
        defaults = dot.statement("node", {"fontname": theme.FONT, "margin": "0", "shape": "plain", "pos": "0,0"})
        nodes = [f"{at} [label=<{markup}> fontsize={size}]\n" for at, (markup, size) in enumerate(shown)]
        for at, width, height in _NODE_SIZE.findall(run(dot.digraph([defaults, *nodes]), "nop2", "plain")):
            sizes[shown[int(at)]] = float(width) * POINTS_PER_INCH, float(height) * POINTS_PER_INCH
    return sizes
