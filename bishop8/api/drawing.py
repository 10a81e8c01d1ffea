"""`draw`: any model, graph or result as a figure."""

import sys
from collections.abc import Iterator, Sized
from typing import Any

import numpy as np
from PIL import Image

from ..denoising.images import pixels_of
from ..denoising.methods import Denoised
from ..display.charts.bands import bands
from ..display.charts.bars import chart_of, chart_panel
from ..display.charts.curves import validation_panel
from ..display.charts.density import density_panel
from ..display.charts.scenarios import comparison_panel, is_comparison
from ..display.figures import sheet
from ..display.figures.figure import Figure
from ..display.figures.panel import lay_out
from ..display.figures.text import label_markup
from ..display.replay.player import Replay
from ..display.scenes import authored, dressing
from ..display.scenes.drafter import Drafter
from ..display.scenes.scene import NOTHING, Node, Scene
from ..display.scenes.subjects import SceneMaker
from ..errors import ModelError
from ..inference.snapshots import needs_cutting
from ..model.arrow import as_pandas
from ..model.checks import whole_number
from ..model.evidence import Evidence
from ..model.factor_graph import FactorGraph
from ..model.flat.model import FlatModel, Snapshot
from ..results.gaussian_trace import GaussianTrace
from ..results.mixture import Mixture
from ..results.trace import Trace
from ..results.validation import Validation
from .engines import Settings, engine_for


def _has_entries(given: Any) -> bool:
    return len(given) > 0 if isinstance(given, Sized) else given is not None


def _is_frame(subject: Any) -> bool:
    """Found without importing pandas, which takes longer than drawing a graph."""
    return isinstance(subject, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _infer(model: Snapshot, evidence: Evidence, targets: Any) -> Any:
    if isinstance(model, FlatModel) and needs_cutting(model, evidence):
        from .approximate import approximate

        return approximate(model, evidence, targets)
    return engine_for(model, Settings(targets)).infer(evidence)


def draw(
    subject: Any, evidence: Evidence | None = None, *, only: Any = None, factors: bool | None = None,
    step: int | None = None, trellis: bool = False, on_graph: bool = False, observed: Any = None, highlight: Any = None,
    plates: Any = (), outlines: Any = (), messages: Any = (), positions: Any = (), labels: Any = (), kinds: Any = (),
    typeset: bool = True, title: str | None = None, caption: str | None = None, columns: int | None = None,
    left_to_right: bool = False, formulas: bool = False,
) -> Figure:  # fmt: skip
    r"""A `Figure`, which shows itself in a notebook, and can `save` as SVG, PDF, PNG, DOT or TikZ.

    A network from a file has its author's titles and layout, unless you give your own.

    Parameters
    ----------
    subject
        A model, a graph, nearly any result, or a binary image. A list of them, or of figures, gives panels.
    evidence
        Findings, to draw a model's posteriors under.
    only
        The nodes to draw. Posteriors still come from the whole model.
    factors
        Whether to draw the factor graph.
    step
        For a trace, how many messages have been sent.
    trellis
        For max-sum on a chain, whether to draw the back-pointers.
    on_graph
        For an explanation, whether to draw its paths in place of the waterfall.
    observed, highlight
        Nodes to shade, and nodes to give a heavy border.
    plates, outlines
        {label: nodes}, to enclose.
    messages
        {(sender, receiver): label}, for an arrow beside that link.
    positions
        {node: (x, y)} in inches, with y upward.
    labels
        {node: text}. Text may hold formulas, such as `$\hat t_n$`.
    kinds
        {node: shape}, such as "parameter", "factor" or "decision".
    typeset
        Whether names such as x1 and mu are set as symbols.
    title, caption
        Text above and below. A chart takes no other option.
    columns
        How many panels go across.
    left_to_right
        Whether the layers run across the page.
    formulas
        Whether to show each formula under its variable's name.

    Examples
    --------
    >>> import bishop8 as b8
    >>> b8.draw(b8.book.naive_bayes(1), observed="x1", plates={"$D$": "x1"}, labels={"x1": "$x_d$"}).save("bayes.pdf")
    >>> b8.draw(b8.infer(b8.example("asia"), {"xray": "yes"}))
    <Figure: 8 nodes, 8 links>
    """
    subject = as_pandas(subject)
    heading, footing = (NOTHING if text is None else label_markup(text) for text in (title, caption))
    if isinstance(subject, Denoised):
        restored = f"{subject.method.replace('_', ' ')} ({subject.quality})"
        subject = [draw(subject.noisy, caption="noisy"), draw(subject.image, caption=restored)]
    chart = None if on_graph else chart_of(subject)
    by_node = (plates, outlines, messages, positions, labels, kinds)
    is_dressed = any(each is not None for each in (evidence, only, factors, step, observed, highlight)) or (
        trellis or on_graph or formulas or any(map(_has_entries, by_node))
    )
    if chart or isinstance(subject, Mixture | Validation) or _is_frame(subject):
        if is_dressed:
            raise ModelError("A chart takes only a title and a caption. The rest is for graphs.")
        texts = None if title is None else heading, None if caption is None else footing
        if isinstance(subject, Validation) or is_comparison(subject):
            return Figure((comparison_panel if is_comparison(subject) else validation_panel)(subject, *texts))
        if chart or isinstance(subject, Mixture):
            return Figure(chart_panel(chart, *texts) if chart else density_panel(subject, *texts))
        (whole := bands(subject)).head_and_foot(heading, footing)
        return Figure(whole)
    if isinstance(subject, list | tuple):
        if is_dressed:
            raise ModelError("A list takes title, caption, columns and typeset. For the rest, draw each part first.")
        if not subject:
            raise ModelError("The list is empty, so there is nothing to draw.")
        parts = [
            part if isinstance(part, Figure) else draw(part, typeset=typeset, left_to_right=left_to_right)
            for part in subject
        ]
        across = whole_number(len(parts) if columns is None else columns, "columns", 1)
        whole = sheet.side_by_side([part.panel for part in parts], min(across, len(parts)))
        whole.head_and_foot(heading, footing)
        return Figure(whole)

    if isinstance(subject, np.ndarray | Image.Image):
        grey = pixels_of(subject).high.astype(np.uint8) * 255
        scene = Scene({"image": Node(NOTHING, "box", position=(0, 0), picture=grey)})
    else:
        only = list(only) if isinstance(only, Iterator) else only  # it is read more than once
        keeps_layout = not (left_to_right or any(map(_has_entries, (positions, plates, outlines))))
        maker = SceneMaker(Drafter(typeset), only, factors, step, trellis, on_graph, keeps_layout, _infer)
        scene = maker.scene(subject, evidence)
    dressing.dress_nodes(scene, observed, highlight, positions, labels, kinds)
    if formulas and isinstance(shown := getattr(subject, "model", subject), FactorGraph | FlatModel):
        authored.show_formulas(scene, shown.flat().formulas)
    dressing.add_groups(scene, plates, outlines)
    dressing.add_messages(scene, messages)
    scene.title, scene.left_to_right = heading, left_to_right
    scene.caption = scene.caption if caption is None else footing
    is_trace = isinstance(subject, Trace) and not isinstance(subject, GaussianTrace)
    return Figure(lay_out(scene), Replay(subject, scene, Drafter(typeset), step, footing) if is_trace else None)
