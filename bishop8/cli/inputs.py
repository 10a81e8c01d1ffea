"""From what was typed to a model, its variables and evidence. On a command line every name is text."""

import os
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

from ..errors import Bishop8Error, EvidenceError, ModelError
from ..formats.native.saved import Outline, Saved
from ..formats.reading import read_evidence, read_file
from ..model.base import Model, snapshot
from ..model.evidence import Likelihood, OneOf, match_evidence, typed_reading
from ..model.flat.model import FlatModel
from ..model.names import Matcher
from ..model.numerals import plain_number
from ..model.temporal import Temporal
from ..model.variables import Variables
from ..runtime import progress
from .terminal import note

_OPTIONAL = str.maketrans("", "", " '\"")


def load_saved(model: str, encoding: str | None = None) -> Saved:
    progress.report("Reading the model")
    if os.path.isfile(model) or any(mark in model for mark in "./\\"):
        return read_file(model, encoding)
    from ..book.examples import example_model

    return Saved(example_model(model), Outline())


def load(model: str) -> Model:
    return load_saved(model).model


def fixed_size(model: Model, name: str) -> Any:
    """A model that has a `flat` form."""
    if isinstance(model, Temporal):
        raise ModelError(
            f"{name}: this is a dynamic network, and the question needs a number of steps. Use it with bishop8 "
            "predict, or load it with read, and unroll it for other questions."
        )
    return model


def on_intervals(model: Any, evidence: Any = None, targets: Any = None) -> Any:
    """With a note, the ordinary network that stands for a model whose formulas have no exact form."""
    if not isinstance(flat := snapshot(model), FlatModel) or not (flat.open_formulas or evidence):
        return model
    from ..api.discretising import network_for
    from ..model.kinds import own_model

    if (found := network_for(flat, evidence, targets, None)).is_on_intervals:
        note("This is approximate, since numbers were cut into intervals.")
    return own_model(found)


def without_numbers(model: Model, name: str) -> Model:
    if model.snapshot().reals:
        raise ModelError(
            f"{name} has variables that are numbers, and this takes only variables with states. "
            "Use bishop8 query, or load it in Python with read."
        )
    return model


def discrete(model: Model, name: str) -> Any:
    return fixed_size(without_numbers(on_intervals(model), name), name)


def load_fixed(model: str) -> Any:
    return fixed_size(load(model), model)


def load_discrete(model: str) -> Any:
    return discrete(load(model), model)


def every_name(model: FlatModel) -> Variables:
    """The discrete and the real variables together, for finding a name."""
    return Variables(names := model.names, [()] * len(names)) if model.reals else model.variables


def every_label(model: FlatModel) -> Variables:
    """The same with the components of each vector too."""
    names = list(dict.fromkeys([*model.names, *model.reals.labels()]))
    return Variables(names, [()] * len(names)) if model.reals else model.variables


def spelt(known: Matcher, text: Any) -> Any:
    """Text as it is, unless it is a tuple among the names, typed without some of its quotes or spaces."""
    if not (isinstance(text, str) and text.startswith("(")) or known.find(text) is not None:
        return text
    found = [name for name in known.names if isinstance(name, tuple) and _bare(name) == text.translate(_OPTIONAL)]
    return found[0] if len(found) == 1 else text


def _bare(name: Hashable) -> str:
    return f"({','.join(map(_bare, name))})" if isinstance(name, tuple) else str(name).translate(_OPTIONAL)


def parts_of(text: str) -> list[str]:
    """Split at commas, except those inside the brackets of a tuple or an interval."""
    parts, depth = list[str](), 0
    for piece in text.split(","):
        parts.append(f"{parts.pop()},{piece}" if depth > 0 else piece)
        depth += sum(map(piece.count, "([")) - sum(map(piece.count, ")]"))
    return [part.strip() for part in (text.split(",") if depth else parts)]


def variable_of(known: Variables, text: Any, error: type[Bishop8Error] = ModelError) -> Hashable:
    return known.names[known.position(spelt(known.matcher, text), error)]


def is_variable(known: Variables, text: str) -> bool:
    return known.matcher.find(spelt(known.matcher, text)) is not None


def variables_of(known: Variables, texts: Iterable[str] | None) -> list[Hashable] | None:
    return list(dict.fromkeys(variable_of(known, text) for text in texts)) if texts else None


def listed(known: Variables, texts: Iterable[str]) -> list[Hashable]:
    """Variables given one at a time or with commas between. A name that has a comma is still one name."""
    parts = (part for text in texts for part in ([text] if is_variable(known, text) else parts_of(text)))
    return [variable_of(known, part) for part in parts]


def evidence_of(model: FlatModel, items: Iterable[str] | None, path: Path | None = None) -> dict[Hashable, Any]:
    """The findings of a file and of VAR=STATE items, by the model's own names. A gap is left out."""
    given, every = [] if path is None else list(read_evidence(path).items()), every_name(model)
    evidence: dict[Hashable, Any] = {}
    for text, finding in [*given, *(split_item(every, item) for item in items or ())]:
        name = variable_of(every, text, EvidenceError)
        for found in (
            typed_reading(model, name, finding) if name in model.reals else _finding(model.variables, name, finding)
        ):
            if repr(evidence.setdefault(name, found)) != repr(found):
                raise EvidenceError(f"The variable {name!r} is given both as {evidence[name]!r} and as {found!r}.")
    return evidence


def _finding(known: Variables, name: Hashable, finding: Any) -> Iterable[Any]:
    states = known.state_matcher(known.index[name])
    if isinstance(finding := spelt(states, finding), str) and states.find(finding) is None:
        finding = _soft_finding(states, finding)
    return match_evidence(known, {name: finding}).by_name().values()


def split_item(known: Variables, item: str) -> tuple[str, str]:
    """Names may hold '=' too, as in CO2Report=>=7.5, so split where a variable's name ends."""
    splits = [(item[:at].strip(), item[at + 1 :].strip()) for at, letter in enumerate(item) if letter == "="]
    if not splits or not splits[0][1]:
        raise EvidenceError(f"Evidence is written VAR=STATE, not {item!r}.")
    return next((split for split in splits if is_variable(known, split[0])), splits[0])


def _soft_finding(states: Matcher, text: str) -> Any:
    if len(parts := parts_of(text)) == 1:
        return text
    pairs = [(state, plain_number(weight.strip())) for state, _, weight in (part.rpartition(":") for part in parts)]
    weights = {spelt(states, state): float(weight) for state, weight in pairs if state and weight is not None}
    if any(not state or weight is None for state, weight in pairs):
        return OneOf(*(spelt(states, part) for part in parts))
    if len(weights) < len(parts):
        raise EvidenceError(f"A state is given two weights in {text!r}.")
    return Likelihood(weights)
