"""Gibbs sampling in blocks, which `ties` chooses. Each is redrawn exactly, by variable elimination given the rest."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from ...model.evidence import UNOBSERVED, Findings
from ...model.flat.evaluation import Factors, factors_of, log_potential, log_weight
from ...model.flat.model import FlatModel
from ...runtime import memory, progress
from ...runtime.arithmetic import logarithms
from ...runtime.arrays import Flags, Floats, Floats2D, Int32s2D, Integers
from ...runtime.compiling.decorators import inline_helper, kernel
from .ties import Buckets, sweep_for

CHAINS = 8
_MOST_R_HAT, _FEWEST_COMPARED = 1.1, 200
_WORK_PER_CALL = 1 << 22


class _Numbers(NamedTuple):
    state_start: Integers
    log_evidence: Floats
    tables: Floats  # in each row of a bucket's: running totals of its states' weights, and ln of their sum
    is_stale: Flags  # of each bucket


@inline_helper
def _row(factors: Factors, buckets: Buckets, bucket: int, states: Integers) -> int:
    """Where the row for the present states of a bucket's context begins."""
    row = 0
    for at in range(buckets.context_start[bucket + 1] - 1, buckets.context_start[bucket] - 1, -1):
        row = row * factors.cardinalities[buckets.context[at]] + states[buckets.context[at]]
    return buckets.table_start[bucket] + row * (factors.cardinalities[buckets.variable[bucket]] + 1)


@inline_helper
def _fill(factors: Factors, buckets: Buckets, numbers: _Numbers, bucket: int, states: Integers) -> None:
    """Multiply a bucket's factors and messages, and sum its variable out (8.52). Overwrites states in its block."""
    variable, tables = buckets.variable[bucket], numbers.tables
    count = factors.cardinalities[variable]
    first, end = buckets.context_start[bucket], buckets.context_start[bucket + 1]
    for at in range(first, end):
        states[buckets.context[at]] = 0
    for row in range(buckets.table_start[bucket], buckets.table_start[bucket + 1], count + 1):
        largest = -math.inf
        for state in range(count):
            states[variable], log = state, numbers.log_evidence[numbers.state_start[variable] + state]
            for at in range(buckets.factor_start[bucket], buckets.factor_start[bucket + 1]):
                if log > -math.inf:
                    log += log_potential(factors, buckets.factors[at], states)
            for at in range(buckets.child_start[bucket], buckets.child_start[bucket + 1]):
                if log > -math.inf:
                    child = buckets.children[at]
                    log += tables[
                        _row(factors, buckets, child, states) + factors.cardinalities[buckets.variable[child]]
                    ]
            tables[row + state], largest = log, log if log > largest else largest
        total = 0.0
        for state in range(count):
            total += math.exp(tables[row + state] - largest) if largest > -math.inf else 0.0
            tables[row + state] = total
        if first < end:
            tables[row + count] = largest + math.log(total)
        for at in range(first, end):
            states[buckets.context[at]] += 1
            if states[buckets.context[at]] < factors.cardinalities[buckets.context[at]]:
                break
            states[buckets.context[at]] = 0


@kernel
def _sweeps(
    factors: Factors, buckets: Buckets, numbers: _Numbers, states: Integers, uniforms: Floats2D, history: Int32s2D
) -> None:
    """Redraw each block from its conditional given its blanket. `history` gets the state after each sweep."""
    for sweep in range(len(uniforms)):
        for block in range(len(buckets.block_start) - 1):
            first, end = buckets.block_start[block], buckets.block_start[block + 1]
            for bucket in range(first, end):
                if numbers.is_stale[bucket]:
                    _fill(factors, buckets, numbers, bucket, states)
                    numbers.is_stale[bucket] = buckets.varies[bucket]
            for bucket in range(end - 1, first - 1, -1):
                row, chosen = _row(factors, buckets, bucket, states), 0
                last = row + factors.cardinalities[buckets.variable[bucket]] - 1
                for at in range(row, last):
                    chosen += numbers.tables[at] <= numbers.tables[last] * uniforms[sweep, bucket] * (1 - 1e-15)
                states[buckets.variable[bucket]] = chosen
        for variable in range(history.shape[1]):
            history[sweep, variable] = states[variable]


