"""The one theme, as Graphviz attributes. Colour never carries meaning alone: weight or dashes say the same."""

from collections.abc import Sequence

from ..scenes.scene import Node
from .text import Markup, plain, rounded

INK, FAINT, SHADE, ACCENT, BAR, TROUGH = "#1a1a1a", "#8c8c8c", "#c3d2e6", "#b3261e", "#2f5d94", "#e9e9e9"
SERIES = BAR, "#c8691c", "#2a7f62", "#8a4f9e", "#6b6b6b", ACCENT
FONT = "serif"
NAME_SIZE, NOTE_SIZE, CAPTION_SIZE = 16, 12, 13
DIAMETER, ARROWHEAD = 40.0, 9.0
_BAR_WIDTH, _MOST_BARS = 56, 12

# Kinds of a fixed size, in points. Their labels go beside them.
MARKS = {"parameter": 8.0, "factor": 14.0, "state": 20.0, "point": 0.1}
KINDS = {
    "variable": {"shape": "ellipse"},
    "parameter": {"shape": "ellipse", "fillcolor": INK},
    "factor": {"shape": "box", "fillcolor": INK},
    "state": {"shape": "box"},
    "clique": {"shape": "box", "style": "filled,rounded"},
    "box": {"shape": "box"},
    "decision": {"shape": "box"},
    "utility": {"shape": "diamond"},
    "text": {"shape": "none", "style": ""},
    "point": {"shape": "none", "style": ""},
}
_NODE_STYLES = {
    "plain": {},
    "strong": {"color": ACCENT, "penwidth": "3"},
    "faint": {"color": FAINT, "fontcolor": FAINT, "penwidth": "0.8"},
}
LINE_STYLES = {
    "plain": {},
    "strong": {"color": ACCENT, "penwidth": "3"},
    "faint": {"color": FAINT, "penwidth": "0.8"},
    "moral": {"color": ACCENT, "style": "dashed", "penwidth": "1.6"},
    "fill-in": {"color": BAR, "style": "dotted", "penwidth": "2.2"},
    "blocked": {"color": ACCENT, "style": "dashed", "penwidth": "1.6"},
    "known": {"style": "dashed"},
    "reversible": {"arrowhead": "empty"},
}
MESSAGE_STYLES = {"plain": {"color": BAR, "penwidth": "1.2"}, "strong": {"color": ACCENT, "penwidth": "2.4"}}
PLATE = {"shape": "box", "style": "rounded", "color": BAR}
OUTLINE = {"color": BAR, "style": "dashed"}
NODE = {"fontname": FONT, "fontcolor": INK, "color": INK, "penwidth": "1.3", "margin": "0"}
EDGE = {"color": INK, "penwidth": "1.3", "arrowsize": f"{ARROWHEAD / 11.5:.2f}"}


def _look(node: Node) -> dict[str, str]:
    return KINDS["clique" if node.table and node.kind != "decision" else node.kind]


def shape_of(node: Node) -> str:
    return _look(node)["shape"]


def node_attributes(node: Node) -> dict[str, str]:
    fill = {"style": "filled", "fillcolor": SHADE if node.observed else "white"}
    classes = [node.kind, *["observed"] * node.observed, *[node.style] * (node.style != "plain")]
    return fill | _look(node) | _NODE_STYLES[node.style] | {"class": " ".join(classes)}


def inside(node: Node) -> Markup:
    """What is written in a node."""
    if not node.table:
        return Markup("") if node.kind in MARKS else node.label
    heading = f'<TR><TD COLSPAN="3">{node.label or " "}</TD></TR>'
    return Markup(f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="1">{heading}{node.table}</TABLE>')


def _small(text: str, attributes: str) -> str:
    return f'<TD {attributes}><FONT POINT-SIZE="{NOTE_SIZE}">{text or " "}</FONT></TD>'


def row(text: str) -> Markup:
    return Markup("<TR>" + _small(plain(text), 'COLSPAN="3"') + "</TR>")


def _bar(probability: float) -> str:
    filled = round(probability * _BAR_WIDTH)
    cells = "".join(
        f'<TD WIDTH="{width}" HEIGHT="9" FIXEDSIZE="TRUE" BGCOLOR="{colour}"></TD>'
        for width, colour in ((filled, BAR), (_BAR_WIDTH - filled, TROUGH))
        if width
    )
    size = f'WIDTH="{_BAR_WIDTH}" HEIGHT="9" FIXEDSIZE="TRUE"'
    return f'<TD CELLPADDING="3"><TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0" {size}><TR>{cells}</TR></TABLE></TD>'


def bars(states: Sequence[object], probabilities: Sequence[float]) -> Markup:
    """A row for each state. Of many, the most probable are shown, and the rest share a row."""
    pairs = list(zip(states, probabilities, strict=True))
    if len(pairs) > _MOST_BARS:
        ranked = sorted(range(len(pairs)), key=lambda at: -probabilities[at])
        shown, rest = sorted(ranked[: _MOST_BARS - 1]), ranked[_MOST_BARS - 1 :]
        pairs = [*(pairs[at] for at in shown), (f"{len(rest):,} others", sum(probabilities[at] for at in rest))]
    right = 'ALIGN="RIGHT"'
    rows = (f"<TR>{_small(plain(s), right)}{_bar(p)}{_small(plain(rounded(p)), right)}</TR>" for s, p in pairs)
    return Markup("".join(rows))
