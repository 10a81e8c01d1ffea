"""Netica's equations: `X (parents) = value`, or `P (X | parents) = probability`, which may be a density."""

import re
from collections.abc import Mapping

import numpy as np

from ...errors import ModelError
from ...model.formulas.terms import MistakeError, Term, constant
from .assembly import NetworkBuilder
from .dne_fields import Node
from .equation_tables import Scope, stated_values
from .equations import NETICA, parsed, translated

_POINTS = 25
_HEAD = re.compile(
    r"\s*+(?:[Pp]\s*+\(\s*+(?P<chance>\w++)\s*+(?:\|[^()]*+)?\)|(?P<value>\w++)\s*+(?:\([^()]*+\))?)\s*+="
)
_COMMENT = re.compile(r"//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+\*/")


def _as_draws(term: Term, name: str) -> Term | None:
    """If each branch is a distribution of the node, the same without that first argument."""
    if term.op == "if" and not any(each.op == "name" and each.value == name for each in term.args[0].walk()):
        first, second = (_as_draws(each, name) for each in term.args[1:])
        return first and second and term.having(term.args[0], first, second)
    is_draw = term.op == "call" and term.value.endswith("Dist") and term.args[:1] == (Term("name", value=name),)
    return term.having(*term.args[1:]) if is_draw else None


def add_equation(builder: NetworkBuilder, node: Node, constants: Mapping[str, float], utility: str | None) -> None:
    """`utility` is the name under which to add the node, if it is one."""
    name, parents, at = node.name, node.parents, node.at("equation")
    links = dict(zip(node.items("inputs"), parents, strict=False))
    text = _COMMENT.sub(" ", node.text("equation"))
    if not (head := _HEAD.match(text)) or (head["chance"] or head["value"]) != name:
        raise node.error(
            "equation", f"the equation of {name!r} must begin with '{name} (...) =' or 'P ({name} | ...) ='."
        )

    def named(word: str, is_tested: bool) -> Term:
        if (word := links.get(word, word)) in (*parents, name):
            return Term("name", value=word)
        if any(word in builder.states.get(each, ()) for each in (*parents, name)):
            return constant(word)
        if word in constants or word.lower() in ("true", "false"):
            return constant(constants.get(word, word.lower() == "true"))
        if word in ("pi", "INFINITY"):
            return Term("name", value=word[:3].lower())
        raise MistakeError(f"{word[:40]!r} is not a parent, a state, or a constant that has a value.")

    try:
        term = parsed(text[head.end() :])
        is_chance = bool(head["chance"]) and (draws := _as_draws(term, name)) is None
        if is_chance and (inner := [x.value for x in term.walk() if x.op == "call" and x.value.endswith("Dist")]):
            raise MistakeError(f"the function {inner[0][:40]} is supported only as a whole branch of the equation.")
        term = translated(draws or term if head["chance"] else term, NETICA, named)
        if not builder.reals.keys().isdisjoint([name, *parents]):
            if is_chance or utility is not None:
                raise MistakeError("a continuous node that has no levels needs a value or a distribution.")
            builder.add_formula(at, name, parents, term)
        elif utility is not None:
            builder.utility_shape(at, name, parents)
            builder.add_utility(at, utility, parents, Scope(builder, parents, term, _POINTS).values(term))
        else:
            builder.shape_of(at, name, parents)
            if is_chance:
                rows = Scope(builder, [*parents, name], term, _POINTS).values(term) * _widths(builder, name)
            else:
                rows = Scope(builder, parents, term, _POINTS).table(
                    term, name, node.states, stated_values(builder, name)
                )
            builder.add_table(at, name, parents, np.array(rows), printed=None)
    except ModelError as error:
        raise node.error("equation", f"in the equation of {name!r}, {error}") from None


def _widths(builder: NetworkBuilder, name: str) -> list[float]:
    """For a continuous node, the equation is a density."""
    values = stated_values(builder, name)
    return [
        (own[1] - own[0] or 1.0) if isinstance(own := values.get(state), tuple) else 1.0
        for state in builder.states[name]
    ]
