"""`bishop8 draw`."""

from pathlib import Path
from typing import Annotated

import typer

from ..runtime import progress
from . import options
from .loading import importing
from .terminal import showing_progress


def draw(
    model: options.Model,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="A .svg, .pdf, .png, .dot or .tex file.")],
    evidence: options.EvidenceItems = None,
    evidence_file: options.EvidenceFile = None,
    posteriors: Annotated[bool, typer.Option("--posteriors", help="Show bars even without evidence.")] = False,
    around: Annotated[
        list[str] | None,
        typer.Option(metavar="VAR", help="Only this variable and its Markov blanket; repeat for more."),
    ] = None,
    factors: Annotated[bool, typer.Option("--factors", help="Draw the factor graph.")] = False,
    typeset: Annotated[bool, typer.Option(help="Set names such as x1 and mu as symbols.")] = True,
    left_to_right: Annotated[bool, typer.Option("--left-to-right", help="Lay it out across the page.")] = False,
) -> None:
    """Draw a model. With evidence, each node shows its posterior."""
    with importing():
        from ..api import drawing, graphs
        from ..display.figures.figure import format_of
        from ..model.flat.model import FlatModel
        from . import inputs

    format_of(out)
    with showing_progress():
        graph, given, only = inputs.load(model), {}, None
        if evidence or evidence_file:
            given = inputs.evidence_of(inputs.fixed_size(graph, model).flat(), evidence, evidence_file)
        if around:
            centres = inputs.variables_of(inputs.every_name(inputs.fixed_size(graph, model).flat()), around) or []
            only = [name for centre in centres for name in (centre, *graphs.markov_blanket(graph, centre))]
        progress.report("Drawing")
        found = graph.snapshot()
        factors = factors or (isinstance(found, FlatModel) and bool(found.factor_names) and not found.is_directed)
        shown = given if given or posteriors else None
        drawing.draw(graph, shown, only=only, factors=factors, typeset=typeset, left_to_right=left_to_right).save(out)