class Chains(NamedTuple):
    """The samples of all chains, taken in turn, and how far the chains agree."""

    states: Integers  # [variable, sample]
    r_hat: float  # the largest over all states. It is 1 for chains that agree
    disagreement: float  # the largest difference between two chains' frequencies of one state

    def attrs(self) -> dict[str, Any]:
        return {
            "chains": CHAINS,
            "r_hat": self.r_hat,
            "disagreement": self.disagreement,
            "reliable": self.r_hat <= _MOST_R_HAT,
        }


def _r_hat(frequencies: Floats) -> Floats:
    """Gelman and Rubin's ratio for each state's indicator: the root of its variance in all over that within a chain."""
    between, within = frequencies.var(axis=0, ddof=1), (frequencies * (1 - frequencies)).mean(axis=0)
    with np.errstate(divide="ignore"):
        return np.sqrt(1 + np.divide(between, within, out=np.zeros_like(within), where=between > 0))


def gibbs_samples(
    model: FlatModel, findings: Findings, count: int, rng: np.random.Generator, burn_in: int, thin: int
) -> Chains:
    """Several chains from scattered starts. Their samples are correlated, and right only in the limit."""
    known, (swept, given, buckets) = model.variables, sweep_for(model, findings)
    memory.require(4.0 * count * len(known) + 8.0 * buckets.table_start[-1], "The samples")
    samples, counts = np.empty((len(known), count), np.int32), swept.variables.cardinalities
    numbers = _Numbers(
        swept.variables.state_start, logarithms(given.weights()), np.empty(buckets.table_start[-1]),
        np.ones(len(buckets.variable), bool),
    )  # fmt: skip
    arrays, reads = (factors_of(swept), buckets, numbers), 1 + np.diff(buckets.factor_start + buckets.child_start)
    work = int((np.diff(buckets.table_start) * buckets.varies) @ reads) + 4 * len(counts) + 1
    # The chains are compared after their burn-in, and run on for that if few rows are wanted.
    compared, step = max(-(-count // CHAINS) * thin, _FEWEST_COMPARED), max(_WORK_PER_CALL // work, 1)
    frequencies, total = np.zeros((CHAINS, known.state_start[-1])), burn_in + compared
    # Random starts may all roll into one mode, so two start at opposite corners.
    starts = [0 * counts, counts - 1, *rng.integers(counts, size=(CHAINS - 2, len(counts)))]
    for chain, start in enumerate(starts):
        states, own = np.where(given.states == UNOBSERVED, start, given.states), samples[:, chain::CHAINS]
        for first in range(0, total, step):
            progress.report("Sampling", (chain + first / total) / CHAINS)
            history = np.empty((min(step, total - first), len(known)), np.int32)
            _sweeps(*arrays, states, rng.random((len(history), len(buckets.variable))), history)
            # One sweep gives each block a possible setting, if it has any.
            if not first and log_weight(swept, given, states) == -math.inf:
                raise findings.impossible_in(model)
            history, before = history[max(burn_in - first, 0) :], max(first - burn_in, 0)
            rows = history[(-1 - before) % thin :: thin][: max(own.shape[1] - (done := before // thin), 0)]
            own[:, done : done + len(rows)] = rows.T
            frequencies[chain] += np.bincount((history + known.state_start[:-1]).ravel(), None, frequencies.shape[1])
    ratios, gaps = _r_hat(frequencies / compared), np.ptp(frequencies, axis=0) / compared
    if ratios.max(initial=1) > _MOST_R_HAT:
        name = known.names[int(known.state_start.searchsorted(ratios.argmax(), "right")) - 1]
        message = (
            f"The {CHAINS} Gibbs chains disagree about {name!r}, by {gaps[ratios.argmax()]:.2f} in a frequency, "
            "so these rows do not follow the model. Raise burn_in and thin, or use approximate."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return Chains(samples, float(ratios.max(initial=1)), float(gaps.max(initial=0)))
