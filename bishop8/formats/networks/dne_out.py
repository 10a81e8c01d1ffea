"""Writing Netica's DNET format, which is plain ASCII."""

import math
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from ...model.documentation import About
from ...model.evidence import Likelihood
from ...model.intervals import Interval, interval_of
from . import identifiers
from .annotations import carried
from .levels import intervals_between
from .outgoing import Family, Outgoing
from .printing import nested_rows

_LONGEST_NAME = 30
_KINDS = {"chance": "NATURE", "decision": "DECISION", "utility": "UTILITY"}
_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r", '"': '\\"', "\\": "\\\\"}
_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')


def lines(outgoing: Outgoing) -> Iterator[str]:
    families, network = outgoing.parents_first(), outgoing.documentation.network
    ids, findings = _stand_ins(outgoing.names), outgoing.take_findings()
    yield "// ~->[DNET-1]->~\n\nbnet Network {"
    yield from _fields("", title=_quoted(network.title), comment=_quoted(network.description))
    yield "\nvisual V1 {\n\tdefdispform = BELIEFBARS;\n\tnodelabeling = TITLE;\n\t};"
    positions = outgoing.positions()
    for family in families:
        yield f"\nnode {ids[family.child]} {{"
        yield from _node_lines(outgoing, family, ids, findings.get(family.child))
        yield "\tvisual V1 {{\n\t\tcenter = ({}, {});\n\t\t}};\n\t}};".format(*positions[family.child])
    yield "};"


def _node_lines(outgoing: Outgoing, family: Family, ids: list[str], finding: Any) -> Iterator[str]:
    at, kind = family.child, outgoing.kind(family.child)
    name, states, about = outgoing.names[at], outgoing.states[at], outgoing.about(at)
    values = [about.state_values.get(state, interval_of(state)) for state in states]
    levels = _levels(values)
    is_continuous = kind == "utility" or len(levels) > len(states)
    is_named_by_levels = bool(levels) and states == list(map(str, values)) and is_continuous
    state_ids = states if is_named_by_levels else _stand_ins(states)
    titles = [
        about.state_labels.get(own, "" if own == each else own) for own, each in zip(states, state_ids, strict=True)
    ]
    yield from _fields(
        "\t", kind=_KINDS[kind], discrete="FALSE" if is_continuous else "TRUE",
        chance={"chance": "CHANCE", "utility": "DETERMIN"}.get(kind, ""),
        states="" if is_named_by_levels else _listed(state_ids),
        statetitles=_listed([_quoted(title) or '""' for title in titles]) if any(titles) else "",
        levels=_listed([repr(level).removesuffix(".0").replace("inf", "INFINITY") for level in levels]),
        parents=_listed([ids[parent] for parent in family.parents]) or "()",
    )  # fmt: skip
    if kind != "decision":
        rows = nested_rows(outgoing.conditional(family)).replace(" ", ", ").replace("\n", ",\n\t\t")
        yield f"\t{'probs' if kind == 'chance' else 'functable'} =\n\t\t{rows};"
    title = about.title or ("" if name == ids[at] else name)
    yield from _fields("\t", title=_quoted(title), comment=_quoted(about.description), **_finding(finding, states))
    extra = identifiers.attributes(ids[at], name, state_ids, states) | outgoing.carried(at)
    if not levels:
        extra |= carried(About(state_values=outgoing.about(at, state_ids).state_values), "state_values")
    if extra:
        yield "\tuser U1 {"
        yield from _fields("\t\t", **{key: _quoted(value) for key, value in extra.items()})
        yield "\t\t};"


def _levels(values: Sequence[float | Interval | None]) -> list[float]:
    """The states' numbers, or the edges of their intervals if Netica would make just those intervals of them."""
    intervals = [value for value in values if isinstance(value, Interval)]
    if not intervals:
        numbers = [float(value) for value in values if isinstance(value, int | float) and not math.isnan(value)]
        return numbers if len(numbers) == len(values) else []
    rising = [*(each.low for each in intervals), intervals[-1].high]
    falling = [*(each.high for each in intervals), intervals[-1].low]
    return next((edges for edges in (rising, falling) if intervals_between(edges) == list(values)), [])


def _finding(finding: Any, states: list[str]) -> dict[str, str]:
    if isinstance(finding, Likelihood):
        weights: Mapping[Hashable, float] = {str(state): weight for state, weight in finding.weights.items()}
        return {"likelihood": _listed([repr(weights[state]) for state in states])}
    return {} if finding is None else {"evidence": f"#{states.index(str(finding))}"}


def _stand_ins(names: Sequence[str]) -> list[str]:
    def is_allowed(name: str) -> bool:
        return identifiers.is_identifier(name) and len(name) <= _LONGEST_NAME

    return identifiers.stand_ins(names, is_allowed, longest_stem=_LONGEST_NAME - 9)  # room for a serial number


def _fields(indent: str, **values: str) -> list[str]:
    return [f"{indent}{key} = {value};" for key, value in values.items() if value]


def _listed(items: Sequence[str]) -> str:
    return f"({', '.join(items)})" if items else ""


def _quoted(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return _ESCAPES.get(match[0]) or "\\u" + match[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")

    return text and f'"{_NEEDS_ESCAPE.sub(escaped, text)}"'
