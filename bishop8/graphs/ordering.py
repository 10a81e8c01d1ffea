"""The search for a cheap elimination order, with effort in proportion to the cost at stake."""

import random
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ..model.flat.arrays import Shapes
from ..runtime import progress
from ..runtime.arrays import Integers
from . import greedy
from .greedy import ABSENT, AVERAGE_FILL, FILL, RANK, SIZE

# The search may take one step for this many clique entries, which is about a fifth of the time of a run. Once each rule
# has had its turn, attempts seldom gain much, so they must be cheaper still.
_ENTRIES_PER_EFFORT, _ENTRIES_PER_LATER_EFFORT, _RULES = 60, 150, 5
_EFFORT_PER_CALL = 2_000
# A few seconds. It bounds the wait for a refusal.
MOST_EFFORT = 3e8
# No luck brings an order down by more than this factor, so a search that far off stops early.
_HOPELESS = 1e7
_ALWAYS_AFFORDABLE = 1e6
CEILING = 1e60
# About half a second. A costly order that comes sooner is still a start for a harder search.
_EFFORT_ON_USELESS_ORDER = 1e7
# In variables. An attempt on a vast graph takes seconds to meet its first large clique, so a patch is tried first.
_PATCH, _VAST = 5_000, 50_000
# A sweep loads SciPy, and gains little on an order that is both narrower and cheaper than this.
_WIDTH_SWEPT, _ENTRIES_SWEPT = 8, 1e6
_COUNTERS = (0,) * (len(greedy.ATTEMPT.names or ()) - 5)  # what follows an attempt's five settings
_EFFORT_FIELD = (greedy.ATTEMPT.names or ()).index("effort")


class Elimination(NamedTuple):
    """An order, and the cliques that it makes. If it is not `finished`, all sizes are lower bounds."""

    order: Integers
    entries: float  # summed over the clique of every eliminated variable
    largest_clique: Integers
    largest_entries: float
    treewidth: int
    finished: bool

    @property
    def is_hopeless(self) -> bool:
        """Whether it was given up before its first step, so that no other order is worth a try."""
        return not (self.finished or len(self.order)) and self.entries > greedy.BEYOND_ANY_MACHINE


class _Opening(NamedTuple):
    """An attempt's first run of eliminations, which cause no fill-in."""

    length: int
    entries: float
    largest_entries: float
    treewidth: int


class _Heuristic(NamedTuple):
    rule: int
    weighted: bool = False
    noise: float = 0.0
    ranks: Integers | None = None


class _Graph:
    """The graph that links the variables of each scope, and room to eliminate it again and again."""

    def __init__(
        self, cardinalities: Integers, scope_start: Integers, scope: Integers, useful_entries: float = np.inf
    ) -> None:
        self.arrays, self.useful_entries = (cardinalities, scope_start, scope), useful_entries
        self.vertices = np.empty(len(cardinalities), greedy.VERTEX)
        self.lists = np.empty((greedy.LIST_COUNT, len(cardinalities)), np.int64)
        self.room = 1 << (4 * len(scope) + 64).bit_length()
        self.effort = 0

    def eliminate(
        self, stages: Integers, heuristic: _Heuristic, ceiling: float, seed: int = 0
    ) -> tuple[Elimination, _Opening]:
        """One attempt."""
        ranks = stages if heuristic.ranks is None else heuristic.ranks
        settings = (heuristic.rule, heuristic.weighted, heuristic.noise, seed, ceiling)
        while True:
            attempt = np.array([settings + _COUNTERS], greedy.ATTEMPT)
            links, pairs = np.empty((self.room, 2), np.int64), np.zeros(self.room, np.int64)
            arguments = attempt, *self.arrays, stages, ranks, self.vertices, links, pairs, self.lists
            while (outcome := greedy.eliminate(*arguments)) == greedy.PAUSED:
                progress.report("Planning")
                if attempt[0]["effort"] > _EFFORT_ON_USELESS_ORDER:
                    attempt["ceiling"] = min(ceiling, self.useful_entries)
            effort, count, entries, largest, length, widest, *opening = attempt.item()[_EFFORT_FIELD:]
            self.effort += effort + _EFFORT_PER_CALL
            if outcome != greedy.OUT_OF_ROOM:
                break
            del links, pairs, arguments  # before the next try takes more
            self.room *= 4
        order, clique = self.lists[greedy.ORDER, :count].copy(), self.lists[greedy.LARGEST, :length].copy()
        found = Elimination(order, entries, clique, largest, max(widest - 1, 0), outcome == greedy.FINISHED)
        return found, _Opening(*opening)

    def sweep(self, stages: Integers) -> Integers:
        """Ranks that cross the graph in one front, which on a grid beats every local rule."""
        from scipy.sparse import csr_matrix
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        _, scope_start, scope = self.arrays
        present = (stages != ABSENT)[scope].astype(np.int64)
        incidence = csr_matrix((present, scope, scope_start), (len(scope_start) - 1, len(stages)))
        return np.argsort(reverse_cuthill_mckee((incidence.T @ incidence).tocsr(), symmetric_mode=True))


