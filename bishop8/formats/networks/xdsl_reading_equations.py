"""Reading GeNIe's `equation` nodes, and the tables that have one as a parent. Such a node is a number.

One that is linear-Gaussian becomes a `GaussianNode`, and any other a formula.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from ...model.documentation import UNDOCUMENTED
from ...model.factor_graph import FactorGraph
from ...model.families.linear_gaussian import GaussianNode
from ...model.formulas.binding import Binder, numbers_of
from ...model.formulas.exact import as_gaussian
from ...model.formulas.parsing import spelt
from ...model.formulas.terms import MistakeError, Term, constant
from ...runtime.arrays import Floats
from ...runtime.wording import suggestion
from ..files import MOST_AXES, MOST_ENTRIES
from .assembly import NetworkBuilder
from .equations import GENIE, called, parsed, translated, warn_of_unchecked
from .markup import Document, text_in, within
from .xdsl_equations import bounds_name


def read(
    document: Document,
    builder: NetworkBuilder,
    equations: Mapping[str, Element],
    node: Element,
    child: str,
    parents: Sequence[str],
) -> None:
    definition = document.only(node, "definition", f"the equation node {child!r}")
    builder.check_family(node, child, parents)
    switches, numbers = [x for x in parents if x in builder.states], [x for x in parents if x in builder.reals]
    left, _, text = text_in(definition).partition("=")
    if left.strip() != child:
        raise document.error(definition, f"the equation of {child!r} must begin with '{child}='.")

    def named(name: str, is_tested: bool) -> Term:
        """A discrete parent stands for the position of its state, unless it is compared with text."""
        if name not in parents:
            raise MistakeError(f"{name!r} is not a parent.{suggestion(name, parents)}")
        term = Term("name", value=name)
        if is_tested or name in builder.reals or (name in equations and _has_values(builder, name)):
            return term
        if name in builder.annotations.nodes and builder.annotations.nodes[name].state_values:
            raise MistakeError(f"the values of the states of {name!r} are not read. Compare it with a state.")
        return called("index", term)

    def states_of(name: Hashable) -> Sequence[Hashable] | None:
        return (
            builder.own(str(name))[1] if name in equations and name in builder.states else builder.states.get(str(name))
        )

    try:
        term = translated(written := parsed(text), GENIE, named)
        bound = Binder(None, {each: each for each in parents}, states_of, UNDOCUMENTED).bind(term)
        if bound.kind == "state" or (bound.term.op == "constant" and not math.isfinite(bound.term.value)):
            raise MistakeError("the value must be a finite number.")
    except MistakeError as error:
        raise document.error(definition, f"in the equation of {child!r}, {error}") from None
    warn_of_unchecked(written)
    shape = [len(builder.states[each]) for each in switches]
    found = (
        None
        if child in builder.states or math.prod(shape) > MOST_ENTRIES or len(shape) > MOST_AXES - 4
        else as_gaussian(bound.term)
    )
    if found is not None:
        builder.reserve(node, child, math.prod(shape) * (len(numbers) + 2))
        builder.add_gaussian(child, _on_all(found, switches, shape, numbers))
    elif child in builder.states and not _has_values(builder, child):
        builder.add_formula(definition, child, parents, called("choose", term, *map(constant, builder.own(child)[1])))
    else:
        builder.add_formula(definition, child, parents, term)
    _add_bounds(document, builder, definition, child, found)


def _has_values(builder: NetworkBuilder, name: str) -> bool:
    """Of an equation that `write` made from a variable with states. Otherwise it gives the position of its state."""
    return numbers_of(builder.own(name)[1], {}) is not None


def _add_bounds(
    document: Document, builder: NetworkBuilder, definition: Element, child: str, node: GaussianNode | None
) -> None:
    """GeNIe drops the samples outside a node's bounds only if the network says so. A potential does the same."""
    words = [definition.get(key, default) for key, default in (("lower", "-inf"), ("upper", "inf"))]
    low, high = builder.numbers(definition, child, words, 2)
    if (low, high) == (-math.inf, math.inf) or child in builder.states:
        return
    is_within = node and not (node.weights or node.noise.any()) and low <= node.bias.min() and node.bias.max() <= high
    if is_within or document.root.get("rejectoutliers", "").lower() not in ("true", "1"):
        builder.annotations.pass_over(["the bounds of equations"])
        return
    own = builder.own(child)[0]

    def add(graph: FactorGraph) -> None:
        graph.add_formula(bounds_name(own), f"{low!r} <= {spelt(own)} <= {high!r}")
        graph.add_factor([bounds_name(own)], [0, 1])

    builder.add_later(definition, None, (), add)


def _on_all(node: GaussianNode, switches: list[str], shape: list[int], numbers: list[str]) -> GaussianNode:
    """With the file's parents in its order, even those that the equation does not use."""
    states = np.indices(shape, sparse=True)
    place = tuple(states[switches.index(str(each))] for each in node.switches)
    zeros = np.zeros((*shape, 1, 1))
    weights: dict[Hashable, Floats] = {
        name: zeros + (node.weights[name][place] if name in node.weights else 0) for name in numbers
    }
    return GaussianNode(weights, zeros[..., 0] + node.bias[place], zeros + node.noise[place], switches=tuple(switches))


def read_table(
    document: Document,
    builder: NetworkBuilder,
    equations: Mapping[str, Element],
    node: Element,
    child: str,
    parents: Sequence[str],
) -> None:
    """A `cpt` has a row for each interval of a parent that is an equation. The outer ones take what lies beyond."""
    builder.check_family(node, child, parents)
    table, cuts = document.only(node, "probabilities", repr(child)), {}
    for name in parents:
        if name in builder.reals:
            each = equations[name]
            words = [interval.get("upper", "") for interval in within(each, "discretization", "interval")]
            if len(words) < 2:
                raise document.error(node, f"{child!r} has a table, so its parent {name!r} needs a <discretization>.")
            cuts[name] = builder.numbers(each, name, words, len(words))[:-1]
    shape = [len(cuts[each]) + 1 if each in cuts else len(builder.states[each]) for each in (*parents, child)]
    rows = np.reshape(builder.numbers(table, child, words := text_in(table).split(), math.prod(shape)), (-1, shape[-1]))
    rows = builder.distributions(table, rows, words, lambda row: f"row {row + 1} of {child!r}").reshape(shape)
    *own, own_child = (builder.own(each)[0] for each in (*parents, child))
    own_cuts = {builder.own(name)[0]: edges for name, edges in cuts.items()}
    builder.add_later(table, child, parents, lambda graph: graph.add_conditional(own_child, own, rows, cuts=own_cuts))
