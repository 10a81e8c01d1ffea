"""`bishop8 explain` and `bishop8 report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import ModelError
from . import options
from .loading import importing
from .terminal import note, showing_progress

Target = Annotated[
    str,
    typer.Option(
        "--target",
        "-t",
        metavar="VAR[=STATE]",
        help="What is asked about; by default its most probable state, or a number's mean.",
    ),
]
Seed = Annotated[int, typer.Option(min=0, help="For the sampling that more than 12 findings need.")]


def _case(model: str, evidence: list[str] | None, evidence_file: Path | None, target: str) -> tuple[Any, ...]:
    """The model, the evidence, the target, and its state if one is given."""
    from . import inputs

    graph = inputs.load_fixed(model)
    known = inputs.every_label(graph.flat())
    is_bare = "=" not in target or inputs.is_variable(known, target)
    text, *state = (target,) if is_bare else inputs.split_item(known, target)
    if (name := inputs.variable_of(known, text)) in (discrete := graph.flat().variables):
        state = [inputs.spelt(discrete.state_matcher(discrete.index[name]), each) for each in state]
    findings = inputs.evidence_of(graph.flat(), evidence, evidence_file)
    return graph, findings, name, *state


def explain(
    model: options.Model,
    target: Target,
    evidence: options.EvidenceItems = None,
    evidence_file: options.EvidenceFile = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Also draw the waterfall: .svg, .pdf or .png.")
    ] = None,
    seed: Seed = 0,
    memory_limit: options.MemoryLimit = None,
) -> None:
    """What each finding did to one probability, along which paths, and whether the findings conflict."""
    with importing():
        from ..api import analysis

    if out is not None:
        from ..display.figures.figure import format_of

        format_of(out)
    with showing_progress():
        case = _case(model, evidence, evidence_file, target)
        why = analysis.explain(*case, seed=seed, memory_limit=options.in_bytes(memory_limit))
    print(why)
    if out is not None:
        from ..api.drawing import draw

        draw(why).save(out)


def report(
    model: options.Model,
    target: Annotated[
        str | None,
        typer.Option("--target", "-t", metavar="VAR[=STATE]", help="As in explain. With none, the whole model."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="The .html file or its folder. By default, named after the model."
        ),
    ] = None,
    evidence: options.EvidenceItems = None,
    evidence_file: options.EvidenceFile = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="VAR[=COST]", help="A test that could be done next; repeat for more. By default, all."),
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The heading of the page.")] = None,
    seed: Seed = 0,
    memory_limit: options.MemoryLimit = None,
) -> None:
    """One HTML file with an answer, its explanation, the next tests and the numbers that it rests on.

    With no target it sets out the whole model: the graph, and each node's description, table or formula, and prior.
    """
    with importing():
        from ..api import reports
        from ..display.report.document import require_html
        from . import inputs

    require_html(out := out or Path())
    if target is None and (evidence or evidence_file or test):
        raise ModelError("A report on a case needs a --target. For one on the whole model, give only the model.")
    with showing_progress():
        case = (inputs.load(model),) if target is None else _case(model, evidence, evidence_file, target)
        candidates, costs = _tests(case[0].flat(), test) if test else (None, None)
        limit = options.in_bytes(memory_limit)
        page = reports.report(*case, candidates=candidates, costs=costs, title=title, seed=seed, memory_limit=limit)
        page.save(out)
    if out.is_dir():
        note(f"Wrote {out / page.file_name}.")


def _tests(model: Any, items: list[str]) -> tuple[list[Any] | None, dict[Any, float] | None]:
    from ..model.numerals import plain_number
    from . import inputs

    known, names, costs = inputs.every_label(model), [], {}
    for item in items:
        name, _, text = (item, "", None) if "=" not in item or inputs.is_variable(known, item) else item.rpartition("=")
        names.append(name := inputs.spelt(known.matcher, name))
        if text is not None:
            if (cost := plain_number(text.strip())) is None:
                raise ModelError(f"A test is written VAR or VAR=COST, with a number for the cost, not {item!r}.")
            costs[name] = float(cost)
    return names or None, costs or None
