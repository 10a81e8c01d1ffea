"""Structure search on rows with gaps: Friedman's (1998) structural EM, with a Monte Carlo E step.

Each round fills the gaps with draws from the current network, searches on the filled rows, and fits the new graph.
All graphs of a round are judged on the same rows, and no row is dropped.
"""

import math
from collections.abc import Hashable, Iterator
from functools import partial
from itertools import compress

import numpy as np
from scipy.special import softmax

from ...errors import TooLargeError
from ...inference.exact.plan.planning import join_tree
from ...inference.exact.plan.tree import Question
from ...inference.exact.rows.batch import Batch, Pattern
from ...model.flat.model import FlatModel
from ...model.variables import Variables
from ...runtime import progress
from ...runtime.arrays import Flags, Floats, Integers
from ..columns.data import Data, Rows, cell_keys
from ..parameters import em
from ..parameters.expectation import counted
from ..parameters.numbers import Parameters, Statistics
from ..parameters.priors import Prior
from ..parameters.starts import fit_cases
from ..parameters.templates import network_template
from .constraints import Constraints
from .evidence import PairGains, SetTerms
from .search import search

_EM_ITERATIONS = 10
# A small table is filled several times over, which evens out the luck of the draws.
_MOST_COPIES, _ENOUGH_ROWS = 10, 20_000
# Weights that stand for more rows than this are not met with a draw for each.
_MOST_DRAWS = 1_000_000
_ROWS_AT_ONCE = 1 << 15
MOST_WORK_PER_ROW = 300_000
# An exact filling sums out a row's gaps once for each of them. Past this work, for each variable and in all, the last
# filling is moved on by Gibbs sampling, whose cost does not grow with the graph's width.
_QUICK_WORK_PER_VARIABLE, _QUICK_WORK, _SWEEPS = 30, 3000, 5


class TooWideError(TooLargeError):
    """A graph on which summing out each row's gaps would take too long."""


def dag_for(known: Variables, edges: Flags) -> dict[Hashable, list[Hashable]]:
    """Each variable's parents."""
    return {name: list(compress(known.names, own)) for name, own in zip(known.names, edges.T.tolist(), strict=True)}


def links_in(known: Variables, edges: Flags) -> list[tuple[Hashable, Hashable]]:
    """As (parent, child), in order of the parents."""
    parents, children = (known.named(each.tolist()) for each in edges.nonzero())
    return list(zip(parents, children, strict=True))


def tables_for(known: Variables, edges: Flags) -> FlatModel:
    """A uniform table for each variable, in their order."""
    return network_template(known, dag_for(known, edges))


def check_width(tables: FlatModel, has_gaps: Flags) -> float:
    """The multiplications that sum out one row's gaps."""
    cost = join_tree(tables, Question(~has_gaps, tuple(np.flatnonzero(has_gaps).tolist()))).counts.work
    if cost > MOST_WORK_PER_ROW:
        raise TooWideError(
            f"Summing out the gaps of the graph found takes over {MOST_WORK_PER_ROW:,} multiplications a row. "
            "Lower max_parents."
        )
    return cost


def _fill_blocks(batch: Batch, codes: Integers, first: Integers, chances: Floats, blocks: Iterator[slice]) -> None:
    for rows in blocks:
        result = batch.run(codes[:, rows].copy())
        for variable in np.unique(first[rows]).tolist():
            own = np.flatnonzero(first[rows] == variable)
            below = result.marginal(variable)[:-1, own].cumsum(axis=0)
            codes[variable, rows.start + own] = (below <= chances[rows][own]).sum(axis=0)


def filled(model: FlatModel, codes: Integers, rng: np.random.Generator) -> Integers:
    """An exact draw of each row's gaps given its other cells: one gap after another, by the product rule (8.3)."""
    has_gaps, codes = codes.min(axis=1) < 0, codes.copy()
    pattern = Pattern(tuple(range(len(codes))), tuple(has_gaps.tolist()))
    batch = Batch(model, pattern, np.flatnonzero(has_gaps).tolist(), codes.shape[1])
    for start in range(0, codes.shape[1], _ROWS_AT_ONCE):
        progress.report("Filling the gaps", start / codes.shape[1])
        part = codes[:, start : start + _ROWS_AT_ONCE]
        while len(rows := np.flatnonzero(part.min(axis=0) < 0)):
            rows = rows[np.argsort(part[:, rows].argmin(axis=0), kind="stable")]  # a block then reads few marginals
            own = part[:, rows].astype(np.int32)
            batch.each_block(partial(_fill_blocks, batch, own, own.argmin(axis=0), rng.random(len(rows))), len(rows))
            part[:, rows] = own
    return codes


