"""What to observe next in a model with numbers. Those may be findings, candidates or the target."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import ModelError, TooLargeError
from ..inference.mixed.measured import Case
from ..inference.mixed.queries import MixedQueries
from ..model.evidence import UNOBSERVED, Evidence, scored_evidence
from ..model.flat.model import FlatModel
from ..model.scales import Scale
from ..model.table_algebra import log_sum
from ..model.variables import Variables
from ..results.mixed import MixedPosterior
from ..results.mixture import JointMixture, Mixture
from ..results.scaled import on_scale
from ..runtime import progress
from ..runtime.arrays import Flags, Floats
from .claims import MOST_PROBABLE, claim_of, likeliest
from .information import checked_prices, claim_words, combinations_of, information_terms, ranking, state_positions
from .quadrature import Outcomes, outcomes_of

MOST_JOINT_COMPONENTS = 128
_USUAL, _NEGLIGIBLE, _ROUNDING = 0.95, 1e-14, 1e-13


class _Worth(NamedTuple):
    information: float
    low: float
    high: float


def measured_tests(
    model: FlatModel, evidence: Evidence | None, target: Any, state: Any, candidates: Any, costs: Any,
    memory_limit: float | None,
) -> pd.DataFrame:  # fmt: skip
    # Information is the same on any scale, so only the means of a target need to be turned into values.
    queries, known = MixedQueries(model.of_scores(), memory_limit), model.variables
    case, targets, labels = (
        Case(queries.equations, scored_evidence(model, evidence)),
        queries.asked(target),
        queries.asked().labels,
    )
    prices = None if costs is None else checked_prices(Variables(labels, [()] * len(labels)), costs)
    if candidates is None:
        seen = {*case.readings, *known.named(np.flatnonzero(case.findings.states != UNOBSERVED)), *targets.labels}
        tests = [label for label in (labels if prices is None else prices) if label not in seen]
    else:
        tests = queries.asked(candidates).labels
    if targets.numbers:
        if len(targets.labels) > 1:
            raise ModelError("A number is a target on its own. Several together must all have states.")
        claim = claim_of(model, evidence, targets.labels[0], state, memory_limit)
        assert claim.belief is not None
        found = [_about_number(queries, case, claim.belief, test, at / len(tests)) for at, test in enumerate(tests)]
        about = {"claim": str(claim), "belief": claim.belief.mean(), "deviation": claim.belief.std()}
    else:
        combinations = combinations_of(case.findings, targets.states)
        log_belief, given = _given_each(queries, case, targets.states, tests)
        chosen = likeliest(np.exp(log_belief))
        if state is not MOST_PROBABLE:
            chosen = combinations.index(state_positions(known, targets.states, state))
        found = [_about_states(log_belief, given, test, chosen) for test in tests]
        words = claim_words(known, targets.states, combinations[chosen])
        about = {"claim": words, "belief": math.exp(log_belief[chosen])}
    information, low, high = np.reshape(found, (-1, 3)).T
    has_numbers = any(test not in known for test in tests)
    return ranking(tests, information, low, high, prices, **about, has_numbers=has_numbers)


def _given_each(
    queries: MixedQueries, case: Case, variables: list[int], wanted: Sequence[Hashable]
) -> tuple[Floats, dict[int, MixedPosterior]]:
    """ln of the posterior of some discrete variables, and that of the `wanted` given each possible combination."""
    known, measured = queries.model.variables, queries.measured(case)
    logs, given = measured.joint(variables, log=True), {}
    findings = case.findings.by_name() | {name: case.values[at] for name, at in queries.equations.places.items()}
    for row, combination in enumerate(np.ndindex(logs.shape)):
        if logs[combination] > -np.inf:
            progress.report("Ranking the tests", row / logs.size)
            held = {known.names[v]: known.states[v][at] for v, at in zip(variables, combination, strict=True)}
            given[row] = queries.infer(findings | held, wanted)
    return logs.ravel(), given


def _usual(mixtures: Sequence[Mixture], parts: Sequence[Mixture]) -> tuple[Outcomes, Flags]:
    """The outcomes of the `parts`; and which are point masses, or lie in the central 95% of one of the `mixtures`."""
    smooth = (Mixture(x.weights * (x.deviations > 0), x.means, x.deviations) for x in mixtures if x.deviations.any())
    ends = np.reshape([each.ppf([(1 - _USUAL) / 2, (1 + _USUAL) / 2]) for each in smooth], (-1, 2))
    found = outcomes_of(parts, ends.ravel().tolist())
    slack = 1e-9 * np.ptp(ends, axis=1, keepdims=True) + 1e-15 * np.abs(ends[:, :1])
    return found, found.is_mass | ((ends[:, :1] - slack <= found.values) & (found.values <= ends[:, 1:] + slack)).any(0)


def _about_states(log_belief: Floats, given: dict[int, MixedPosterior], test: Hashable, chosen: int) -> _Worth:
    first = next(iter(given.values()))
    if test in first.mixtures:
        found, is_usual = _usual(mixtures := [each.mixtures[test] for each in given.values()], mixtures)
        own = found.logs
    else:
        with np.errstate(divide="ignore"):
            own = np.log([each.marginals[test] for each in given.values()])
        is_usual = np.ones(own.shape[1], bool)
    logs = np.full((len(log_belief), own.shape[1]), -np.inf)
    logs[list(given)] = own
    terms, updated = information_terms(log_belief[:, None], logs, chosen)
    return _Worth(terms.sum(), np.fmin.reduce(updated[is_usual]), np.fmax.reduce(updated[is_usual]))


def _about_number(queries: MixedQueries, case: Case, belief: Mixture, test: Hashable, done: float) -> _Worth:
    progress.report("Ranking the tests", done)
    if test in queries.model.variables:
        log_chances, given = _given_each(queries, case, [queries.model.variables.index[test]], [belief.name])
        mixtures = [each.mixtures[belief.name] for each in given.values()]
        means = [on_scale(each, belief.on_display()[1]).mean() for each in mixtures]
        terms, _ = information_terms(log_chances[list(given), None], outcomes_of(mixtures).logs, 0)
        return _Worth(terms.sum(), min(means), max(means))
    if test == belief.name:
        raise ModelError(f"{test!r} is the target, so it cannot be a candidate too.")
    joint = queries.joint([belief.name, test], case)
    assert isinstance(joint, JointMixture)
    return _between_numbers(joint, belief.on_display()[1])


def _between_numbers(joint: JointMixture, scale: Scale | None) -> _Worth:
    """The mean, over the outcomes of the second, of how far each moves the first: its divergence (1.113)."""
    rows = np.hstack([joint.means, joint.roots.reshape(len(joint.weights), -1)])
    _, first, kind = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    if len(first) > MOST_JOINT_COMPONENTS:
        raise TooLargeError(
            f"The joint of {joint.labels[0]!r} and {joint.labels[1]!r} has {len(first):,} components, and the limit "
            f"for ranking is {MOST_JOINT_COMPONENTS}. List the candidates without it."
        )
    weights, (means, centres), roots = (
        np.bincount(kind.ravel(), joint.weights),
        joint.means[first].T,
        joint.roots[first],
    )
    before, spreads = np.linalg.norm(roots, axis=2).T
    slopes = (roots[:, 0] * roots[:, 1]).sum(axis=1) / np.where(spreads > 0, spreads**2, 1)
    after = np.linalg.norm(roots[:, 0] - slopes[:, None] * roots[:, 1], axis=1)
    after[after < _ROUNDING * before] = 0
    parts = [Mixture.normal(*each, joint.labels[1]) for each in zip(centres, spreads, strict=True)]
    found, is_usual = _usual([Mixture(weights, centres, spreads)], parts)
    log_chances = log_sum(logs := found.logs + np.log(weights)[:, None], 0)[0]
    can_occur = log_chances > -np.inf
    shares, chances = np.exp(logs[:, can_occur] - log_chances[can_occur]).T, np.exp(log_chances[can_occur])
    moved = means + slopes * (found.values[can_occur, None] - centres)
    if len(weights) == 1:
        total = math.log(before[0] / after[0]) if after[0] else math.inf if before[0] else 0.0
    else:
        whole, total = Mixture(weights, means, before, joint.labels[0]), 0.0
        for at in np.flatnonzero(chances > _NEGLIGIBLE):
            theirs, own = outcomes_of([whole, Mixture(shares[at] * (shares[at] > _NEGLIGIBLE), moved[at], after)]).logs
            is_felt = own > math.log(_NEGLIGIBLE**2)
            total += chances[at] * float(np.exp(own[is_felt]) @ (own[is_felt] - theirs[is_felt]))
    if scale is not None:
        is_felt = shares > _NEGLIGIBLE
        moved[is_felt] = scale.moments(moved[is_felt], np.broadcast_to(after, moved.shape)[is_felt])[0]
    updated = (shares * moved).sum(axis=1)[is_usual[can_occur]]
    return _Worth(total if total > 10 * _ROUNDING else 0.0, updated.min(), updated.max())
