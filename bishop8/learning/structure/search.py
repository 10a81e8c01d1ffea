"""The search for a DAG with a high posterior, under any score that has `Terms`.

It adds the best edges one by one, and moves nodes through the order until none gains. Then it kicks the graph out of
that maximum and climbs again, many times over. One kernel does all this, a step at a time, and can stop after any.
"""

import math
from typing import NamedTuple

import numpy as np

from ...errors import EvidenceError, TooLargeError
from ...model.acyclic import topological_order
from ...runtime import progress
from ...runtime.arrays import Flags, Floats, Integers, Integers2D
from ...runtime.compiling.decorators import helper, kernel
from .constraints import Constraints
from .evidence import Terms
from .families import IS_GIVEN, ROWS_FOUND, Memo, Rules, copy_list, is_same, keep_given, toggle
from .orders import (
    GAINED,
    MOST_STEPS,
    NO_GAIN,
    WANTING,
    OrderedGraph,
    arrange,
    best_change,
    give,
    refresh,
    settle,
    slide,
)

MOST_VARIABLES = 2000
# There are three kicks for each variable. Each takes time in proportion to the width, so a wide table gets fewer.
_KICKS_PER_VARIABLE, _KICKS_TIMES_WIDTH = 3, 40_000
_MOST_WORK, _SPARE_ROWS = 1.6, 200
_MOST_KICKED, _SHARE_CUT_LOOSE = 4, 0.15
# Dense Gaussian graphs need long slides. Their rows of terms are cheap, until the table is wide.
_LEAST_PATIENCE, _PATIENCE_TIMES_PAIRS = 2, 400_000
# With over so many edges a node, they can also stick far from the best. The search then starts afresh a few times.
_DENSE, _MOST_ATTEMPTS, _ATTEMPTS_TIMES_PAIRS = 3, 12, 9000
_STEPS_TIMES_WIDTH = 20_000  # between returns to Python
_CHANCES, _WIDE = 10_007, 300

_GROWING, _CLIMBING, _CHECKING, _DONE = range(4)
# The places in `_Run.state`.
_PHASE, _NODE, _MOVE, _KICKS, _DRAWS, _FIRST_ROWS, _HAS_GAINED = range(7)
# A visit's first two moves. The rest are numbered by the child that the node is to pass.
_IN_PLACE, _EARLIER = -2, -1


class _Run(NamedTuple):
    """`patience` is that of the first climb and of the last, which checks the result.

    The kicks end early once the rows of terms found are `most_work` times those of the first climb.
    """

    state: Integers
    kicks: int
    most_work: float
    patience: int
    chances: Floats
    best_score: Floats
    best_parents: Integers2D
    best_order: Integers


@helper
def _chance(run: _Run) -> float:
    run.state[_DRAWS] += 1
    return float(run.chances[run.state[_DRAWS] % len(run.chances)])


@helper
def _grow(graph: OrderedGraph, rules: Rules) -> bool:
    """Add the best edge, or lower a node's `tops` to its best legal gain. False once no edge gains."""
    node = best_change(graph.tops, graph.places, len(graph.order), rules.least_gain)
    if node < 0:
        return False
    is_fresh = graph.tops[node] == math.inf
    if not is_fresh:
        arrange(graph, node, _IN_PLACE)
    parent = best_change(graph.gains[node], graph.places, len(graph.order) if is_fresh else graph.places[node], 0.0)
    gain = 0.0 if parent < 0 or graph.edges[parent, node] else graph.gains[node, parent]
    if gain < graph.tops[node]:
        graph.tops[node] = gain
    else:
        copy_list(graph.parents[node], graph.trials[0])
        toggle(graph.trials[0], parent)
        give(graph, node, graph.trials[0])
    return True


@helper
def _is_suspect(graph: OrderedGraph, node: int, child: int) -> bool:
    """Whether an edge lies in a triangle, as those of a wrong order mostly do, or is the only parent of its child."""
    found, edges = graph.parents[child, 0] == 1, graph.edges
    for x in range(len(edges)):
        if edges[node, x] or edges[x, node]:
            found |= edges[child, x] or edges[x, child]
    return bool(found)


