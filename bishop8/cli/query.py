"""`bishop8 query`."""

import sys
from typing import Annotated, Any, Literal

import typer

from ..errors import ModelError
from . import options
from .loading import importing
from .terminal import showing_progress

Style = Literal["table", "json", "csv", "uai", "pr"]
Method = Literal["exact", "approximate", "loopy"]


def query(
    model: options.Model,
    evidence: options.EvidenceItems = None,
    evidence_file: options.EvidenceFile = None,
    target: options.Targets = None,
    query_file: options.QueryFile = None,
    do: Annotated[
        list[str] | None, typer.Option(metavar="VAR=STATE", help="An intervention: force this value; repeat for more.")
    ] = None,
    use_map: Annotated[
        bool,
        typer.Option("--map", help="The most probable explanation; with -t, of those variables, the rest summed out."),
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Compare with pgmpy and with enumeration.")] = False,
    style: Annotated[Style, typer.Option("--format", case_sensitive=False, help="How to print the answer.")] = "table",
    memory_limit: options.MemoryLimit = None,
    time_limit: options.TimeLimit = None,
    method: Annotated[
        Method, typer.Option(help="Exact or refused; an estimate, with its errors; or loopy belief propagation.")
    ] = "exact",
    seed: Annotated[int | None, typer.Option(min=0, help="For the samples of --method approximate.")] = None,
    schedule: options.ScheduleOption = None,
    damping: options.Damping = None,
    max_iterations: options.MaxIterations = None,
    tolerance: options.Tolerance = None,
) -> None:
    """Every posterior and the probability of the evidence, or the most probable explanation."""
    with importing():
        from ..api import exact
        from ..formats.reading import read_query
        from ..inference.snapshots import needs_cutting
        from ..model.evidence import Likelihood, OneOf
        from ..model.flat.interventions import intervened
        from . import answers, inputs

    is_loopy = method == "loopy"
    loopy = options.loopy_settings(is_loopy, schedule, damping, max_iterations, tolerance)
    has_targets = bool(target or query_file)
    if style == "uai" and has_targets and not use_map:
        flag = "--target" if target else "--query-file"
        raise ModelError(f"A UAI result lists every variable by position, so --format uai cannot be used with {flag}.")
    if style == "pr" and use_map:
        raise ModelError("A PR result is the probability of the evidence, so --format pr cannot be used with --map.")
    if check and method != "exact":
        raise ModelError("--check needs --method exact.")
    if is_loopy and (time_limit is not None or (use_map and has_targets)):
        option = "--map with --target" if time_limit is None else "--time-limit"
        raise ModelError(f"{option} needs --method exact or --method approximate.")
    if seed is not None and (use_map or method != "approximate"):
        raise ModelError("--seed belongs to --method approximate, without --map.")
    limit = options.in_bytes(memory_limit)
    given: dict[str, Any] = {"memory_limit": limit, "time_limit": time_limit, "seed": seed}
    settings = {name: value for name, value in given.items() if value is not None}
    with showing_progress():
        graph: Any = inputs.load_fixed(model)
        known = inputs.every_name(flat := graph.flat())
        unfit = {"--check": check, "--method loopy": is_loopy, "--format uai": style == "uai"}
        unfit["--map with --method approximate"] = use_map and method == "approximate"
        if flat.reals and any(unfit.values()):
            option = next(filter(unfit.get, unfit))
            raise ModelError(f"{model} has variables that are numbers, and {option} takes only variables with states.")
        findings = inputs.evidence_of(flat, evidence, evidence_file)
        if held := inputs.evidence_of(flat, do):
            from ..model.kinds import own_model

            flat = intervened(flat, held, findings)
            graph = flat if flat.reals else own_model(flat)
        targets = inputs.variables_of(known, [*(target or ()), *map(str, read_query(query_file) if query_file else ())])
        if style == "pr" and not check:  # a check compares marginals
            targets = []
        if method == "exact" and needs_cutting(flat, findings):
            if use_map:
                graph = inputs.on_intervals(graph, findings, targets)
                flat, targets = graph.flat(), targets or flat.names
            else:
                method = "approximate"
        result: Any
        if is_loopy:
            from ..api import messages

            result = (messages.loopy_max_sum if use_map else messages.loopy_bp)(graph, findings, **loopy)
        elif method == "approximate":
            from ..api.approximate import approximate, best_found

            result = (best_found if use_map else approximate)(graph, findings, targets, **settings)
        else:
            result = (exact.most_probable if use_map else exact.infer)(graph, findings, targets, **settings)
    if use_map:
        print(answers.assignment_text(result, style, flat, targets is not None), flush=True)
    else:
        observed = {name for name, finding in findings.items() if not isinstance(finding, OneOf | Likelihood)}
        print(answers.posterior_text(result, style, targets, observed, flat), flush=True)
    if style != "table":
        options.note_quality(result)
    if check:
        with showing_progress():
            report = exact.cross_check(graph, findings, targets, memory_limit=limit)
        print(f"\n{report}", file=sys.stdout if style == "table" else sys.stderr)
        if any(found.wrong in ("bishop8", "unknown") for found in report.checks):
            raise typer.Exit(1)
