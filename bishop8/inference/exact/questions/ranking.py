"""The k most probable configurations, best first."""

import heapq
import itertools
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from ....errors import TooLargeError
from ....graphs.greedy import SECOND
from ....model.evidence import UNOBSERVED, Findings
from ....model.families.forms import IS_NOISY
from ....model.flat.lowering import as_tables
from ....model.flat.model import FlatModel
from ....model.table_algebra import aligned
from ....results.maximum import MostProbable
from ....runtime import arithmetic, memory, progress
from ....runtime.arrays import Flags, Floats, Integers
from ..plan.planning import calibrate, join_tree, lay_out, question_given
from ..plan.tree import JoinTree
from ..queries import LogEvidence
from ..run.calibration import Calibration, Table

Ranked = Iterator[tuple[float, Integers]]

# A tree that sums before it maximises is used if it takes no more than this, or than so many runs of a search.
_CHEAP_WORK, _RUNS_OF_A_SEARCH = 1 << 22, 1000
_MOST_JOINED = 1 << 24
# A search stops at this much work. Starting a run costs about as much as so many multiplications, for each step.
_MOST_SEARCH_WORK, _WORK_PER_STEP = 3e10, 1000


def most_probable_list(
    model: FlatModel, findings: Findings, asked: list[int] | None, k: int, memory_limit: float | None
) -> list[MostProbable]:
    count = len(model.variables)
    flags = np.ones(count, bool) if asked is None else np.isin(np.arange(count), asked)
    lengths = model.variables.cardinalities[flags & (findings.states == UNOBSERVED)]
    possible = math.prod(lengths[lengths > 1][:64].tolist())
    memory.require(200.0 * min(k, possible) * count, "The configurations", memory_limit)
    found, find_log_z = _k_best(model, findings, flags, min(k, possible), memory_limit), LogEvidence(memory_limit)
    return [
        MostProbable(model, findings, states[:count], log_value, asked=asked, find_log_z=find_log_z)
        for log_value, states in found
    ]


def _k_best(
    model: FlatModel, findings: Findings, asked: Flags, k: int, memory_limit: float | None
) -> list[tuple[float, Integers]]:
    """ln of the weight and the states of each, with the variables not asked about summed out. None has weight zero."""

    @cache
    def tree() -> JoinTree:
        return join_tree(model, question_given(findings, stages=asked.astype(np.int64)), memory_limit)

    def tree_work() -> float:
        cost = tree().cost
        return np.inf if cost.is_lower_bound or memory.is_past(2 * cost.memory, memory_limit) else cost.operations

    # A noisy factor joins all its maximised variables in one table, and looking for a better order takes seconds.
    lengths = np.where(asked & (findings.states == UNOBSERVED), model.variables.cardinalities, 1)
    noisy = np.flatnonzero(IS_NOISY[model.form]).tolist()
    joined = max((math.prod(lengths[model.scope_of(factor)].tolist()) for factor in noisy), default=0)
    work = np.inf if joined > _MOST_JOINED else tree_work()
    if work > _CHEAP_WORK and work > _RUNS_OF_A_SEARCH * (search := _Search(model, findings, asked, memory_limit)).work:
        try:
            return list(itertools.islice(search.ranked(min(work, _MOST_SEARCH_WORK)), k))
        except TooLargeError:
            if tree_work() == np.inf:
                raise
    return list(itertools.islice(_from_tree(calibrate(model, findings, lay_out(model, tree(), memory_limit))), k))


