"""GeNIe's XDSL: `cpt`, `deterministic`, `noisymax`, `equation` and `decision` nodes, and those of `utility_nodes`.

A table has the child fastest, then the last parent. A noisy-MAX has a row for each state of each parent, in the
order that `strengths` gives, and then the leak. The child's first state is its highest level.
"""

import html
import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast
from xml.etree.ElementTree import Element

import numpy as np

from ...model.factor_graph import FactorGraph
from ...model.families import forms
from ...model.families.noisy_max import NoisyMax
from ...model.flat.model import FlatModel
from ...model.intervals import Interval
from ...model.temporal import Temporal
from ...runtime.arrays import Floats
from ...runtime.wording import listing
from . import annotations, identifiers, utility_nodes, xdsl_annotations, xdsl_dynamic, xdsl_equations
from .assembly import NetworkBuilder
from .levels import Values, beyond_names, names_of, values_of
from .markup import Document, children, text_in, within
from .outgoing import Family, Outgoing
from .printing import printed

if TYPE_CHECKING:
    from .outgoing_formulas import OutgoingFormulas

_KINDS = ("cpt", "deterministic", "noisymax", "equation", "decision")
_AGRUM = re.compile(r"aGrUM (\d{1,4})\.(\d{1,4})")
# aGrUM writes the first parent fastest, against the format, from 1.7 to this version. Later ones are unknown.
_LAST_KNOWN_AGRUM = (3, 3)


def parse(name: str, content: bytes) -> FactorGraph | Temporal:
    document = Document(name, content, "smile")
    return xdsl_dynamic.temporal(document, _static_network) or _static_network(document)


def _static_network(document: Document) -> FactorGraph:
    root, builder = document.root, NetworkBuilder(document.place)
    for stray in children(root, *_KINDS, *utility_nodes.TAGS):
        raise document.error(stray, f"this <{stray.tag}> belongs inside <nodes>.")
    nodes = [node for group in root.findall("nodes") for node in group if node.tag not in utility_nodes.TAGS]
    has_values = not document.names.isdisjoint(xdsl_annotations.VALUE_TAGS)
    for node in nodes:
        _declare(document, builder, node, has_values)
    agrum, equations = _agrum_version(root), {node.attrib["id"]: node for node in nodes if node.tag == "equation"}
    for node in nodes:
        child = node.attrib["id"]
        parents = (document.only(node, "parents", repr(child), False).text or "").split()
        if agrum and agrum > _LAST_KNOWN_AGRUM and len(parents) > 1:
            raise document.error(
                node, f"this file is from aGrUM {agrum[0]}.{agrum[1]}. Earlier versions order the parents against the "
                "format, and nothing tells which order this one uses. Save the network as BIF.",
            )  # fmt: skip
        if node.tag == "equation" or (equations and node.tag == "cpt" and not builder.reals.keys().isdisjoint(parents)):
            from . import xdsl_reading_equations

            reader = xdsl_reading_equations.read if node.tag == "equation" else xdsl_reading_equations.read_table
            reader(document, builder, equations, node, child, parents)
        elif node.tag == "cpt":
            _read_cpt(document, builder, node, child, parents, is_reversed=agrum is not None)
        elif node.tag == "decision":
            builder.add_decision(node, child, parents)
        elif node.tag == "deterministic":
            _read_deterministic(document, builder, node, child, parents)
        else:
            _read_noisy_max(document, builder, node, child, parents)
    utility_nodes.add_xdsl_utilities(document, builder)
    xdsl_annotations.gather(document, builder.annotations)
    return builder.finish(root)


def _declare(document: Document, builder: NetworkBuilder, node: Element, has_values: bool) -> None:
    if node.tag not in _KINDS:
        raise builder.unsupported(node, node.get("id", ""), node.tag)
    if not (name := node.get("id", "")):
        raise document.error(node, f"this <{node.tag}> and each of its states need an id.")
    carried = {each.get("id", ""): text_in(each) for each in found} if (found := node.findall("property")) else {}
    if node.tag == "equation" and xdsl_equations.HAS_STATES in carried:
        labels = [each.get("label", "") for each in within(node, "discretization", "interval")]
        builder.add_variable(node, name, labels, carried)
        return
    if node.tag == "equation":
        builder.add_number(node, name, carried)
        return
    states = [state.get("id", "") for state in node.findall("state")]
    values = _values(document, node, name) if has_values else []
    if values and len(values) != len(states):
        raise document.error(node, f"{name!r} has {len(states)} states, but values for {len(values)}.")
    if not (values or all(states)):  # names such as 0, 1, 2 would let a number find a state by its position
        raise document.error(
            node, f"each of the states of {name!r} needs an id, as it has no <intervals> or <pointvalues>. "
            "Name them in GeNIe, and save again.",
        )  # fmt: skip
    if values:
        states = [state or each for state, each in zip(states, names_of(values), strict=True)]
        builder.annotations.describe(name, state_values=beyond_names(states, values))
    builder.add_variable(node, name, states, carried)