@helper
def _move(graph: OrderedGraph, memo: Memo, rules: Rules, run: _Run) -> int:
    """The next move of a visit.

    An impatient check slides only where one reversed edge would gain, and a wide table only along suspect edges.
    """
    node, move, is_checking = run.state[_NODE], run.state[_MOVE], run.state[_PHASE] == _CHECKING
    patience = run.patience if is_checking or run.state[_KICKS] == 0 else _LEAST_PATIENCE
    is_quick = is_checking and patience == _LEAST_PATIENCE
    if not (is_checking or move == _IN_PLACE or graph.has_changed[node] or (move >= 0 and graph.has_changed[move])):
        return NO_GAIN
    if is_quick and move == _EARLIER:
        return NO_GAIN
    if is_quick and move >= 0 and not graph.gains[move, node] + graph.gains[node, move] > rules.least_gain:
        return NO_GAIN
    is_choosy = not is_checking and patience == _LEAST_PATIENCE and len(graph.order) > _WIDE
    if is_choosy and move != _IN_PLACE and (move == _EARLIER or not _is_suspect(graph, node, move)):
        return NO_GAIN
    if move != _EARLIER:
        arrange(graph, node, move)
    if move == _IN_PLACE:
        return settle(graph, memo, rules, node)
    return slide(graph, memo, rules, node, -1 if move == _EARLIER else 1, patience)


@helper
def _keep_the_better(graph: OrderedGraph, rules: Rules, run: _Run) -> None:
    """An equal score is kept too: wandering within an equivalence class opens new moves."""
    score = 0.0
    for own in graph.scores:
        score += own
    is_kept = score > run.best_score[0] - rules.least_gain
    run.best_score[0] = max(score, run.best_score[0])
    for node in range(len(graph.order)):
        if is_kept:
            copy_list(graph.parents[node], run.best_parents[node])
            run.best_order[node] = graph.order[node]
            continue
        graph.order[node], graph.places[run.best_order[node]] = run.best_order[node], node
        give(graph, node, run.best_parents[node])
    for node in range(len(graph.order)):
        graph.is_waiting[node] = graph.has_changed[node] = False


@helper
def _kick(graph: OrderedGraph, rules: Rules, run: _Run) -> None:
    """Cut one node and a few neighbours loose from each other. Mostly, link the same pairs again in a new order."""
    count, near, parents = len(graph.order), graph.passed, graph.trials[0]
    node, rival, start = int(_chance(run) * count), int(_chance(run) * count), int(_chance(run) * count)
    # A wrong order shows in the extra parents that make up for it.
    node, size, links = rival if graph.parents[rival, 0] > graph.parents[node, 0] else node, 1, 0
    near[0] = node
    for step in range(count):
        other = (start + step) % count
        if size < _MOST_KICKED and (graph.edges[node, other] or graph.edges[other, node]):
            at, size = int(_chance(run) * (size + 1)), size + 1
            near[size - 1] = near[at]
            near[at] = other
    for b in range(size):
        copy_list(graph.parents[near[b]], parents)
        for a in range(size):
            if graph.edges[near[a], near[b]] and not rules.required[near[a], near[b]]:
                toggle(parents, near[a])
                links |= 1 << (_MOST_KICKED * min(a, b) + max(a, b))
        give(graph, near[b], parents)
    for b in range(0 if _chance(run) < _SHARE_CUT_LOOSE else size):
        child = near[b]
        arrange(graph, child, _IN_PLACE)
        copy_list(graph.parents[child], parents)
        for a in range(b):
            is_legal = graph.places[near[a]] < graph.places[child] and rules.costs[child, near[a]] < math.inf
            if links >> (_MOST_KICKED * a + b) & 1 and is_legal and parents[0] < rules.max_parents:
                toggle(parents, near[a])
        give(graph, child, parents)


@helper
def _next_visit(graph: OrderedGraph, rows_found: int, rules: Rules, run: _Run) -> None:
    """Go to any node that waits. The climb is over if none does, or if it has only undone the kick."""
    state, count = run.state, len(graph.order)
    start, is_undone = int(_chance(run) * count), state[_PHASE] == _CLIMBING and state[_KICKS] > 0
    for node in range(count):
        if is_undone and graph.has_changed[node]:
            is_undone = is_same(graph.parents[node], run.best_parents[node])
    for step in range(0 if is_undone else count):
        node = start + step - count * (start + step >= count)
        if graph.is_waiting[node]:
            state[_NODE], state[_MOVE], graph.is_waiting[node] = node, _IN_PLACE, False
            return
    if state[_PHASE] == _CLIMBING:
        _keep_the_better(graph, rules, run)
        state[_FIRST_ROWS] = state[_FIRST_ROWS] if state[_KICKS] else rows_found
        if state[_KICKS] < run.kicks and rows_found < run.most_work * (state[_FIRST_ROWS] + _SPARE_ROWS):
            state[_KICKS] += 1
            _kick(graph, rules, run)
            return
    elif not state[_HAS_GAINED]:
        state[_PHASE] = _DONE
        return
    state[_PHASE], state[_HAS_GAINED] = _CHECKING, 0
    for node in range(count):
        graph.is_waiting[node] = True