def redraw(tables: FlatModel, codes: Integers, is_gap: Flags, rng: np.random.Generator) -> None:
    """One sweep of Gibbs sampling, in place: each filled gap is drawn again given its Markov blanket (8.2.2)."""
    logs, known = np.log(tables.values), tables.variables
    for variable in np.flatnonzero(is_gap.any(axis=1)).tolist():
        rows, states = np.flatnonzero(is_gap[variable]), np.arange(known.cardinalities[variable])[:, None]
        codes[variable, rows], total = 0, np.zeros((len(states), len(rows)))
        for child in dict.fromkeys([variable, *tables.factors_at(tables.scope == variable).tolist()]):
            scope, shape = tables.scope_of(child), tables.shape_of(child)
            keys = cell_keys(codes[np.array(scope)[:, None], rows], range(len(scope)), shape)
            total += logs[tables.table_start[child] + keys + math.prod(shape[scope.index(variable) + 1 :]) * states]
        codes[variable, rows] = (softmax(total, axis=0)[:-1].cumsum(axis=0) <= rng.random(len(rows))).sum(axis=0)


def _copied(data: Data) -> Rows:
    """Each row as often as its gaps are to be drawn, with its weight shared out."""
    codes, weights, _ = data.rows
    copies = float(np.clip(_ENOUGH_ROWS // data.total, 1, _MOST_COPIES))
    if weights is None:
        count = int(copies)
        return data.rows if count == 1 else Rows(codes.repeat(count, 1), np.full(count * data.row_count, 1 / count))
    counts = np.ceil(weights * min(copies, _MOST_DRAWS / data.total)).astype(np.int64)
    return Rows(codes.repeat(counts, 1), (weights / counts).repeat(counts))


def structural_em(
    data: Data, constraints: Constraints, sample_size: float, restarts: int | None, rng: np.random.Generator,
    rounds: int = 8,
) -> tuple[Flags, SetTerms]:  # fmt: skip
    """The edges, and the terms of the last filling of the rows."""
    rows, prior, edges = _copied(data), Prior(data.variables, sample_size), constraints.required
    options = em.EmOptions(_EM_ITERATIONS, 1e-4, 0, 0)
    if not edges.any() and data.row_count <= _ENOUGH_ROWS:
        # Gaps filled without a link would weaken it, and a short table could then never show it.
        edges = search(PairGains(data, sample_size), constraints, 0, rng)
    tables, whole, is_quick = tables_for(data.variables, edges), data, True
    for _ in range(rounds):
        alpha = np.concatenate([prior.of_family(tables.scope_of(child)) for child in range(len(edges))])
        parameters = Parameters(tables)
        if is_quick:
            model = fit_cases(data, parameters, Statistics(alpha), options)[0].model
            whole = data.with_rows(rows._replace(codes=filled(model, rows.codes, rng)))
        for _ in range(0 if is_quick else _SWEEPS):
            model = parameters.in_proportion(alpha + counted(whole, tables).counts, tables)
            redraw(model, whole.rows.codes, rows.codes < 0, rng)
        terms = SetTerms(whole, sample_size)
        previous, edges = edges, search(terms, constraints, restarts, rng, edges)
        work = check_width(tables := tables_for(data.variables, edges), data.gaps > 0)
        is_quick = work <= max(_QUICK_WORK, _QUICK_WORK_PER_VARIABLE * len(edges))
        if np.array_equal(previous | previous.T, edges | edges.T):
            break
    return edges, terms


def best_edges(
    data: Data, constraints: Constraints, sample_size: float, restarts: int | None, rng: np.random.Generator
) -> tuple[Flags, SetTerms]:
    """The search that suits the data: plain, or with gaps structural EM."""
    if data.has_gaps:
        return structural_em(data, constraints, sample_size, restarts, rng)
    return search(terms := SetTerms(data, sample_size), constraints, restarts, rng), terms
