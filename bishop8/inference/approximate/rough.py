"""Answers for a model so large that the limits leave no room for a tree or for mini-buckets, and the test for that.

Costs are counted from the model's size, for an ordinary machine, so that nothing is begun that cannot end in time.
"""

import math
from collections.abc import Callable

import numpy as np

from ...errors import ImpossibleEvidenceError, TooLargeError
from ...graphs.greedy import FIRST
from ...model.evidence import Findings, resolve
from ...model.families.forms import IS_TABLE
from ...model.flat.lowering import as_tables
from ...model.flat.model import FlatModel
from ...model.variables import starts_of
from ...results.estimates import Approximation, BestFound
from ...runtime import memory, progress
from ...runtime.arrays import Floats, Integers
from ...runtime.deadline import Deadline
from ...runtime.wording import amount, byte_size
from ..exact.large.footprint import copy_bytes
from ..exact.large.job import is_all_maximised
from ..exact.plan.narrowing import Narrowed, entries_at, log_values
from ..exact.plan.planning import records_for
from ..exact.plan.tree import Part, Question
from ..exact.queries import ExactJoints, LogEvidence, Queries
from ..exact.run.calibration import Calibration
from ..messages.links import NONE, LinkLayout
from ..messages.results import Beliefs
from ..messages.run import Options, pass_messages
from . import buckets
from .cooling import cooled

# A step that is estimated to end this many seconds late is still begun.
GRACE = 0.5
# For each variable, factor and link: to answer roughly, to plan and run a narrow tree, and to sample with bounds.
_SECONDS_TO_ANSWER, _SECONDS_TO_PLAN, _SECONDS_TO_SAMPLE = 1.5e-7, 1e-6, 2.5e-6
_BYTES_TO_ANSWER, _BYTES_FOR_MESSAGES = 65, 30
_SECONDS_PER_STRUCTURE = 5e-6  # to write one as tables
_SECONDS_PER_ENTRY, _BYTES_PER_LINK_STATE = 1e-9, 32
_MOST_ITEMS_TRIED, _MOST_WORK_TRIED = 5_000, 1e6
_DAMPING, _SETTLED = 0.3, 1e-4


def size_of(model: FlatModel) -> int:
    return Part.at_most(model.shapes).items


def _least_seconds(model: FlatModel) -> float:
    return _SECONDS_TO_ANSWER * size_of(model) + _SECONDS_PER_ENTRY * float(model.parameter_start[-1])


def exactly(
    model: FlatModel, findings: Findings, question: Question, read: Callable[[Calibration], Floats],
    memory_limit: float | None,
) -> tuple[float, Floats] | None:  # fmt: skip
    """ln Z and the exact answer, if finding that takes less time than choosing a method would."""
    if size_of(model) > _MOST_ITEMS_TRIED or len(model.values) > _MOST_WORK_TRIED or not model.is_tabular:
        return None
    return Queries(model, None, memory_limit).if_quick(findings, question, read, None, _MOST_WORK_TRIED)[0]


def require_answer(model: FlatModel, deadline: Deadline, memory_limit: float | None, *, by_messages: bool) -> None:
    """Refuse at once if not even a rough answer fits the limits."""
    what = f"Even a rough answer for {len(model.variables):,} variables and {model.factor_count:,} factors"
    seconds = _least_seconds(model) + _SECONDS_PER_STRUCTURE * np.count_nonzero(~IS_TABLE[model.form])
    if seconds > deadline.seconds + GRACE:
        raise TooLargeError(
            f"{what} takes about {amount(math.ceil(seconds))} s, and time_limit (--time-limit) is "
            f"{deadline.seconds:g} s. Raise it."
        )
    tabular = as_tables(model)[0]
    needed = _BYTES_TO_ANSWER * size_of(tabular) + copy_bytes(tabular)
    if by_messages:
        link_states = float(tabular.variables.cardinalities[tabular.scope].sum())
        needed += _BYTES_FOR_MESSAGES * size_of(tabular) + _BYTES_PER_LINK_STATE * link_states
    if needed > memory.for_job(memory_limit):
        raise TooLargeError(
            f"{what} needs about {byte_size(needed)}, and the memory limit is "
            f"{byte_size(memory.allowance(memory_limit))}. Raise it."
        )


def can_plan(model: FlatModel, question: Question, deadline: Deadline, memory_limit: float | None) -> bool:
    tabular = as_tables(model)[0]
    if _SECONDS_TO_PLAN * size_of(tabular) > deadline.left + GRACE:
        return False
    return copy_bytes(tabular) + records_for(model, question) <= memory.for_job(memory_limit)