def find_order(
    cardinalities: Integers, scope_start: Integers, scope: Integers, stages: Integers, *,
    runs: float = 1.0, affordable: Callable[[], float] = lambda: np.inf, hint: Integers | None = None,
    most_effort: float = MOST_EFFORT, ceiling: float = CEILING, useful_entries: float = np.inf,
) -> Elimination:  # fmt: skip
    """The cheapest order found by greedy attempts under several rules. The result is repeatable.

    The search stops once it has taken a fraction of `runs` propagations on the best order so far.
    It goes on for a few seconds while the largest clique has more than `affordable()` entries.
    `hint` is an order that suited a similar question. With no `most_effort`, it is only followed.
    An attempt is given up once its cliques have more entries than `ceiling`; a slow one, than `useful_entries`.
    """
    is_vast = len(stages) > _VAST and np.count_nonzero(stages != ABSENT) > _VAST
    if is_vast and hint is None and (given_up := _hopeless_patch(cardinalities, scope_start, scope, stages)):
        return given_up
    graph = _Graph(cardinalities, scope_start, scope, useful_entries)
    first = _Heuristic(FILL, weighted=True)
    if hint is not None:
        first = _Heuristic(RANK, ranks=_ranks_of(hint, len(stages)))
    best, opening = graph.eliminate(stages, first, ceiling)
    if best.finished and opening.length == len(best.order):
        return best

    seed = 0
    most_entries = affordable() if best.largest_entries > _ALWAYS_AFFORDABLE else np.inf

    def is_worth_more() -> bool:
        if best.largest_entries > most_entries:
            return graph.effort < most_effort / (1 if best.largest_entries < most_entries * _HOPELESS else 20)
        rate = _ENTRIES_PER_EFFORT if seed < _RULES else _ENTRIES_PER_LATER_EFFORT
        return graph.effort < min(runs * (best.entries - opening.entries) / rate, most_effort)

    if not is_worth_more():
        return best
    # Every good order starts with the same run, so the attempts compete on what it leaves.
    initial, start, core = best, best.order[: opening.length], stages.copy()
    core[start] = ABSENT
    heuristics = _heuristics(graph, core, best.treewidth >= _WIDTH_SWEPT or best.entries >= _ENTRIES_SWEPT)
    while is_worth_more():
        progress.report("Planning")
        seed += 1
        bound = best.entries - opening.entries if best.finished else ceiling
        found, _ = graph.eliminate(core, next(heuristics), bound * (1 - 1e-9), seed)
        if found.finished:
            best = found._replace(order=np.concatenate([start, found.order]), entries=found.entries + opening.entries)
    if best is initial or (opening.largest_entries <= best.largest_entries and opening.treewidth <= best.treewidth):
        return best
    # Replay the winner on the whole graph, since its largest clique lies in the opening run.
    return graph.eliminate(stages, _Heuristic(RANK, ranks=_ranks_of(best.order, len(stages))), np.inf)[0]


def _hopeless_patch(
    cardinalities: Integers, scope_start: Integers, scope: Integers, stages: Integers
) -> Elimination | None:
    """An attempt given up with nothing ordered, if no rule finds an order that could run for even a small part."""
    from .patches import patches

    for patch in patches(scope_start, scope, stages != ABSENT, _PATCH):
        graph, own = _Graph(cardinalities[patch.variables], patch.scope_start, patch.scope), stages[patch.variables]
        for heuristic in chain([_Heuristic(FILL, weighted=True)], islice(_heuristics(graph, own), _RULES)):
            if (found := graph.eliminate(own, heuristic, greedy.BEYOND_ANY_MACHINE)[0]).finished:
                break
        else:
            return found._replace(order=found.order[:0], largest_clique=patch.variables[found.largest_clique])
    return None


def completed(order: Integers, shapes: Shapes, stages: Integers) -> Integers:
    """An order of all the variables present, stage by stage. Those that `order` lacks follow in a sweep."""
    ranks = _ranks_of(order, len(stages))
    present = np.flatnonzero(stages != ABSENT)
    if len(order) < len(present):
        ranks += (ranks == len(order)) * _Graph(*shapes[:3]).sweep(stages)
    return present[np.lexsort((ranks[present], stages[present]))]


def _ranks_of(order: Integers, count: int) -> Integers:
    ranks = np.full(count, len(order))
    ranks[order] = np.arange(len(order))
    return ranks


def _heuristics(graph: _Graph, stages: Integers, may_sweep: bool = True) -> Iterator[_Heuristic]:
    yield _Heuristic(FILL)
    yield _Heuristic(AVERAGE_FILL, weighted=True)
    yield _Heuristic(SIZE)
    yield _Heuristic(AVERAGE_FILL)
    yield _Heuristic(RANK, ranks=graph.sweep(stages)) if may_sweep else _Heuristic(FILL, True, 0.2)
    draw = random.Random(0)
    while True:
        rule = draw.choice([FILL, FILL, AVERAGE_FILL, AVERAGE_FILL, SIZE])
        yield _Heuristic(rule, draw.random() < 0.5, draw.choice([0.05, 0.2, 0.5, 1.0]))
