"""A query's result as a table, JSON, CSV or a UAI result file."""

import io
import json
import math
from collections.abc import Container, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..formats.tables.safe_cells import inert, write_rows
from ..model.flat.model import FlatModel
from ..model.flat.reals import labels_of
from ..results.estimates import Approximation, BestFound
from ..results.maximum import MostProbable
from ..results.posterior import Posterior
from ..runtime.wording import columns, exponential
from .terminal import bar

if TYPE_CHECKING:
    from ..results.mixture import Mixture

LEVELS = 0.05, 0.5, 0.95
_SUMMARY = "mean", "std", *(f"{level:.0%}" for level in LEVELS)


def posterior_text(
    result: Any, style: str, targets: list[Hashable] | None, observed: Container[Hashable], model: FlatModel
) -> str:
    asked, nodes = model.names if targets is None else targets, model.reals.nodes
    names = [name for name in asked if name not in nodes]
    numbers = {label: result[label] for name in asked if name in nodes for label in labels_of(name, nodes[name])}
    summaries = {label: [each.mean(), each.std(), *each.ppf(LEVELS).tolist()] for label, each in numbers.items()}
    marginals = {name: dict(zip(result.states(name), result.marginals[name].tolist(), strict=True)) for name in names}
    errors, mean_errors, extra = {}, {}, dict[str, Any]()
    if isinstance(result, Approximation):
        errors = {name: dict(zip(result.states(name), result.stderr[name].tolist(), strict=True)) for name in names}
        mean_errors = {label: float(result.stderr[label]) for label in numbers}
        bounds = list(map(_finite, result.log_z_bounds))
        extra = {"stderr": _by_text(errors), "log_z_bounds": bounds, "reliable": result.reliable}
    if style == "json":
        for label, (mean, std, *ends) in summaries.items():
            entry = {"mean": mean, "std": std, "quantiles": dict(zip(map(str, LEVELS), ends, strict=True))}
            extra.setdefault("numbers", {})[str(label)] = entry | (
                {"stderr": mean_errors[label]} if mean_errors else {}
            )
        return _json({"marginals": _by_text(marginals), "log_z": result.log_z, **extra}, result)
    if style == "pr":
        return f"PR\n{result.log_z / math.log(10)}"
    if style == "uai":
        return "MAR\n" + _words(
            [len(marginals), *(word for row in marginals.values() for word in (len(row), *row.values()))]
        )
    if style == "csv":
        more = _SUMMARY * bool(numbers)
        lines = [
            (name, state, p, *[""] * len(more), *([errors[name][state]] if errors else []))
            for name, row in marginals.items()
            for state, p in row.items()
        ]
        lines += [(x, "", "", *row, *([mean_errors[x]] if mean_errors else [])) for x, row in summaries.items()]
        return _csv(["variable", "state", "probability", *more, *["stderr"] * bool(errors or mean_errors)], lines)
    rows = [("Variable", "State", "Probability", "")]
    for name, row in marginals.items():
        for at, (state, p) in enumerate(row.items()):
            note = "  (observed)" if name in observed and p == 1 else ""
            error = "" if result.exact or not errors else f"± {_error(errors[name][state])}  "
            rows.append((str(name) if at == 0 else "", str(state), _probability(p), error + bar(p) + note))
    tables = [columns(rows, right=[2])] * bool(marginals or not numbers)
    if numbers:
        tables.append(_numbers_table(numbers, summaries, {} if result.exact else mean_errors, observed))
    return "\n\n".join(
        [
            *tables,
            _total(
                "p(evidence)" if model.is_directed or (model.open_formulas and (model.child >= 0).all()) else "Z",
                result.log_z,
                result,
            ),
        ]
    )


def _error(value: float) -> str:
    return f"{value:8.1e}" if 0 < value < 5e-7 else f"{value:.6f}"


def _numbers_table(
    numbers: dict[Hashable, "Mixture"], summaries: dict[Hashable, list[float]], errors: dict[Hashable, float],
    observed: Container[Hashable],
) -> str:  # fmt: skip
    rows = [("Variable", *map(str.capitalize, _SUMMARY), "")]
    for label, (mean, std, *ends) in summaries.items():
        note = "(observed)" if label in observed else f"mean ± {errors[label]:.2g}" if errors else ""
        rows.append((str(label), numbers[label].written(mean), f"{std:.4g}", *map(numbers[label].written, ends), note))
    return columns(rows, right=range(1, len(_SUMMARY) + 1))


def assignment_text(result: Any, style: str, model: FlatModel, is_partial: bool) -> str:
    assignment, variables, is_directed = dict[Hashable, Any](), model.variables, model.is_directed
    for name, value in result.assignment.items():
        is_vector = isinstance(value, np.ndarray)
        assignment |= (
            dict(zip(labels_of(name, model.reals.nodes[name]), value.tolist(), strict=True))
            if is_vector
            else {name: value}
        )
    if style == "json":
        content: dict[str, Any] = {
            "assignment": {str(name): json_state(state) for name, state in assignment.items()},
            "log_value": _finite(result.log_value),
        }
        if isinstance(result, BestFound):
            content |= {"log_upper_bound": result.log_upper_bound, "is_value_exact": result.is_value_exact}
        return _json(content, result)
    if style == "uai":
        positions = [variables.position(name) for name in assignment]
        pairs = [
            (at, variables.state_position(at, state)) for at, state in zip(positions, assignment.values(), strict=True)
        ]
        if is_partial:
            return "MMAP\n" + _words([len(pairs), *(word for pair in pairs for word in pair)])
        return "MAP\n" + _words([len(pairs), *(state for _, state in pairs)])
    if style == "csv":
        return _csv(["variable", "state"], assignment.items())
    total = _total("p(assignment, evidence)" if is_directed else "weight", result.log_value, result)
    rows = [(name, state if name in variables else f"{state:.10g}") for name, state in assignment.items()]
    return f"{columns([('Variable', 'Most probable state' + ' or value' * bool(model.reals)), *rows])}\n\n{total}"


def json_state(state: Any) -> Any:
    """A state as JSON has it, or else as the text that names it in evidence."""
    state = state.item() if isinstance(state, np.number | np.bool_) and state.dtype.kind != "m" else state
    is_plain = state is None or isinstance(state, str | int) or (isinstance(state, float) and math.isfinite(state))
    return state if is_plain else str(state)


def _by_text(rows: dict[Hashable, dict[Hashable, float]]) -> dict[str, dict[str, float]]:
    return {str(name): {str(state): number for state, number in row.items()} for name, row in rows.items()}


def _finite(log: float) -> float | None:
    """JSON has no infinity."""
    return log if math.isfinite(log) else None


def _probability(p: float) -> str:
    """Six decimals, unless they would pass a small probability off as zero."""
    return f"{p:.6f}" if p == 0 or p >= 5e-5 else f"{p:.2e}"


def _total(name: str, log_value: float, result: Posterior | MostProbable) -> str:
    value, quality = "inf" if log_value == math.inf else exponential(log_value), getattr(result, "quality", "exact")
    return f"ln {name} = {round(log_value, 6) + 0.0:.6f}, {name} = {value} ({quality})"


def _json(content: dict[str, Any], result: Posterior | MostProbable) -> str:
    return json.dumps({**content, "exact": result.exact, "converged": result.converged}, indent=2)


def _words(words: Iterable[object]) -> str:
    return " ".join(map(str, words))


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    write_rows([header, *((inert(str(cell) if cell is None else cell) for cell in row) for row in rows)], text)
    return text.getvalue().removesuffix("\n")
