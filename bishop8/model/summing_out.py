"""Taking a variable out of a model, so that the others keep their joint distribution."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..errors import ModelError, TooLargeError
from ..runtime.arrays import Floats
from ..runtime.wording import listing
from .documentation import Documentation, EmptyRows
from .draft import Draft
from .families.forms import LOG_TABLE, MOST_EXPANDED
from .families.linear_gaussian import GaussianNode
from .flat.arrays import NO_CHILD
from .flat.building import Factors, build
from .flat.empty_rows import derived
from .flat.model import FlatModel
from .roots import is_singular, solve_lower, triangular
from .table_algebra import ScopedTable, conditional, log_product, log_sum
from .variables import Variables


def sum_out(draft: Draft, name: Hashable, marks: Mapping[Hashable, EmptyRows]) -> Mapping[Hashable, EmptyRows]:
    """Remove a variable. It takes and returns the marks on the rows that a file left empty."""
    arrows = draft.arrows
    children = sorted(arrows.children[name], key=arrows.rank.__getitem__)
    if children and (opened := [x for x in [name, *children] if x in draft.formulas and draft.formulas[x].is_open]):
        raise ModelError(
            f"{name!r} cannot be summed out, since the formula of {opened[0]!r} is no table. First give "
            f"{listing(children)} a conditional or a formula without it."
        )
    has_numbers = name in draft.nodes or any(child in draft.nodes for child in children)
    has_states = any(each not in draft.nodes or draft.nodes[each].switches for each in [name, *children])
    if has_numbers and has_states and children:
        raise ModelError(
            f"{name!r} cannot be summed out, since it or its children are numbers with discrete parents. First give "
            f"{listing(children)} a conditional without it, with set_conditional."
        )
    if has_numbers:
        draft.require_defined([name] if children else [])
        nodes = {each: draft.nodes[each] for each in [name, *children]}
        for child in children:
            nodes |= with_arc_reversed(nodes, name, child)
        for child in children:
            draft.add_real(child, nodes[child])
    else:
        marks = _sum_out_states(draft, draft.index[name], children, marks)
    draft.forget(name)
    return marks


def _sum_out_states(
    draft: Draft, variable: int, children: list[Hashable], marks: Mapping[Hashable, EmptyRows]
) -> Mapping[Hashable, EmptyRows]:
    """The work is done on a small model of just the factors that the variable touches."""
    touching, name = draft.touching(variable), draft.names[variable]
    if touching == [draft.conditional_of.get(variable)]:  # a leaf, whose conditional sums to 1
        draft.drop(touching[0])
        return {each: rows for each, rows in marks.items() if each != name}
    factors = draft.some(touching)
    members = np.union1d(factors.scope, variable)
    is_network = len(draft.conditional_of) == draft.factor_count
    if is_network and children and variable not in draft.conditional_of and len(draft.states[variable]) > 1:
        raise ModelError(
            f"The variable {name!r} has no distribution, so it cannot be summed out. "
            f"First give {listing(children)} a table without it, with set_conditional."
        )
    own = Documentation(empty_rows={each: marks[each] for each in [name, *children] if each in marks})
    known = Variables([draft.names[at] for at in members], [draft.states[at] for at in members], documentation=own)
    owners = np.where(factors.child == NO_CHILD, NO_CHILD, members.searchsorted(factors.child))
    near = build(known, factors._replace(scope=members.searchsorted(factors.scope), child=owners))
    at, has_own = known.index[name], variable in draft.conditional_of

    def without(model: FlatModel) -> FlatModel:
        if model.conditional_count == model.factor_count and (is_network or has_own or not touching):
            return build(known, _absorbed(model, at, [known.index[child] for child in children]))
        scope = [*dict.fromkeys(other for other in model.scope.tolist() if other != at), at]
        product = _product(model, at, scope, list(range(model.factor_count)))
        return build(known, Factors.listed([scope[:-1]], [log_sum(product, -1)], LOG_TABLE))

    new = Factors.of(after := derived(without, near))
    for factor in touching:
        draft.drop(factor)
    draft.append(new._replace(scope=members[new.scope], child=np.append(members, NO_CHILD)[new.child]))
    if not own.empty_rows:
        return marks
    others = {each: rows for each, rows in marks.items() if each not in own.empty_rows}
    return others | dict(after.variables.documentation.empty_rows)


def _absorbed(model: FlatModel, variable: int, children: list[int]) -> Factors:
    """Reverse the arc to each child in turn by Bayes' theorem, until the variable is a leaf that can be dropped."""
    if not children:
        return Factors.listed([], [])
    factor_of = dict(zip(model.child.tolist(), range(model.factor_count), strict=True))
    own = factor_of.get(variable)
    belief: ScopedTable = ([variable], np.zeros(1)) if own is None else (model.scope_of(own), model.log_table(own))
    scopes, tables = [], []
    for child in children:
        given = [
            v for v in dict.fromkeys([*model.scope_of(factor_of[child]), *belief[0]]) if v not in (child, variable)
        ]
        joint = _product(model, variable, [*given, child, variable], [factor_of[child]], [belief])
        rows, totals = conditional(joint)
        scopes.append([*given, child])
        tables.append(conditional(totals)[0])
        with np.errstate(divide="ignore"):
            belief = [*given, child, variable], np.log(rows)
    return Factors.listed(scopes, tables, child=np.array(children, np.int64))


def _product(
    model: FlatModel, variable: int, scope: list[int], factors: list[int], more: Sequence[ScopedTable] = ()
) -> Floats:
    if (shape := model.variables.cardinalities[scope]).prod(dtype=float) > MOST_EXPANDED:
        raise TooLargeError(
            f"Summing out {model.variables.names[variable]!r} needs a table over {len(scope):,} variables, past the "
            f"limit of {MOST_EXPANDED:,} entries. First give its children tables without it, with set_conditional."
        )
    tables = [(model.scope_of(factor), model.log_table(factor)) for factor in factors]
    return log_product([*tables, *more], scope, shape.tolist())


def with_arc_reversed(
    nodes: Mapping[Hashable, GaussianNode], parent: Hashable, child: Hashable
) -> dict[Hashable, GaussianNode]:
    """The two ends of an arc between numbers, turned round by Bayes' theorem given the other parents of both."""
    above, below = nodes[parent], nodes[child]
    link, size = below.weights[parent], below.size
    # A triangular root of the pair's noise, child first, holds the child's own noise and the regression on it.
    lower = triangular(
        np.block([[below.noise, link @ above.noise], [np.zeros((above.size, below.noise.shape[1])), above.noise]])
    )
    if is_singular(lower[:size, :size]):
        raise ModelError(f"The arc cannot be reversed: without {parent!r}, {child!r} has a direction with no noise.")
    gain = lower[size:, :size] @ solve_lower(lower[:size, :size], np.eye(size))
    to_child, to_parent, bias = {}, {child: gain}, below.bias + link @ above.bias
    for other in {**above.weights, **below.weights}:
        if other != parent:
            own = above.weights.get(other, np.zeros((above.size, below.weights.get(other, link).shape[1])))
            to_child[other] = below.weights.get(other, 0.0) + link @ own
            to_parent[other] = own - gain @ to_child[other]
    return {
        child: replace(below, weights=to_child, bias=bias, noise=lower[:size, :size], tie=None),
        parent: replace(above, weights=to_parent, bias=above.bias - gain @ bias, noise=lower[size:, size:], tie=None),
    }