def can_sample(model: FlatModel, deadline: Deadline, memory_limit: float) -> bool:
    entries = float(model.parameter_start[-1])  # each factor is in a mini-bucket of at least its size
    seconds = _SECONDS_TO_SAMPLE * size_of(model) + buckets.SECONDS_PER_ENTRY * entries
    return seconds <= deadline.left + GRACE and buckets.BYTES_PER_ENTRY * entries <= memory.for_job(memory_limit)


def loose_bound(model: FlatModel, logs: Floats, summed: Integers) -> float:
    """No factor passes its largest entry. That is the mini-bucket bound with one factor in each."""
    largest = np.maximum.reduceat(logs, model.tables.bounds[:-1])[model.tables.of_factor]
    terms = np.append(largest, np.log(model.variables.cardinalities[summed]))
    return float(terms.sum() + 1e-12 * np.abs(terms[terms > -np.inf]).sum())


def loopy_beliefs(model: FlatModel, deadline: Deadline) -> Beliefs:
    """Loopy propagation (8.4.7) on a narrowed model, until it settles or the time is up. It is exact on a forest."""
    layout, to_finish = LinkLayout(model, NONE), 0.3 * _least_seconds(model)
    options = Options(
        False, "serial" if layout.is_forest else "flooding", _DAMPING, None, _SETTLED,
        should_stop=lambda: deadline.left <= to_finish,
    )  # fmt: skip
    found = pass_messages(layout, resolve(model, None), options)
    assert isinstance(found, Beliefs)
    return found


def marginals(
    model: FlatModel, findings: Findings, narrowed: Narrowed, asked: list[int] | None, deadline: Deadline,
    memory_limit: float | None,
) -> Approximation:  # fmt: skip
    """Loopy propagation's. Z is at least the weight of their likeliest states."""
    part, joints = narrowed.model, ExactJoints(model, findings, memory_limit)
    try:
        beliefs = loopy_beliefs(part, deadline)
    except ImpossibleEvidenceError:
        raise findings.impossible_in(model) from None
    found, log_z, counts = narrowed.spread(beliefs.probabilities), beliefs.log_z, part.variables.cardinalities
    if beliefs.exact:
        return Approximation(model, findings, found, log_z, joints, 0 * found, (log_z, log_z), "", asked=asked)
    logs = log_values(part)
    terms = logs[entries_at(part, part.variables.likeliest(beliefs.probabilities))]
    low, high = float(terms.sum() - 1e-12 * np.abs(terms).sum()), loose_bound(part, logs, np.arange(len(counts)))
    return Approximation(
        model, findings, found, min(max(log_z, low), high), joints, narrowed.spread(0.5 * (counts > 1).repeat(counts)),
        (low, high), "the limits leave no room to sample so large a model, and these come from loopy propagation",
        asked=asked, exact=False, converged=False,
    )  # fmt: skip


def best(
    model: FlatModel, findings: Findings, narrowed: Narrowed, asked: list[int] | None, deadline: Deadline,
    memory_limit: float | None,
) -> BestFound:  # fmt: skip
    """By simulated annealing. Variables that should be summed out are maximised, which can only lower the value."""
    part, rng, to_finish = narrowed.model, np.random.default_rng(0), 0.6 * _least_seconds(narrowed.model)
    logs = log_values(part)
    if (bound := loose_bound(part, logs, np.flatnonzero(narrowed.question.stages == FIRST))) == -math.inf:
        raise findings.impossible_in(model)

    def worth(states: Integers) -> float:
        return float(logs[entries_at(part, states)].sum())

    def should_stop() -> bool:
        progress.report("Searching", deadline.fraction)
        return deadline.left <= to_finish

    states = cooled(part, logs, greedy(part, logs), rng, lambda: True)
    while deadline.left > 2 * to_finish:
        states = max(states, cooled(part, logs, states, rng, should_stop), key=worth)
    return BestFound(
        model, findings, narrowed.original_states(states), worth(states), bound, is_all_maximised(narrowed),
        asked=asked, find_log_z=LogEvidence(memory_limit), exact=False, converged=False,
    )  # fmt: skip


def greedy(model: FlatModel, logs: Floats) -> Integers:
    """Each variable's best state by the factors that have no other variable."""
    start, single = model.variables.state_start, np.flatnonzero(np.diff(model.scope_start) == 1)
    variables = model.scope[model.scope_start[single]]
    counts = model.variables.cardinalities[variables]
    state = np.arange(counts.sum()) - starts_of(counts)[:-1].repeat(counts)
    own = logs[model.table_start[single].repeat(counts) + state]
    return model.variables.likeliest(np.bincount(start[variables].repeat(counts) + state, own, start[-1]))
