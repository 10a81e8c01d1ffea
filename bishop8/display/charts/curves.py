"""The curves of a `Validation`: calibration beside ROC, or for a number beside its predictions."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ...results.claim import ON_INTERVALS
from ...results.validation import MOST_TARGETS_SHOWN, Judged, Validation
from ...runtime.arrays import Flags, Floats
from ..figures import rendering, sheet, theme
from ..figures.geometry import Route, polyline
from ..figures.panel import Panel, Shape, Stroke
from ..figures.text import Markup, joined, plain
from .bars import clipped, round_numbers

_SIDE, _TICK, _KEY_LENGTH, _MOST_DOTS, _STEPS_ALONG = 200.0, 4.0, 26.0, 400, 150
_FEWEST_JOINED = 10
_DASHES = "solid", "dashed", "dotted"


class _Line(NamedTuple):
    """`dots` has a diameter for each point, if they are marked. The line passes through those that are `joined`."""

    label: str
    points: Floats
    dots: Floats | None = None
    joined: Flags | slice = slice(None)


def _square(title: str, axes: tuple[str, str], lines: Sequence[_Line], span: tuple[float, float] = (0, 1)) -> Panel:
    """Both axes have one scale, so the diagonal is where they agree."""
    ticks, panel = round_numbers(*span, 6), Panel()
    marks = [(plain(f"{tick:.10g}"), theme.NOTE_SIZE) for tick in ticks]
    names = [(plain(name), theme.NOTE_SIZE) for name in axes]
    keys = [(plain(clipped(line.label)), theme.NOTE_SIZE) for line in lines]
    sizes = rendering.measure([*marks, *names, *keys])
    side = max(_SIDE, (len(ticks) - 1) * (max(sizes[mark][0] for mark in marks) + 8))

    def stroke(name: str, points: object, **style: str) -> None:
        route = Route(polyline(np.array(points, float)))
        panel.strokes.append(Stroke(name, None, route, {"penwidth": "0.8", "class": "rule", **style}))

    stroke("axes", [(0, side), (0, 0), (side, 0)])
    stroke("diagonal", [(0, 0), (side, side)], color=theme.FAINT)
    for at, (place, mark) in enumerate(zip(np.linspace(0, side, len(ticks)), marks, strict=True)):
        stroke(f"across{at}", [(place, 0), (place, -_TICK)])
        stroke(f"up{at}", [(0, place), (-_TICK, place)])
        panel.write(f"across{at}-label", mark, np.array([place, -_TICK - 10]), sizes[mark])
        panel.write(f"up{at}-label", mark, np.array([-2 * _TICK - sizes[mark][0] / 2, place]), sizes[mark])
    panel.write("across", names[0], np.array([side / 2, -32]), sizes[names[0]])
    panel.write("up", names[1], np.array([sizes[names[1]][0] / 2 - 24, side + 18]), sizes[names[1]])
    for at, (line, key) in enumerate(zip(lines, keys, strict=True)):
        points, colour = side * (line.points - ticks[0]) / (ticks[-1] - ticks[0]), theme.SERIES[at]
        style = {"color": colour, "penwidth": "1.8", "style": _DASHES[at % len(_DASHES)], "class": "curve"}
        if len(points[line.joined]) > 1:
            stroke(f"curve{at}", points[line.joined], **style)
        for count, size in enumerate(() if line.dots is None else line.dots):
            fill = {"shape": "ellipse", "style": "filled", "label": "", "class": "dot", "penwidth": "0"}
            panel.shapes.append(
                Shape(f"dot{at}-{count}", points[count], np.full(2, size), fill | {"fillcolor": colour})
            )
        if line.label:
            height = -54.0 - 16 * at
            stroke(f"key{at}", [(0, height), (_KEY_LENGTH, height)], **style)
            panel.write(f"key{at}-label", key, np.array([_KEY_LENGTH + 6 + sizes[key][0] / 2, height]), sizes[key])
    panel.head_and_foot(plain(title), Markup(""))
    return panel


def _thinned(points: Floats) -> Floats:
    """Of a rising curve, the points on either side of each short step along it."""
    is_new = np.diff(np.floor(points.sum(axis=1) * _STEPS_ALONG)) > 0
    return points[np.append(True, is_new) | np.append(is_new, True)]


def _of_states(name: Hashable, judged: Judged, validation: Validation) -> list[Panel]:
    """Of two states, only the rarer: the other's curves are its mirror images. Of many, the commonest."""
    assert judged.confusion is not None
    assert judged.roc is not None
    confusion, tables = judged.confusion(), (judged.calibration(), judged.roc())
    states, totals = confusion.index.tolist(), confusion.to_numpy().sum(axis=1)
    order = [at for at in np.argsort(-totals, kind="stable").tolist() if totals[at] or len(states) == 2]
    shown, reliability, ranking = order[-1:] if len(states) == 2 else sorted(order[: len(theme.SERIES)]), [], []
    for at in shown:
        label = validation.captions.state(name, states[at])
        bins, curve = (each[each.index.isin([states[at]])].to_numpy() for each in tables)
        is_telling = bins[:, 2] >= min(_FEWEST_JOINED, totals.sum() / 50)  # a few cases would jerk the line about
        reliability.append(_Line(label, bins[:, :2], 3 + 7 * np.sqrt(bins[:, 2] / totals.sum()), is_telling))
        if len(curve):
            ranking.append(_Line(f"{label}: AUC {np.trapezoid(curve[:, 1], curve[:, 0]):.3f}", _thinned(curve)))
    title = clipped(validation.captions.node(name), 28)
    title += f" ({len(shown)} of {len(order):,} states)" * (len(order) > len(theme.SERIES))
    return [
        _square(f"{title}: calibration", ("Predicted probability", "Share that happened"), reliability),
        _square(f"{title}: {'ROC' if ranking else 'no ROC'}", ("False positive rate", "True positive rate"), ranking),
    ]