def _from_tree(calibration: Calibration) -> Ranked:
    """Back-tracking (8.102) that also takes the choices that are not the best.

    The messages tell exactly what such a choice loses, however the later ones are made. So each configuration is an
    earlier one, changed at one step and best from there on, and one calibration serves for all (Nilsson, 1998).
    """
    tree, steps = calibration.tree, []
    for step in reversed(range(tree.counts.eliminating_steps)):
        if (dropped := tree.dropped(step)) and tree.stages[dropped[0]] == SECOND:
            steps.append((dropped, [calibration.inward(table) for table in tree.steps[step].item()[:2]]))
    tick = itertools.count()
    waiting = [(-calibration.log_z, next(tick), np.maximum(calibration.states, 0), 0, 0)]
    while waiting:
        cost, _, states, first, rank = heapq.heappop(waiting)
        states = states.copy()
        for at in range(first, len(steps)):
            dropped, tables = steps[at]
            logs = _options(tables[0], dropped, states) + _options(tables[1], dropped, states)
            taken, *runner_up = (-logs).argsort(None, "stable")[rank : rank + 2].tolist()
            states[dropped] = np.unravel_index(taken, logs.shape)
            if runner_up and (loss := logs.item(taken) - logs.item(runner_up[0])) < np.inf:
                heapq.heappush(waiting, (cost + float(loss), next(tick), states, at, rank + 1))
            rank = 0
        yield -cost, states


def _options(table: Table, dropped: list[int], states: Integers) -> Floats:
    """ln of a table over the variables that a step drops, at the states chosen for the rest, but for a constant."""
    cut: Any = [slice(None) if variable in dropped else states.item(variable) for variable in table.variables]
    free = [variable for variable in table.variables if variable in dropped]
    return arithmetic.logarithms(aligned(table.numbers[(*cut, ...)], free, dropped))


class _Search:
    """Best-first search over partial assignments, for when summing first would join too many variables in one table.

    Eliminating in the cheap order, with sums and maxima mixed, gives an upper bound on every completion, and the
    exact weight once all is assigned (Park and Darwiche, 2003).
    """

    def __init__(self, model: FlatModel, findings: Findings, asked: Flags, memory_limit: float | None) -> None:
        self._model = tabular = as_tables(model)[0]
        known, hidden = tabular.variables, len(tabular.variables) - len(model.variables)
        is_free = asked & (findings.states == UNOBSERVED) & (model.variables.cardinalities > 1)
        weights = {v: np.ones(known.cardinalities[v]) for v in np.flatnonzero(is_free).tolist()} | findings.likelihoods
        states = np.append(findings.states, np.full(hidden, UNOBSERVED))
        self._findings = Findings(known, states, dict(sorted(weights.items())))
        self._given, self._limit = (model, findings), memory_limit
        self._summing = join_tree(tabular, question_given(self._findings), memory_limit)
        self._is_free = np.append(is_free, np.zeros(hidden, bool))
        self.work = self._summing.cost.operations + _WORK_PER_STEP * (100 + len(self._summing.steps))

    def ranked(self, most_work: float) -> Ranked:
        summing, findings = self._summing, self._findings
        order, stages = summing.elimination.order, summing.stages.copy()
        stages[order] = 2 * np.arange(len(order)) + self._is_free[order]
        mixed = JoinTree(summing.shapes, summing.question, stages, summing.relevant, summing.elimination)
        program, free = lay_out(self._model, mixed, self._limit), order[self._is_free[order]][::-1].tolist()
        if (top := calibrate(self._model, findings, program, strict=False).log_z) == -np.inf:
            raise self._given[1].impossible_in(self._given[0])
        only = [np.diag(findings.likelihoods[variable]) for variable in free]
        waiting: list[tuple[float, int, tuple[int, ...], float]] = [(0.0, 0, (), top)]
        runs = 0
        while waiting:
            *_, chosen, log_value = heapq.heappop(waiting)
            if len(chosen) == len(free):
                states = np.maximum(findings.states, 0)
                states[free] = chosen
                yield log_value, states
                continue
            progress.report("Searching")
            weights = findings.likelihoods | {v: rows[at] for v, rows, at in zip(free, only, chosen, strict=False)}
            for state, row in enumerate(only[len(chosen)]):
                if (runs := runs + 1) * self.work > most_work:
                    raise TooLargeError(
                        f"The best states of these {len(free):,} variables were not settled in {runs:,} runs, since "
                        "too many are about as probable. Ask about fewer variables, or for a smaller k."
                    )
                weights[free[len(chosen)]] = row
                bound = calibrate(self._model, findings._replace(likelihoods=weights), program, strict=False).log_z
                if bound > -np.inf:  # of bounds that differ only by rounding, the deepest goes first
                    heapq.heappush(waiting, (round(top - bound, 11), -len(chosen), (*chosen, state), bound))
