"""The blocks of a Gibbs sweep: variables that zeros tie together, each block with an order of elimination (8.52).

A zero can trap a chain that changes one variable at a time: the output of an OR cannot change without an input.
Once such variables share a block, every possible configuration is a free choice of one possible setting for each
block, and the chain can reach them all.
"""

import math
from typing import NamedTuple

import numpy as np

from ...errors import TooLargeError
from ...model.evidence import UNOBSERVED, Findings
from ...model.flat.arrays import NO_CHILD, Shapes
from ...model.flat.model import FlatModel
from ...model.variables import starts_of
from ...runtime.arrays import Flags, Integers
from ...runtime.wording import listing
from ..exact.large.cutset import tree_along
from ..exact.plan.planning import in_tables, plan_program, question_given, reduce
from ..exact.plan.tree import Question

# Of one block's tables: in all, and those that depend on other blocks and so are computed again in every sweep.
MOST_ENTRIES, MOST_VARYING_ENTRIES = 1 << 24, 1 << 18
_SECONDS_FOR_ORDER = 0.05
_ROW_TOLERANCE = 1e-6  # as for exact samples


class Buckets(NamedTuple):
    """One for each unobserved variable, block by block, in the order of elimination."""

    block_start: Integers
    variable: Integers
    context_start: Integers
    context: Integers  # the later variables of its block that its table has
    factor_start: Integers
    factors: Integers
    child_start: Integers
    children: Integers  # the buckets whose messages it takes
    table_start: Integers  # a row for each setting of the context: an entry for each state, and then the message
    varies: Flags  # with the states of other blocks


class _TooWideError(Exception):
    """Its argument is the variables of a block."""


def sweep_for(model: FlatModel, findings: Findings) -> tuple[FlatModel, Findings, Buckets]:
    """The buckets, and the model and findings that they are for. Those may have hidden variables after the user's."""
    try:
        return model, findings, _buckets(model, findings.states, np.ones(model.factor_count, bool))
    except _TooWideError:
        pass
    # Folds become chains, and conditionals that no evidence depends on are left to ancestral sampling (8.1.2).
    wanted = question_given(findings, keep_messages=True, row_tolerance=_ROW_TOLERANCE)
    tabular, _, question, prunable = in_tables(model, wanted)
    states = np.append(findings.states, np.full(len(tabular.variables) - len(model.variables), UNOBSERVED))
    try:
        buckets = _buckets(tabular, states, reduce(tabular.shapes, question, prunable).relevant)
    except _TooWideError as error:
        tied = model.variables.named(variable for variable in error.args[0] if variable < len(model.variables))
    else:
        return tabular, Findings(tabular.variables, states, findings.likelihoods), buckets
    try:
        plan_program(model, wanted)
        advice = "Use method='exact', whose junction tree fits."
    except TooLargeError:
        advice = "Nor does method='exact' fit. For marginals with standard errors, use approximate."
    raise TooLargeError(
        f"Zeros in the tables tie {listing(tied)} together. Gibbs sampling could be trapped unless it redraws them at "
        f"once, and they are too densely linked for that. {advice}"
    )


def _has_zero(model: FlatModel, factor: int, states: Integers) -> bool:
    """Whether a factor can be zero under the evidence. For a fold, the answer errs towards yes."""
    cut = tuple(slice(None) if state == UNOBSERVED else state for state in states[model.scope_of(factor)])
    return model.kind(factor).can_be_zero(model.parameters(factor), model.shape_of(factor), cut)


def _components(links: list[tuple[int, int]], count: int) -> tuple[int, Integers]:
    if not links:
        return count, np.arange(count)
    from scipy.sparse import coo_array, csgraph  # slow to load

    return csgraph.connected_components(coo_array((np.ones(len(links)), tuple(np.array(links).T)), (count,) * 2), False)


def _blocks(model: FlatModel, states: Integers, relevant: Flags) -> Integers:
    """Each variable's block. The children of the factors that are not `relevant` come last, parents first."""
    _, first, table = np.unique(model.table_start, return_index=True, return_inverse=True)
    could = np.array([model.has_zeros(factor) for factor in first.tolist()], bool)[table]
    pairs = []
    for factor in np.flatnonzero(could & relevant).tolist():
        free = [variable for variable in model.scope_of(factor) if states[variable] == UNOBSERVED]
        if len(free) > 1 and _has_zero(model, factor, states):
            pairs += [(free[0], other) for other in free[1:]]
    count, block = _components(pairs, len(states))
    own = {int(model.child[factor]): factor for factor in np.flatnonzero(~relevant).tolist()}
    block[model.children_first(own)[::-1]] = count + np.arange(len(own))
    return block.astype(np.int64)


