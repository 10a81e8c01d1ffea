"""The derivative of a posterior by every entry of the model.

Z is linear in each entry. So is its part A, where the target is in the state claimed, and so is the rest, B. The answer
A / (A + B) is therefore a ratio of two lines, and a calibration each for A and B gives the slopes for all entries.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..errors import ModelError
from ..inference.exact.queries import Queries
from ..inference.exact.run.calibration import Calibration, Table
from ..model.evidence import UNOBSERVED
from ..model.flat.arrays import NO_CHILD
from ..model.flat.empty_rows import differs, refilled, unfilled
from ..model.flat.entries import Entries
from ..model.flat.model import NORMALISED
from ..results.claim import Claim
from ..results.sensitivity import Lines, Sensitivity
from ..runtime.arrays import Flags, Floats
from .claims import measured_in
from .credible import credible_interval

# A derivative this small, beside the two terms whose difference it is, is rounding.
_ROUNDING = 1e-14
_ONE = np.ones(())


def sensitivity_of(claim: Claim, posterior: Any, memory_limit: float | None) -> Sensitivity:
    """`posterior` is the Dirichlet posterior of a fitted network, or None."""
    if claim.belief is not None:
        raise ModelError(
            f"sensitivity is for the probability of a state, and {claim.target_name!r} is a number. To see what moves "
            "its mean, use explain."
        )
    found, known = _sensitivity(claim, posterior, memory_limit), claim.model.variables
    if not (tables := [table for table in unfilled(claim.model) if table.factor is not None]):
        return found
    other = _sensitivity(claim._replace(model=refilled(claim.model)), posterior, memory_limit)
    is_unknown = differs(found.entries.values, other.entries.values)
    for one, another in (found.own, other.own), (found.other, other.other):
        is_unknown |= differs(one.slopes, another.slopes, np.abs(found.own.slopes) + np.abs(found.other.slopes) + 1)
    rows = [table.describe(known, row) for table in tables for row in np.flatnonzero(table.is_empty)[:9].tolist()]
    return replace(found, unknown=frozenset(np.flatnonzero(is_unknown).tolist()), empty_rows=tuple(rows))


def _sensitivity(claim: Claim, posterior: Any, memory_limit: float | None) -> Sensitivity:
    model = measured_in(claim, memory_limit).model if claim.model.reals else claim.model
    plan, entries = Queries(model, memory_limit=memory_limit), Entries(claim.model)
    wanted, is_claimed = _can_matter(claim._replace(model=model)), np.arange(len(claim.states)) == claim.state
    runs = [_calibrated(plan, claim, wanted, allowed) for allowed in (is_claimed, ~is_claimed)]
    if (log_z := float(np.logaddexp(runs[0].log_z, runs[1].log_z))) == -np.inf:
        plan.calibrate(claim.findings)  # raises the error that names the findings at fault
    (own, own_terms), (other, other_terms) = (_lines(run, entries, log_z) for run in runs)
    derivatives = own.slopes * other.share - other.slopes * own.share
    derivatives[np.abs(derivatives) <= _ROUNDING * (own_terms * other.share + other_terms * own.share)] = 0
    return Sensitivity(
        claim, entries, derivatives, own, other, partial(_lines_of_state, plan, claim, wanted, entries, log_z),
        partial(credible_interval, claim, posterior, memory_limit),
    )  # fmt: skip


def _can_matter(claim: Claim) -> Flags:
    """The factors that pruning keeps. The others sum to 1 however their rows are shared out."""
    model, findings = claim.model, claim.findings
    is_kept = ~(model.potentials.row_error <= NORMALISED) | (model.child == NO_CHILD)
    needed = [claim.target, *(findings.states != UNOBSERVED).nonzero()[0].tolist(), *findings.likelihoods]
    needed += [variable for factor in is_kept.nonzero()[0].tolist() for variable in model.scope_of(factor)]
    return is_kept | model.ancestry(needed)[model.child]


def _calibrated(plan: Queries, claim: Claim, wanted: Flags, allowed: Flags) -> Calibration:
    """With the target held to some states. That is soft evidence, so one program serves for any of them."""
    likelihoods = claim.findings.likelihoods
    likelihoods = likelihoods | {claim.target: allowed * likelihoods.get(claim.target, 1.0)}
    findings = claim.findings._replace(likelihoods=dict(sorted(likelihoods.items())))
    return plan.calibrate(findings, strict=False, derivatives=wanted)


def _lines(run: Calibration, entries: Entries, log_z: float) -> tuple[Lines, Floats]:
    """A run's share of Z with its slopes, and the size of the terms that each slope is the difference of."""
    # A derivative stops at the largest float. Sums of them must stay finite too.
    alone = np.minimum(run.derivatives(Table([], _ONE, 0, log_z))[: len(entries.values)], 1e300)
    slopes = entries.slopes(alone)
    return Lines(math.exp(run.log_z - log_z), slopes), alone + np.abs(slopes)


def _lines_of_state(plan: Queries, claim: Claim, wanted: Flags, entries: Entries, log_z: float, state: int) -> Lines:
    return _lines(_calibrated(plan, claim, wanted, np.arange(len(claim.states)) == state), entries, log_z)[0]
