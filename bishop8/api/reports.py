"""`report`: one case, or a whole model, as a page."""

import re
from collections.abc import Hashable
from typing import Any

from ..analysis.claims import MOST_PROBABLE, claim_of
from ..analysis.derivatives import sensitivity_of
from ..analysis.explaining import explanation
from ..display.charts.bars import clipped
from ..display.report.document import Report
from ..display.report.nodes import MOST_NODES, Priors
from ..display.report.whole_model import ModelReport, laid_flat
from ..errors import Bishop8Error, ModelError, TooLargeError
from ..inference.snapshots import filled_model, needs_cutting
from ..model.base import snapshot
from ..model.checks import generator, whole_number
from ..model.evidence import Evidence
from ..model.families.linear_gaussian import GaussianNode
from ..model.families.poisson import PoissonNode
from ..model.flat.dynamic import DynamicNetwork
from ..model.flat.empty_rows import unfilled
from ..model.flat.model import FlatModel, Snapshot
from ..model.kinds import own_model
from ..results.comparison import summary_of
from ..runtime.memory import checked_limit
from .analysis import rank_tests
from .discretising import network_for
from .engines import Settings, engine_for

_MOST_DRAWN, _SECONDS_FOR_PRIORS = 300, 5
_TOOLS_TITLE = re.compile(r"Network\d*|New BN|Untitled\S*|unknown")  # which no author chose


def report(
    model: Any, evidence: Evidence | None = None, target: Any = None, state: Any = MOST_PROBABLE, *,
    candidates: Any = None, costs: Any = None, title: str | None = None, orders: int | None = None, seed: Any = None,
    memory_limit: float | None = None,
) -> Any:  # fmt: skip
    """One HTML page for a colleague, on a case or on the whole model. It needs no server or network, and prints well.

    That on a case has the answer, a picture, why, what to test next, and what it rests on; for a network of tables from
    `fit`, also a credible interval. `save()` names the file after the model, unless it is given a name.

    Parameters
    ----------
    model, evidence, memory_limit
        As for `infer`.
    target
        The variable in question. With none, the page has the graph, and each node's description, conditional and prior.
    state, orders, seed
        As for `explain`.
    candidates, costs
        The tests that could be made next, as for `rank_tests`.
    title
        The page's heading.

    Examples
    --------
    >>> import bishop8 as b8
    >>> b8.report(b8.example("asia"), {"xray": "yes", "smoke": "yes"}, "lung").save("case.html")
    >>> b8.report(b8.example("asia")).file_name
    'asia-report.html'
    """
    name = _name_of(model, source := snapshot(model))
    if target is None and None not in source.variables:
        if state is not MOST_PROBABLE or any(
            each is not None for each in (evidence or None, candidates, costs, orders)
        ):
            raise ModelError("A report on a case needs a target. For one on the whole model, give only the model.")
        priors = _priors(source, checked_limit(memory_limit), generator(0 if seed is None else seed))
        return ModelReport(name if title is None else title, name, source, _picture(source), priors)
    flat = filled_model(network_for(source.flat(), evidence, target, memory_limit, keeps_number=True))
    rng = generator(seed)
    posterior = flat.posterior
    orders = None if orders is None else whole_number(orders, "orders", 4)
    claim = claim_of(flat, evidence, target, state, checked_limit(memory_limit))
    state = MOST_PROBABLE if claim.belief else claim.states[claim.state]
    tests = rank_tests(flat, evidence, [claim.target_name], candidates, costs, state=state, memory_limit=memory_limit)
    found = None if claim.belief else sensitivity_of(claim, posterior, memory_limit)
    has_interval = not flat.reals and posterior and posterior.can_draw and posterior.describes(flat)
    interval = found.credible_interval(seed=rng) if found and has_interval else None
    title = f"Report on {claim.titled().target_text}" if title is None else title
    return Report(title, name, explanation(claim, orders, rng, memory_limit), tests, found, interval)


def _name_of(model: Any, source: Snapshot) -> str:
    """The author's title, with the name of the file or example. Failing both, its first variables."""
    given = source.variables.documentation.network.title, getattr(model, "name", ""), getattr(model, "origin", "")
    title, name, origin = (clipped(" ".join(each.split()), 100) if isinstance(each, str) else "" for each in given)
    if (title := title or name) and not _TOOLS_TITLE.fullmatch(title):
        is_told = re.sub(r"[\W_]", "", origin).casefold() in re.sub(r"[\W_]", "", title).casefold()
        return title if is_told else f"{title} ({origin})"
    if origin:
        return origin
    first = [*source.variables.names[:4], *list(source.reals.nodes)[:4]]
    listed = ", ".join(clipped(str(each), 20) for each in first[:3]) or "nothing"
    return f"Model of {listed}{' and more' * (len(first) > 3)}"


def _picture(model: Snapshot) -> Any:
    from .drawing import draw

    advice = "too large to draw on a page. Draw parts of it with draw(model, only=...)."
    if len(model.variables) + len(model.reals) > _MOST_DRAWN:
        return f"With more than {_MOST_DRAWN} nodes, the graph is {advice}"
    try:
        return draw(own_model(model), typeset=False).panel if model.variables or model.reals else "There is none."
    except TooLargeError:
        return f"With so many links, the graph is {advice}"


def _below(flat: FlatModel, names: list[Hashable]) -> set[Hashable]:
    """Some variables and their descendants."""
    import networkx as nx

    if not names:
        return set()
    graph = nx.DiGraph(flat.parents_by_name()).reverse(copy=False)
    return {name for layer in nx.bfs_layers(graph, names) for name in layer}


def _priors(model: Snapshot, limit: float | None, rng: Any) -> Priors:
    """Of the nodes that are shown, unless a decision, an input or an empty row bears on them."""
    flat, steps, inputs = laid_flat(model)
    known = flat.variables
    if isinstance(model, DynamicNetwork) and model.counts:  # a Gaussian with a count's moments stands in for it
        nodes = flat.reals.nodes.items()
        counts = {
            k: GaussianNode({}, x.bias, x.noise, switches=x.switches) for k, x in nodes if isinstance(x, PoissonNode)
        }
        flat = flat.having(reals=flat.reals.having({**flat.reals.nodes, **counts}))
    given = {name: known.states[known.index[name]][0] for name in inputs if name in known}
    shown, open_ = (list(steps) or flat.names)[:MOST_NODES], _below(flat, inputs)
    reason = "It has no prior, since it depends on a decision or an input."

    def found(asked: list[Hashable]) -> Priors:
        if not asked:
            return Priors({}, reason)
        if needs_cutting(flat) or (known and not known.documentation.empty_rows):
            from .approximate import approximate

            posterior = approximate(flat, given, asked, _SECONDS_FOR_PRIORS, limit, rng)
        else:
            posterior = engine_for(flat, Settings(asked, limit, runs_once=True)).infer(given)
        if getattr(posterior, "exact", True):
            return Priors(summary_of(posterior), reason)
        doubt = "" if posterior.reliable else f", and not reliable, as {posterior.doubt}"
        return Priors(summary_of(posterior), reason, f"approximate{doubt}")

    try:
        try:
            return found([name for name in shown if name not in open_])
        except ModelError:
            if not (empty := [each.name for each in unfilled(flat) if each.factor is not None]):
                raise
            open_ |= _below(flat, empty)
            reason = "It has no prior, since it depends on a row that was left empty, a decision or an input."
            return found([name for name in shown if name not in open_])
    except Bishop8Error as error:
        return Priors({}, f"No prior was found. {error}")