def _buckets(model: FlatModel, states: Integers, relevant: Flags) -> Buckets:
    counts, is_free, block = model.variables.cardinalities, states == UNOBSERVED, _blocks(model, states, relevant)
    is_tied = np.bincount(block)[block] > 1

    # A part is a factor as one block sees it, over that block's variables.
    link_factor = np.repeat(np.arange(model.factor_count), np.diff(model.scope_start))
    links = np.flatnonzero(is_free[model.scope] & (relevant[link_factor] | (model.scope == model.child[link_factor])))
    keys = block[model.scope[links]] * model.factor_count + link_factor[links]
    by_key = np.argsort(keys, kind="stable")
    first = np.flatnonzero(np.diff(keys[by_key], prepend=-1))
    links, part_factor = links[by_key], link_factor[links[by_key[first]]]
    parts = Shapes(counts, np.append(first, len(links)), model.scope[links], np.full(len(first), NO_CHILD))

    variable = _order(parts, block, is_tied)
    variable = variable[is_free[variable]]
    bucket = np.zeros(len(counts), np.int64)
    bucket[variable] = np.arange(len(variable))
    owner = np.minimum.reduceat(bucket[parts.scope], first)
    sees_others = np.diff(parts.scope_start) < np.bincount(link_factor, is_free[model.scope])[part_factor]
    varies = np.bincount(owner, sees_others, len(variable)) > 0

    # What is left of a bucket's scope goes to the first bucket that it has.
    scopes: dict[int, set[int]] = {at: set() for at in np.flatnonzero(is_tied[variable]).tolist()}
    for part in np.flatnonzero(is_tied[variable[owner]]).tolist():
        scopes[owner[part]].update(bucket[parts.scope[first[part] : parts.scope_start[part + 1]]].tolist())
    parent, width, entries = np.full(len(variable), -1), np.zeros(len(variable), np.int64), counts[variable] + 1
    for at, scope in scopes.items():
        scope.discard(at)
        if scope:
            parent[at], width[at] = min(scope), len(scope)
            scopes[parent[at]] |= scope
            varies[parent[at]] |= varies[at]
            entries[at] *= math.prod(counts[variable[list(scope)]].tolist())
    for amounts, most in (entries, MOST_ENTRIES), (entries * varies, MOST_VARYING_ENTRIES):
        if (totals := np.bincount(block[variable], amounts * is_tied[variable])).max(initial=0) > most:
            raise _TooWideError(np.flatnonzero(block == totals.argmax()))

    return Buckets(
        np.append(np.flatnonzero(np.diff(block[variable], prepend=-1)), len(variable)), variable,
        starts_of(width), variable[[at for scope in scopes.values() for at in sorted(scope)]],
        starts_of(np.bincount(owner, minlength=len(variable))), part_factor[np.argsort(owner, kind="stable")],
        starts_of(np.bincount(parent[parent >= 0], minlength=len(variable))),
        np.argsort(parent, kind="stable")[np.count_nonzero(parent < 0) :], starts_of(entries), varies,
    )  # fmt: skip


def _order(parts: Shapes, block: Integers, is_tied: Flags) -> Integers:
    """All the variables, block by block. No part spans two blocks, so one search orders them all."""
    rank = np.zeros(len(block), np.int64)
    if is_tied.any():
        logs = np.add.reduceat((np.log(parts.cardinalities) * is_tied)[parts.scope], parts.scope_start[:-1])
        if logs.max(initial=0) > math.log(MOST_ENTRIES):
            raise _TooWideError(np.flatnonzero(block == block[parts.scope[parts.scope_start[logs.argmax()]]]))
        found = tree_along(parts, Question(~is_tied), None, _SECONDS_FOR_ORDER, 1e3 * MOST_ENTRIES).elimination
        if not found.finished or found.largest_entries > MOST_ENTRIES:
            raise _TooWideError(np.flatnonzero(block == block[found.largest_clique[0]]))
        rank[found.order] = 1 + np.arange(len(found.order))
    return np.lexsort((rank, block))