def _values(document: Document, node: Element, name: str) -> Values:
    if not (given := children(node, *xdsl_annotations.VALUE_TAGS)):
        return []
    if len(given) > 1:
        raise document.error(node, f"{name!r} may have only one <intervals> or <pointvalues>.")
    try:
        values = values_of(text_in(document.leaf(given[0])).split(), are_edges=given[0].tag == "intervals")
    except ValueError as error:
        raise document.error(given[0], f"the {given[0].tag} of {name!r} {error}.") from None
    intervals = [each for each in values if isinstance(each, Interval)]
    # GeNIe's manual does not say which of two intervals holds the edge between them, so neither does.
    lowest = min((each.low for each in intervals), default=0)
    return [each._replace(has_low=each.has_low and each.low in (lowest, each.high)) for each in intervals] or values


def _read_cpt(
    document: Document, builder: NetworkBuilder, node: Element, child: str, parents: list[str], is_reversed: bool
) -> None:
    table, turn = document.only(node, "probabilities", repr(child)), None
    shape = builder.shape_of(table, child, parents)
    if is_reversed and (count := len(parents)) > 1:
        turn = (*shape[-2::-1], shape[-1]), (*range(count - 1, -1, -1), count)
    builder.add_printed(table, child, parents, shape, (table.text or "").split(), turn)


def _agrum_version(root: Element) -> tuple[int, int] | None:
    for extension in within(root, "extensions", "genie"):
        if version := _AGRUM.match(extension.get("app", "")):
            return int(version[1]), int(version[2])
    return None


def _read_deterministic(
    document: Document, builder: NetworkBuilder, node: Element, child: str, parents: list[str]
) -> None:
    results = document.only(node, "resultingstates", repr(child))
    words = text_in(results).split()
    *parent_shape, width = builder.shape_of(results, child, parents)
    if len(words) != (count := math.prod(parent_shape)):
        raise document.error(results, f"expected {count:,} resulting states for {child!r}, found {len(words):,}.")
    position = {state: at for at, state in enumerate(builder.states[child])}
    if unknown := [word for word in words if word not in position]:
        raise document.error(results, f"{child!r} has no state {unknown[0]!r}; its states are {listing(position)}.")
    rows = np.zeros((count, width))
    rows[np.arange(count), [position[word] for word in words]] = 1
    builder.add_table(results, child, parents, rows, ())


def _read_noisy_max(document: Document, builder: NetworkBuilder, node: Element, child: str, parents: list[str]) -> None:
    *counts, levels = builder.cardinalities(node, child, parents)
    strengths = document.only(node, "strengths", repr(child), is_needed=False)
    ranked = text_in(strengths).split() or [str(state) for count in counts for state in range(count)]
    if len(ranked) != sum(counts):
        raise document.error(strengths, f"expected {sum(counts):,} strengths for {child!r}, found {len(ranked):,}.")
    parameters = document.only(node, "parameters", repr(child))
    words = text_in(parameters).split()
    numbers = builder.numbers(parameters, child, words, (len(ranked) + 1) * levels)
    rows = builder.distributions(
        parameters, np.reshape(numbers, (-1, levels)), words, lambda row: f"row {row + 1} of {child!r}"
    )
    weights, start = [], 0
    for parent, count in zip(parents, counts, strict=True):
        row_of = {state: start + rank for rank, state in enumerate(ranked[start : start + count])}
        if row_of.keys() != set(map(str, range(count))):
            raise document.error(
                strengths, f"the strengths of {parent!r} in {child!r} must list each of 0 to {count - 1} once."
            )
        weights.append(rows[[row_of[str(state)] for state in range(count)]])
        start += count
    builder.add_structure(parameters, child, parents, NoisyMax(weights, rows[-1], descending=True))