def _of_number(name: Hashable, judged: Judged, validation: Validation) -> list[Panel]:
    title, bins = clipped(validation.captions.node(name), 28), judged.calibration().to_numpy()
    coverage = _Line("", bins[:, :2], np.full(len(bins), 6))
    pairs = judged.predictions[["mean", "value"]].to_numpy()[np.isfinite(judged.badness)]
    shown = pairs[np.sort(np.random.default_rng(0).permutation(len(pairs))[:_MOST_DOTS])]
    margin = 0 if np.ptp(shown) > 1e-9 * np.abs(shown).max() else abs(shown.max()) / 100 or 1
    cases, count = _Line("", shown, np.full(len(shown), 3), slice(0)), f"{len(shown):,} of {len(pairs):,}"
    return [
        _square(f"{title}: calibration", ("Probability of a central interval", "Share that fell in it"), [coverage]),
        _square(
            f"{title}: {count if len(shown) < len(pairs) else 'the'} cases", ("Predicted mean", "Actual value"),
            [cases], (shown.min() - margin, shown.max() + margin),
        ),
    ]  # fmt: skip


def validation_panel(validation: Validation, title: Markup | None = None, caption: Markup | None = None) -> Panel:
    shown = list(validation.judged.items())[:MOST_TARGETS_SHOWN]
    pairs = ((_of_number if own.confusion is None else _of_states)(name, own, validation) for name, own in shown)
    whole = sheet.side_by_side([panel for pair in pairs for panel in pair], 2)
    footing = joined(
        "A model that is well calibrated follows the diagonal on the left.",
        "A larger dot has more cases." * any(own.confusion is not None for _, own in shown),
        f"Showing {len(shown)} of {len(validation.judged):,} targets." * (len(shown) < len(validation.judged)),
        plain(ON_INTERVALS.partition(". ")[0] + ".") * (not validation.exact),
    )
    whole.head_and_foot(title or Markup(""), footing if caption is None else caption)
    return whole
