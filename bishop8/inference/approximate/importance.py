"""`approximate`: exact if that fits the time, and otherwise importance sampling from weighted mini-buckets.

The method is that of Liu, Fisher and Ihler (2015), in many independent runs. Their scatter gives the standard errors.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ...model.evidence import Findings
from ...model.flat.arrays import NO_CHILD
from ...model.flat.lowering import as_tables
from ...model.flat.model import FlatModel
from ...model.variables import Variables
from ...results.estimates import Approximation
from ...runtime import progress
from ...runtime.arrays import Flags, Floats, Integers
from ...runtime.deadline import Deadline
from ..exact.large.cutset import tree_along
from ..exact.large.job import Job
from ..exact.plan.narrowing import Narrowed, narrow
from ..exact.plan.planning import question_given
from ..exact.queries import ExactJoints, flags_of
from ..exact.questions.marginals import marginals as read_marginals
from . import rough
from .bucket_kernels import tally
from .buckets import BYTES_PER_ENTRY, SECONDS_PER_ENTRY, MiniBuckets, Samples
from .lower_bound import lower_bound

_FEWEST_RUNS = 20  # that count: with fewer, their scatter is itself too uncertain
_FEWEST_SAMPLES, _MOST_SAMPLES = 8, 2048  # in one run
_SECONDS_PER_DRAW, _BYTES_PER_DRAW = 4e-8, 16  # of one variable
# A tenth of the posterior, wherever it lay, would be met by about 3 samples if they were worth this many at the least.
_FEWEST_CERTAIN_SAMPLES = 30
_WORTH_OF_BELIEFS, _COLLAPSED = 10, 3  # in runs
_PASSES = 10
_LOOPY_SECONDS_PER_FACTOR = 4e-5  # some dozens of passes, since it is of no use unless it settles
_SHARPNESSES, _SHARP_SAMPLES = (3.0, 10.0), 32
_SHARE_FOR_LOWER_BOUND = 0.1
_SECONDS_TO_BOUND = 1.2e-6  # the least that the lower bound takes, for each variable, factor and link


@dataclass
class _Runs:
    """Sums over independent runs, each with its estimate w of Z, relative to exp(`log_unit`), and its marginals p."""

    known: Variables
    count: int = 0
    samples: int = 0
    log_unit: float = -math.inf
    total: float = 0.0  # of w
    squares: float = 0.0  # of w^2
    moments: Floats = field(init=False)  # of w p, w^2 p and w^2 p^2
    plain: Floats = field(init=False)  # of p
    heaviest: Integers | None = None  # a possible configuration, from the run with the largest w

    def __post_init__(self) -> None:
        self.moments, self.plain = np.zeros((3, self.known.state_start[-1])), np.zeros(self.known.state_start[-1])

    def add(self, samples: Samples | None, size: int) -> None:
        self.count, self.samples = self.count + 1, self.samples + size
        if samples is None:
            return
        weights = np.exp(samples.log_weights - (largest := samples.log_weights.max()))
        if (log := largest + math.log(weights.mean())) > self.log_unit:
            change, self.log_unit = math.exp(self.log_unit - log), log
            self.total, self.squares = self.total * change, self.squares * change**2
            self.moments *= [[change], [change**2], [change**2]]
            self.heaviest = samples.states[:, weights.argmax()].copy()
        w, p = math.exp(log - self.log_unit), np.zeros(self.known.state_start[-1])
        tally(samples.states, weights / weights.sum(), self.known.state_start, p)
        self.total, self.squares = self.total + w, self.squares + w * w
        self.moments += [w * p, w * w * p, (w * p) ** 2]
        self.plain += p

    @property
    def effective(self) -> float:
        """How many equally weighted runs they are worth."""
        return self.total**2 / self.squares if self.total else 0.0

    @property
    def log_mean(self) -> float:
        return self.log_unit + math.log(self.total / self.count) if self.total else -math.inf

    @property
    def certain(self) -> float:
        """No weight passes the upper bound, so any region expects at least its share of this many samples."""
        return self.samples * math.exp(min(self.log_mean, 0))

    def marginals(self) -> tuple[Floats, Floats]:
        """The ratio estimate, and its standard error: the root of the sum of w^2 (p - mean)^2, over the sum of w."""
        mean, effective = self.moments[0] / self.total, self.effective
        scatter = (self.moments[2] - 2 * mean * self.moments[1] + mean**2 * self.squares).clip(0) / self.total**2
        # A state that is seldom or never drawn has no scatter to go by. It is allowed the weight of a few samples.
        is_uncertain = (self.known.cardinalities > 1).repeat(self.known.cardinalities)
        seen = (mean * (1 - mean))[is_common := (mean > 0.02) & (mean < 0.98)]
        one_sample = max(
            np.median(scatter[is_common] / seen) if len(seen) else 0.0, self.count / self.samples / effective
        )
        scatter = np.maximum(scatter * effective / max(effective - 1, 0.5), (mean * (1 - mean)).clip(0) * one_sample)
        # Three standard errors also cover the share that one sample of the largest possible weight would have.
        unseen = 1 / max(self.certain, _FEWEST_CERTAIN_SAMPLES)
        variance = scatter + (2 * one_sample) ** 2 + (unseen / 3) ** 2 if effective > 1.5 else 1.0
        return mean, np.minimum(np.sqrt(variance), 0.5) * is_uncertain

    def doubt(self) -> str:
        """Why the standard errors cannot be trusted, if there is a reason."""
        if not self.total:
            return "zeros stopped every sample"
        if self.count < _FEWEST_RUNS:
            return f"there was time for only {self.count} independent run{'s' * (self.count > 1)}"
        if self.effective < _FEWEST_RUNS:
            return f"the {self.count:,} independent runs disagree, and are worth only {self.effective:.1f}"
        if self.certain < _FEWEST_CERTAIN_SAMPLES:
            return "the upper bound is so far off that the samples could all have missed a mode"
        return ""


def approximate(
    model: FlatModel, findings: Findings, asked: list[int] | None, deadline: Deadline, memory_limit: float | None,
    rng: np.random.Generator, may_slice: bool = True,
) -> Approximation:  # fmt: skip
    def exact(log_z: float, found: Floats) -> Approximation:
        joints = ExactJoints(model, findings, memory_limit)
        return Approximation(model, findings, found, log_z, joints, 0 * found, (log_z, log_z), "", asked=asked)

    question = question_given(findings, marginals=flags_of(model, asked))
    read = partial(read_marginals, state_start=model.variables.state_start)
    if found := rough.exactly(model, findings, question, read, memory_limit):
        return exact(*found)
    rough.require_answer(model, deadline, memory_limit, by_messages=True)
    if not rough.can_plan(model, question, deadline, memory_limit):
        return rough.marginals(model, findings, narrow(model, findings, question), asked, deadline, memory_limit)
    job = Job.of(model, findings, question, memory_limit, deadline)
    job.prepare(0.6 * deadline.left)
    if may_slice or job.plan.is_whole:
        turn = deadline.share(0.7)
        if found := job.run(max(turn.left, 0.01), Deadline(max(turn.left, 1.0))):
            return exact(*found)
    if not rough.can_sample(job.narrowed.model, deadline, job.memory_limit):
        return rough.marginals(model, findings, job.narrowed, asked, deadline, memory_limit)
    return _sampled(job, asked, deadline, rng)


def _leaves(narrowed: Narrowed, is_leaf: Flags) -> dict[int, int]:
    """The conditionals of some variables by child, children first."""
    own = {
        child: factor for factor, child in enumerate(narrowed.child.tolist()) if child != NO_CHILD and is_leaf[child]
    }
    return {child: own[child] for child in narrowed.model.children_first(own)}


def _noisy_chains(model: FlatModel) -> list[int]:
    """The running values of noisy folds. If they go first they are drawn last, and never contradict their parents."""
    hidden: Any = as_tables(model)[0].variables.names[len(model.variables) :]
    return [at for at, name in enumerate(hidden, len(model.variables)) if model.kind(name.factor).is_noisy]


def _sampled(job: Job, asked: list[int] | None, deadline: Deadline, rng: np.random.Generator) -> Approximation:
    model, findings, narrowed, limit = job.model, job.findings, job.narrowed, job.working_memory
    known, time_limit = narrowed.model.variables, deadline.seconds
    deadline = Deadline(max(deadline.left - _SECONDS_TO_BOUND * rough.size_of(narrowed.model), 0))
    # Z needs only what the evidence depends on. The rest was pruned from `core`, and is left with one state there.
    core = narrow(model, findings, question_given(findings))
    leaves = _leaves(narrowed, core.is_pruned)
    tree = tree_along(core.model.shapes, core.question, None) if leaves else job.plan.whole
    entries = min(0.6 * limit / BYTES_PER_ENTRY, 0.3 * deadline.left / _PASSES / SECONDS_PER_ENTRY)
    buckets = MiniBuckets(narrowed.model, tree, entries, deadline.share(0.1), leaves, _noisy_chains(model))
    buckets.tighten(deadline.share(0.35))
    if (high := buckets.log_bound) == -math.inf:
        raise findings.impossible_in(model)

    runs, turn = _Runs(known), deadline.share(0.8)
    size = min(turn.left / (10 * _FEWEST_RUNS * _SECONDS_PER_DRAW), 0.3 * limit / _BYTES_PER_DRAW)
    size = int(np.clip(size / (len(known) + known.cardinalities.max(initial=1)), _FEWEST_SAMPLES, _MOST_SAMPLES))
    # Runs that have been collapsed for half their time leave the rest to loopy propagation.
    most_worth = 0.0
    while not runs.count or (turn.left and not (0 < most_worth < _COLLAPSED and turn.fraction > 0.5)):
        progress.report("Sampling", deadline.fraction)
        runs.add(buckets.draw(size, rng), size)
        most_worth = max(most_worth, runs.effective)
    log_z, possible = buckets.log_unit + runs.log_mean, [] if runs.heaviest is None else [runs.heaviest[:, None]]
    # A typical sample has many unlikely states, and the lower bound would pay for each one that it holds.
    for sharpness in _SHARPNESSES * bool(deadline.left):
        if sharp := buckets.draw(min(size, _SHARP_SAMPLES), rng, sharpness):
            possible.append(sharp.states[:, sharp.log_weights > -math.inf])
    if runs.heaviest is None:
        log_z, marginals, errors = high, runs.plain, 0.5 * (known.cardinalities > 1).repeat(known.cardinalities)
    else:
        marginals, errors = runs.marginals()
    if (trust := (runs.effective / _FEWEST_RUNS) ** 2) < 1:
        # A few runs have all the weight. Their plain mean and the mini-buckets' beliefs are biased, but far steadier.
        steady = runs.plain + (_WORTH_OF_BELIEFS * buckets.marginals() + 1e-300) * (not (leaves and runs.total))
        steady /= np.add.reduceat(steady, known.state_start[:-1]).repeat(known.cardinalities)
        # Loopy propagation gives no errors, but on a large model it beats samples that have collapsed to one.
        seconds = max(turn.left, 0.1 * time_limit)
        to_settle = _LOOPY_SECONDS_PER_FACTOR * narrowed.model.factor_count
        if runs.effective < _COLLAPSED and to_settle > seconds + rough.GRACE:  # it is far quicker between factors
            if (beliefs := rough.loopy_beliefs(narrowed.model, Deadline(seconds + rough.GRACE))).converged:
                steady = beliefs.probabilities
        elif runs.effective < _COLLAPSED:
            if leaves:  # they need messages too
                del buckets
                buckets = MiniBuckets(narrowed.model, job.plan.whole, entries / _PASSES, Deadline(0))
            if (loopy := buckets.loopy_marginals(Deadline(max(seconds, to_settle)))) is not None:
                steady = loopy
        marginals = trust * marginals + (1 - trust) * steady
    del buckets
    low = -math.inf
    if possible:  # it has its own time, even if the steps before have run over
        turn, order = Deadline(_SHARE_FOR_LOWER_BOUND * time_limit), tree.elimination.order
        low = lower_bound(core.model, order, known, marginals, np.hstack(possible), turn, limit, job.may_slice)
    log_z = float(min(max(log_z, low), high))
    return Approximation(
        model, findings, narrowed.spread(marginals), log_z, ExactJoints(model, findings, job.memory_limit),
        narrowed.spread(errors), (low, float(high)), runs.doubt(), asked=asked, exact=False, converged=not runs.doubt(),
        iterations=runs.samples,
    )  # fmt: skip