@kernel
def _advance(graph: OrderedGraph, memo: Memo, rules: Rules, run: _Run, steps: int) -> bool:
    """Take some steps. Returns whether a row of terms is wanted."""
    state, count = run.state, len(graph.order)
    if memo.counters[IS_GIVEN]:
        keep_given(memo, memo.wanted)
    memo.wanted[0] = -1
    for _ in range(steps):
        if not refresh(graph, memo, rules):
            return True
        if state[_PHASE] == _DONE:
            break
        if state[_PHASE] == _GROWING:
            state[_PHASE] = _GROWING if _grow(graph, rules) else _CLIMBING
        elif state[_MOVE] == count:
            _next_visit(graph, memo.counters[ROWS_FOUND], rules, run)
        else:
            outcome = _move(graph, memo, rules, run)
            if outcome == WANTING:
                return True
            state[_HAS_GAINED] |= outcome == GAINED
            state[_MOVE] += 1
            while 0 <= state[_MOVE] < count and not graph.edges[state[_NODE], state[_MOVE]]:
                state[_MOVE] += 1
    return False


def check_size(count: int) -> None:
    if count > MOST_VARIABLES:
        raise TooLargeError(
            f"The structure search is limited to {MOST_VARIABLES:,} variables, and this table has {count:,}."
        )


def _state(phase: int, count: int) -> Integers:
    state = np.zeros(_HAS_GAINED + 1, np.int64)
    state[_PHASE], state[_MOVE] = phase, count  # as at the end of a visit
    return state


def _completed(terms: Terms, edges: Flags, costs: Floats, required: Flags, most: int, run: _Run) -> OrderedGraph:
    count = len(edges)
    graph, memo = OrderedGraph.of(edges, run.best_order.copy(), most), Memo.of(terms)
    # Equivalent DAGs differ by rounding alone, which must not count as a gain.
    least_gain = max(1e-6, 1e-12 * abs(terms.empty), 1e-11 * memo.scatter.rows)
    rules, is_wanting = Rules(costs, required, most, float(terms.empty), least_gain), True
    while is_wanting or run.state[_PHASE] != _DONE:
        progress.report("Searching", int(run.state[_KICKS]) / (run.kicks + 1))
        memo.counters[IS_GIVEN] = is_wanting = _advance(graph, memo, rules, run, 1 + _STEPS_TIMES_WIDTH // count)
        if is_wanting and memo.wanted[0] < 0:  # so the NaN was not a request
            raise EvidenceError("The evidence overflows. Scale down the largest numbers, weights or sample size.")
        if is_wanting:
            memo.given[:] = terms.extensions(tuple(memo.wanted[1 : 1 + memo.wanted[0]].tolist()))
    return graph


def search(
    terms: Terms, constraints: Constraints, restarts: int | None, rng: np.random.Generator, start: Flags | None = None
) -> Flags:
    """The best edges found, as [parent, child]. `restarts` counts the kicks."""
    count, edges, most = terms.count, constraints.required if start is None else start, int(constraints.max_parents)
    order = np.arange(count)
    if np.count_nonzero(edges):
        order[:] = topological_order({node: row.nonzero()[0].tolist() for node, row in enumerate(edges)})
    kicks = min(_KICKS_PER_VARIABLE * count, _KICKS_TIMES_WIDTH // count) if restarts is None else restarts
    patience = min(_PATIENCE_TIMES_PAIRS // count**2, MOST_STEPS) if terms.scatter().rows else 0
    most_work = _MOST_WORK if restarts is None else math.inf
    costs = np.ascontiguousarray(np.where(constraints.allowed, -constraints.log_weights, np.inf).T)

    def attempt(phase: int) -> OrderedGraph:
        run = _Run(
            _state(phase, count), min(kicks, 1 << 62), most_work, max(patience, _LEAST_PATIENCE), rng.random(_CHANCES),
            np.array([-np.inf]), np.empty((count, most + 2), np.int64), order.copy(),
        )  # fmt: skip
        return _completed(terms, edges, costs, constraints.required, most, run)

    first = attempt(_GROWING)
    if not (patience and restarts is None and first.edges.sum() > _DENSE * count):
        return first.edges
    others = [attempt(_CLIMBING) for _ in range(min(_ATTEMPTS_TIMES_PAIRS // count**2, _MOST_ATTEMPTS))]
    return max([first, *others], key=lambda graph: graph.scores.sum().round(4)).edges


def evidence(terms: Terms, edges: Flags) -> float:
    """ln p(table | DAG), from a search that is over before its first move."""
    if len(edges) > _WIDE:  # where whole rows of terms cost more than Python does
        return terms.score(edges)
    count, most = len(edges), int(edges.sum(axis=0).max())
    run = _Run(_state(_DONE, count), 0, 0.0, 0, np.empty(0), np.empty(0), np.empty((0, 0), np.int64), np.arange(count))
    return float(_completed(terms, edges, np.zeros(edges.shape), edges, most, run).scores.sum())
