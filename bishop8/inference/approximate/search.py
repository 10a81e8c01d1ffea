"""`best_found`: the best configuration within a time, and a certain bound on the best of all.

While toulbar2 searches in its own process, we start from configurations that mini-buckets suggest or that annealing
reaches, and improve them by expansion moves and by solving narrow blocks exactly.
ICM (8.3.3) is the same idea with blocks of one variable.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, count, repeat

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from ...graphs.greedy import FIRST, SECOND
from ...model.evidence import Findings
from ...model.flat.model import FlatModel
from ...results.estimates import BestFound
from ...runtime import progress
from ...runtime.arrays import Floats, Integers
from ...runtime.deadline import Deadline
from ..exact.large import toulbar2
from ..exact.large.cutset import SECONDS_PER_MULTIPLICATION, tree_along
from ..exact.large.job import Job, is_all_maximised, without_sums
from ..exact.plan.narrowing import Narrowed, entries_at, log_values, narrow
from ..exact.plan.planning import question_given
from ..exact.plan.tree import JoinTree, Question
from ..exact.queries import LogEvidence, flags_of
from ..exact.questions.maxima import maximiser
from ..exact.run.program import Program
from . import rough
from .blocks import block_program, largest_block, log_z_at_least, run_block
from .buckets import BYTES_PER_ENTRY, SECONDS_PER_ENTRY, SECONDS_PER_FACTOR, MiniBuckets
from .cooling import cooled
from .expansion import Expansion, can_expand

_PASSES, _BEAM, _FEWEST_SUMS = 30, 64, 300
# A block may take this many multiplications for each link of the model, which is about what planning it costs.
_WORK_PER_LINK = 1000
# After this many blocks in a row without a gain, the search starts again from somewhere else.
_PATIENCE = 25
_COOLINGS = 4
_SECONDS_PER_MOVE = 3e-7  # for each variable, factor and link. None is begun that would end late.
# A bound this close to a value proves it. These are logarithms, so their size says nothing of what gap matters.
_CLOSED = 1e-8


class _Climber:
    """Improves configurations of a narrowed model. Variables that `is_summed` are summed out, and have no state."""

    def __init__(self, narrowed: Narrowed, memory_limit: float, deadline: Deadline, rng: np.random.Generator) -> None:
        model, self.memory_limit, self.rng = narrowed.model, memory_limit, rng
        self.narrowed, self.model, self.logs, count = narrowed, model, log_values(model), len(model.variables)
        is_free = model.variables.cardinalities > 1
        self.work, self.is_summed, self.summing = 1e5 + _WORK_PER_LINK * len(model.scope), is_free, None
        if len(summed := np.flatnonzero(is_free & (narrowed.question.stages == FIRST))):
            # If the sum itself is too large, its best-linked variables are maximised too, which can only lower it.
            candidates = summed[np.argsort(np.bincount(model.scope, minlength=count)[summed], kind="stable")]
            work = max(self.work, deadline.left / _FEWEST_SUMS / SECONDS_PER_MULTIPLICATION)
            planned = partial(block_program, model, stages=None, work=work, memory_limit=memory_limit)
            # With nothing free there is no table to hold, only a product of numbers.
            self.summing = largest_block(model, candidates, planned, deadline.share(0.1)) or Program(
                tree_along(model.shapes, Question(np.ones(count, bool)), None)
            )
            self.work += 4 * self.summing.tree.counts.work
        self.is_summed = np.zeros(count, bool) if self.summing is None else ~self.summing.tree.question.observed
        self.sums_all, self.movable = bool(self.is_summed[summed].all()), np.flatnonzero(is_free & ~self.is_summed)
        self.expansion = Expansion(narrowed) if self.summing is None and can_expand(narrowed) else None
        self.sizes = [len(self.movable) / 2] * 2  # of compact blocks, and of scattered ones
        self.states, self.value = np.zeros(count, np.int64), -math.inf
        self.offer(self.states)

    def worth(self, states: Integers) -> float:
        if self.summing is not None:
            return log_z_at_least(run_block(self.model, self.summing, states))
        return float(self.logs[entries_at(self.model, states)].sum())

    def offer(self, states: Integers) -> float:
        if (value := self.worth(states)) > self.value:
            self.states, self.value = states, value
        return value

    def climb(self, states: Integers, should_stop: Callable[[], bool]) -> None:
        value, failures = self.offer(states), 0
        for move in chain(self._expansions(), repeat(self._solve_block)):
            if failures >= _PATIENCE or should_stop():
                return
            moved = move(states)
            after = self.offer(moved)
            failures = 0 if after > value + 1e-9 or move != self._solve_block else failures + 1
            states, value = (moved, after) if after >= value else (states, value)

    def _expansions(self) -> Iterator[Callable[[Integers], Integers]]:
        """Every label in turn, for as long as that improves on the best."""
        before = None
        while self.expansion is not None and before != self.value:
            before = self.value
            for label in self.rng.permutation(np.unique(self.narrowed.labels)).tolist():
                yield partial(self.expansion.moved, label=label)

    def _solve_block(self, states: Integers) -> Integers:
        """The best states of a random block, given the rest. Blocks grow while they can be afforded."""
        kind = int(self.rng.integers(2))
        size = max(round(self.sizes[kind]), 1)
        ranks = self.rng.random(len(self.movable)) if kind else self._distances()[self.movable]
        is_free = self.is_summed.copy()
        is_free[self.movable[np.argsort(ranks)[:size]]] = True
        program = block_program(
            self.model, is_free, np.where(self.is_summed, FIRST, SECOND), self.work, self.memory_limit
        )
        self.sizes[kind] = min(self.sizes[kind] * (0.8 if program is None else 1.03), len(self.movable))
        if program is None:
            return states
        run = run_block(self.model, program, states)
        return states if log_z_at_least(run) == -math.inf else maximiser(run)

    def _distances(self) -> Floats:
        """From a random variable, along links of random lengths."""
        model, count = self.model, len(self.model.variables)
        starts, size = np.append(np.zeros(count, np.int64), model.scope_start), count + model.factor_count
        links = csr_array(
            (self.rng.exponential(size=len(model.scope)), model.scope.astype(np.int32), starts.astype(np.int32)),
            (size, size),
        )
        return dijkstra(links, directed=False, indices=self.rng.choice(self.movable))

    def shaken(self) -> Integers:
        """The best configuration with a random region of it scrambled."""
        region = self.movable[np.argsort(self._distances()[self.movable])[: 1 + self.rng.integers(len(self.movable))]]
        states = self.states.copy()
        states[region] = self.rng.integers(self.model.variables.cardinalities[region])
        return states


def best_found(
    model: FlatModel, findings: Findings, asked: list[int] | None, deadline: Deadline, memory_limit: float | None
) -> BestFound:
    def proved(log_value: float, states: Integers) -> BestFound:
        return BestFound(
            model, findings, states, log_value, log_value, asked=asked, find_log_z=LogEvidence(memory_limit)
        )

    is_asked = flags_of(model, asked)
    question = question_given(findings, stages=is_asked.astype(np.int64))
    if found := rough.exactly(model, findings, question, maximiser, memory_limit):
        return proved(*found)
    rough.require_answer(model, deadline, memory_limit, by_messages=False)
    if not rough.can_plan(model, question, deadline, memory_limit):
        return rough.best(model, findings, narrow(model, findings, question), asked, deadline, memory_limit)
    job = Job.of(model, findings, question, memory_limit, deadline)
    if job.prepare(0.0).seconds < 0.1 * deadline.left + 0.01 and (found := job.run(math.inf)):
        return proved(*found)
    narrowed, rng = without_sums(job, question, deadline.left), np.random.default_rng(0)
    with ExitStack() as stack:
        search = None
        if deadline.left and is_all_maximised(narrowed) and not toulbar2.obstacle(narrowed.model, deadline.left):
            search = stack.enter_context(toulbar2.searching(narrowed.model, deadline.left, job.memory_limit))
        if job.plan.whole.elimination.finished and job.seconds < 100 * deadline.left:
            turn = deadline.share(0.7)
            if found := job.prepare(turn.left).run(turn.left, turn):
                return proved(*found)
        climber = _Climber(narrowed, job.working_memory, deadline, rng)
        if narrowed is not job.narrowed or (tree := job.plan.whole).question.stages is None:
            tree = tree_along(narrowed.model.shapes, narrowed.question, None)
        turn = Deadline(max(deadline.left - _SECONDS_PER_MOVE * rough.size_of(narrowed.model), 0))
        bound = _search(climber, tree, search, turn if climber.sums_all else turn.share(0.8))
        states, is_proved = toulbar2.Outcome() if search is None else search.outcome(Deadline(0))
    if states is not None:
        climber.offer(states)
    if bound == -math.inf or (is_proved and climber.value == -math.inf):
        raise findings.impossible_in(model)
    states, value = narrowed.original_states(climber.states), climber.value
    is_value_exact = climber.sums_all
    if not is_value_exact and value > -math.inf and deadline.left:
        chosen = findings._replace(states=np.where(is_asked, states, findings.states))
        if rough.can_plan(model, total := question_given(chosen), deadline, memory_limit):
            summing = Job.of(model, chosen, total, memory_limit, deadline).prepare(deadline.left)
            if found := summing.run(deadline.left, deadline.share(1)):
                value, is_value_exact = found[0], True
    if is_proved or (is_value_exact and _is_closed(value, bound)):
        return proved(value, states)
    return BestFound(
        model,
        findings,
        states,
        value,
        bound,
        is_value_exact,
        asked=asked,
        find_log_z=LogEvidence(memory_limit),
        exact=False,
        converged=False,
    )


def _is_closed(value: float, bound: float) -> bool:
    return bound == -math.inf or (value > -math.inf and bound - value <= _CLOSED)


def _search(climber: _Climber, tree: JoinTree, search: toulbar2.Search | None, deadline: Deadline) -> float:
    """Climb from one start after another, until the time is up or there is a proof. Returns the upper bound."""
    model, rng, buckets = climber.model, climber.rng, None
    bound = rough.loose_bound(model, climber.logs, np.flatnonzero(tree.stages == FIRST))

    def should_stop() -> bool:
        progress.report("Searching", deadline.fraction)
        is_proved = search is not None and search.is_over and search.outcome(deadline).is_proved
        return not deadline.left or is_proved or _is_closed(climber.value, bound)

    if not len(climber.movable):
        return climber.value if climber.summing is None else run_block(model, climber.summing, climber.states).log_z
    climber.offer(rough.greedy(model, climber.logs))
    if climber.summing is None and not _is_closed(climber.value, bound):
        turn = deadline.share(0.1)
        climber.offer(cooled(model, climber.logs, climber.states, rng, lambda: not turn.left))
    if SECONDS_PER_FACTOR * model.factor_count < 0.2 * deadline.left + 0.1 and bound > -math.inf:
        turn = deadline.share(0.2)
        entries = min(0.5 * climber.memory_limit / BYTES_PER_ENTRY, turn.left / _PASSES / SECONDS_PER_ENTRY)
        buckets = MiniBuckets(model, tree, entries, turn.share(0.2))
        buckets.tighten(turn)
        bound = min(bound, buckets.log_bound)
    for number in count():
        start = climber.shaken() if number else climber.states
        if buckets is not None and (number % 2 == 0 or climber.value == -math.inf):
            sharpness = 10 ** rng.uniform(-0.3, 1.5) if number else 30.0
            if samples := buckets.draw(_BEAM, rng, sharpness):
                start = samples.states[:, samples.log_weights.argmax()].astype(np.int64)
        if number % 2 and climber.summing is None and bound > -math.inf:
            ends = [cooled(model, climber.logs, start, rng, should_stop) for _ in range(_COOLINGS)]
            start = max(ends, key=climber.offer)
        climber.climb(start, should_stop)
        if should_stop():
            break
    return float(bound)
