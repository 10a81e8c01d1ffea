"""Putting a formula into a model, as an ordinary conditional wherever it is one."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import ModelError
from ...runtime.wording import listing, suggestion
from ..checks import normalised_rows
from ..documentation import Documentation
from ..draft import Draft, Single
from ..families.base import Family
from ..families.formula import Formula, FormulaNode
from ..intervals import interval_states
from ..key_columns import indexed
from ..labels import read_labelled
from ..variables import States
from ..vectors import finite
from .binding import CONSTANTS
from .definitions import define
from .exact import as_gaussian, as_one_table
from .parsing import parse, spelt
from .terms import MistakeError


def _names_in(text: str, child: Hashable, draft: Draft) -> dict[str, Hashable]:
    """A variable whose name is no text goes by the text that it prints as."""
    found: dict[str, Hashable] = {}
    printed: dict[str, Hashable] | None = None
    for term in (each for each in parse(text).walk() if each.op == "name" and each.value not in found):
        if not draft.has(name := term.value):
            printed = printed or {str(each): each for each in [*draft.index, *draft.nodes]}
            name = printed.get(name, name)
        if name == child and (draft.has(name) or name not in CONSTANTS):
            raise MistakeError(f"{child!r} cannot depend on itself.", term.at)
        if name in draft.nodes and draft.nodes[name].is_vector:
            raise MistakeError(f"{name!r} is a vector, and a formula takes only single numbers.", term.at)
        if draft.has(name):
            found[term.value] = name
        elif name not in CONSTANTS:
            is_state = any(name in states for states in draft.states if not isinstance(states, range))
            hint = " A state goes in quotes." if is_state else suggestion(name, printed or ()) or " Add it first."
            raise MistakeError(f"the model has no variable {name!r}.{hint}", term.at)
    return found


def put_formula(draft: Draft, documentation: Documentation, name: Hashable, text: Any, states: States | None) -> None:
    """It takes the place of any conditional that the variable has. A new variable gets the `states`, if given.

    Nothing changes until all is checked.
    """
    if not isinstance(text, str):
        raise ModelError(f"The formula of {name!r} must be text, such as 'Normal(0, 1)', not {text!r}.")
    try:
        names = _names_in(text, name, draft)
    except MistakeError as mistake:
        raise mistake.placed(text, f"the formula of {name!r}") from None
    if name in draft.nodes and draft.nodes[name].is_vector:
        raise ModelError(f"{name!r} is a vector, and a formula gives a single number.")

    def states_of(each: Hashable) -> States | None:
        return draft.known_states([each])[0] or (states if each == name else None)

    found = define(name, text, names, states_of, documentation, name in draft.nodes)
    parents, node, table = list(dict.fromkeys(names.values())), None, None
    if found.states is None:
        node = as_gaussian(found.term)
    elif conditional := as_one_table(found.steps, found.term):
        table, undefined = found.by_state(conditional.table)
        if undefined.any():
            row = list(map(int, np.unravel_index(undefined.argmax(), undefined.shape)))
            given = (
                f"{each} = {draft.states[draft.index[each]][at]!r}"
                for each, at in zip(conditional.parents, row, strict=True)
            )
            raise found.no_value(f"when {listing(given, quote=False)}" if row else "at times")
        table = table.transpose(
            *(conditional.parents.index(each) for each in parents if each in conditional.parents), -1
        )
        parents = [each for each in parents if each in conditional.parents]
    if draft.has(name):
        draft.arrows.set_parents(name, parents)  # refuses a cycle

    formula = Formula(text, names, node is None and table is None)
    if found.states is None:
        stand_in: Any = FormulaNode.of(name, formula, draft.index)
        draft.add_real(name, node or stand_in)
    else:
        if name not in draft.index:
            draft.add_variables([name], [found.states])
        old, place = draft.conditional_of.get(child := draft.index[name]), None
        if table is not None:
            place = draft.add(Single([*map(draft.index.__getitem__, parents), child], table, child=child))
        if old is not None:
            draft.drop(old, place)
    draft.add_formula(name, formula)


def table_with_cuts(
    draft: Draft, child: Hashable, parents: Sequence[Hashable], table: Any, cuts: Any
) -> tuple[Sequence[Hashable], str]:
    """The child's states, and the formula that picks a row of its table."""
    if not hasattr(cuts, "items") or any(name not in parents or name not in draft.nodes for name in cuts):
        raise ModelError(f"cuts is {{parent: rising numbers}}, for the parents of {child!r} that are numbers.")
    edges: Mapping[Hashable, list[float]] = {
        name: finite(own, f"The cuts of {name!r}").ravel().tolist() for name, own in cuts.items()
    }
    for name in parents:
        if name not in draft.index and not (name in edges and edges[name] and (np.diff(edges[name]) > 0).all()):
            raise ModelError(
                f"The parent {name!r} of {child!r} needs states, or cuts in rising order if it is a number."
            )
    if isinstance(table, Family):
        raise ModelError(f"cuts is for a table, and not for {table!r}.")
    names, what = [*parents, child], f"the conditional of {child!r}"
    known = [
        interval_states([-math.inf, *edges[name], math.inf]) if name in edges else states
        for name, states in zip(names, draft.known_states(names), strict=True)
    ]
    table = indexed(table, names, lambda _: known, what)
    values, states = read_labelled(table, False, what, len(names)).aligned(names, known, fill=True)
    shape = tuple(len(own or found) for own, found in zip(known, states, strict=True))
    if values.shape != shape:
        raise ModelError(f"With these cuts, {what} needs the shape {shape}, and has {values.shape}.")

    def text(rows: Any, axis: int) -> str:
        if rows.ndim == 1:
            return f"Categorical({', '.join(map(repr, rows.tolist()))})"
        name = parents[axis]
        index = f"cut({spelt(name)}, {', '.join(map(repr, edges[name]))})" if name in edges else f"index({spelt(name)})"
        return f"choose({index}, {', '.join(text(each, axis + 1) for each in rows)})"

    return known[-1] or states[-1], text(normalised_rows(values, what), 0)