def lines(outgoing: Outgoing) -> Iterator[str]:
    families = outgoing.parents_first()  # GeNIe must have met a parent before its child
    ids, cases = identifiers.stand_ins(outgoing.names), outgoing.take_plain_cases()
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    rejecting = ' rejectoutliers="true"' * bool(outgoing.bounds)
    yield f'<smile version="1.0" id="Network" numsamples="10000"{rejecting}>\n  <nodes>'
    state_ids, annotated = identifiers.state_stand_ins(outgoing.states), outgoing.annotated()
    for family in families:
        yield "\n".join(_node_lines(outgoing, family, ids, state_ids[family.child], family.child in annotated))
    yield "  </nodes>"
    yield from xdsl_annotations.case_lines(outgoing, cases, ids)
    yield from xdsl_annotations.extension_lines(outgoing, ids)
    yield "</smile>"


def _node_lines(
    outgoing: Outgoing, family: Family, ids: list[str], state_ids: list[str], is_annotated: bool
) -> Iterator[str]:
    child, states = family.child, outgoing.states[family.child]
    kind, formulas = outgoing.kind(child), cast("OutgoingFormulas", outgoing)
    noisy = _as_noisy_max(outgoing.model, family) if kind == "chance" else None
    tag = (
        "noisymax"
        if noisy
        else {"chance": "cpt", "number": "equation", "formula": "equation", "total": "mau"}.get(kind, kind)
    )
    yield f'    <{tag} id="{ids[child]}">'
    about = outgoing.about(child, state_ids)
    for state in state_ids if kind != "formula" else ():
        label = state in about.state_labels and xdsl_annotations.written(about.state_labels[state])
        yield f'      <state id="{state}" label="{label}" />' if label else f'      <state id="{state}" />'
    if family.parents:
        yield f"      <parents>{' '.join(ids[parent] for parent in family.parents)}</parents>"
    if noisy:
        yield f"      <strengths>{' '.join(map(str, noisy[0]))}</strengths>"
        yield f"      <parameters>{printed(noisy[1] + 0.0)}</parameters>"
    elif kind == "number":
        node, parents = outgoing.gaussian(family), [ids[parent] for parent in family.parents]
        options: list[Any] = [
            identifiers.stand_ins(outgoing.states[parent]) for parent in family.parents[: len(node.switches)]
        ]
        options = [
            formulas.values(outgoing.own_name(x)) if outgoing.kind(x) == "formula" else own
            for x, own in zip(family.parents, options, strict=False)
        ]
        text = xdsl_equations.definition(node, ids[child], parents, options)
        yield f"      <definition{outgoing.limits(child)}>{text}</definition>"
    elif kind == "formula":
        yield f"      <definition{outgoing.limits(child)}>{formulas.equation(child, ids)}</definition>"
        if states:
            yield f"      <discretization>{''.join(formulas.interval_lines(child, state_ids))}</discretization>"
            yield f'      <property id="{xdsl_equations.HAS_STATES}">true</property>'
    elif kind == "total":
        yield f"      <weights>{' '.join('1' * len(family.parents))}</weights>"
    elif kind != "decision":
        entries = "utilities" if kind == "utility" else "probabilities"
        yield f"      <{entries}>{printed(outgoing.conditional(family))}</{entries}>"
    carried = identifiers.attributes(ids[child], outgoing.names[child], state_ids, states)
    if is_annotated:
        carried |= outgoing.carried(child) | annotations.carried(about, "state_values")
    for key, value in carried.items():
        yield f'      <property id="{key}">{html.escape(value)}</property>'
    yield f"    </{tag}>"


def _as_noisy_max(model: FlatModel, family: Family) -> tuple[list[int], Floats] | None:
    """Strengths and rows, if GeNIe can hold the factor so: each parent needs a state with no effect, listed last."""
    if model.form[family.factor] != forms.FOLD_EARLIER or not family.parents:
        return None
    leak, contributions = forms.Fold.parts(model.parameters(family.factor), model.shape_of(family.factor))
    strengths, rows = [], []
    for contribution in contributions:
        has_no_effect = ~contribution[:, :-1].any(axis=1)
        if not has_no_effect.any():
            return None
        order = np.argsort(has_no_effect, kind="stable")
        strengths += order.tolist()
        rows.append(contribution[order])
    return strengths, np.vstack([*rows, leak])
