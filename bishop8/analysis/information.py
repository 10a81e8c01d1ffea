"""How much each further observation would tell about a target."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ModelError, TooLargeError
from ..inference.exact.queries import Queries, flags_of
from ..inference.exact.questions.marginals import marginals
from ..model.evidence import UNOBSERVED, Findings
from ..model.flat.model import FlatModel
from ..model.table_algebra import log_sum
from ..model.variables import Variables, as_names
from ..runtime import memory, progress
from ..runtime.arrays import Flags, Floats
from ..runtime.wording import listing
from ..tabular.frames import frame_of, state_index
from .claims import MOST_PROBABLE, likeliest, require_unobserved

MOST_TARGET_STATES = 4096
# Rounding leaves up to about this much between variables that are independent.
_NO_INFORMATION = 1e-27


def ranked_tests(
    model: FlatModel, findings: Findings, targets: list[int], state: Any, candidates: Any, costs: Any,
    memory_limit: float | None,
) -> pd.DataFrame:  # fmt: skip
    known = model.variables
    combinations = combinations_of(findings, targets)
    chosen = None if state is MOST_PROBABLE else combinations.index(state_positions(known, targets, state))
    prices = None if costs is None else checked_prices(known, costs)
    if candidates is None:
        offered = range(len(known)) if prices is None else map(known.index.__getitem__, prices)
        tests = [test for test in offered if findings.states[test] == UNOBSERVED and test not in targets]
    else:
        tests = known.positions(candidates)

    wanted = flags_of(model, tests)
    log_belief, log_outcomes = _given_each_state(model, findings, targets, combinations, wanted, memory_limit)
    chosen = likeliest(np.exp(log_belief)) if chosen is None else chosen
    terms, updated = information_terms(log_belief[:, None], log_outcomes, chosen)
    starts = known.state_start[:-1]
    low, high = (extreme.reduceat(updated, starts)[tests] for extreme in (np.fmin, np.fmax))
    about = {"claim": claim_words(known, targets, combinations[chosen]), "belief": math.exp(log_belief[chosen])}
    return ranking(known.named(tests), np.add.reduceat(terms, starts)[tests], low, high, prices, **about)


def claim_words(known: Variables, targets: list[int], states: Sequence[int]) -> str:
    return ", ".join(f"{known.names[v]} = {known.states[v][at]}" for v, at in zip(targets, states, strict=True))


def ranking(
    tests: list[Hashable], information: Floats, low: Floats, high: Floats, prices: Mapping[Hashable, float] | None,
    **about: Any,
) -> pd.DataFrame:  # fmt: skip
    """The result of `rank_tests`."""
    columns = {"information": np.where(information > _NO_INFORMATION, information, 0), "low": low, "high": high}
    if prices is not None:
        if unpriced := [test for test in tests if test not in prices]:
            raise ModelError(f"There is no cost for {listing(unpriced)}.")
        columns["cost"] = np.array([prices[test] for test in tests], float)
        columns["per_cost"] = columns["information"] / columns["cost"]
    order = (-columns["information" if prices is None else "per_cost"]).argsort(kind="stable")
    index = state_index([tests[at] for at in order.tolist()], "variable")
    frame = frame_of([np.array(list(columns.values()), float)[:, order]], state_index(list(columns)), index)
    frame.attrs.update(about)
    return frame


def combinations_of(findings: Findings, targets: list[int]) -> list[tuple[int, ...]]:
    if not targets:
        raise ModelError("Ranking tests needs a target.")
    for target in targets:
        require_unobserved(findings, target)
    shape = findings.variables.cardinalities[targets].tolist()
    if math.prod(shape) > MOST_TARGET_STATES:
        raise TooLargeError(f"The target has {math.prod(shape):,} states, and the limit is {MOST_TARGET_STATES:,}.")
    return list(itertools.product(*map(range, shape)))


def state_positions(known: Variables, targets: list[int], state: Any) -> tuple[int, ...]:
    if len(states := [state] if len(targets) == 1 else as_names(state, ())) != len(targets):
        raise ModelError(f"Give a state for each of {listing(known.named(targets))}, not {state!r}.")
    return tuple(map(known.state_position, targets, states))


def checked_prices(known: Variables, costs: Any) -> dict[Hashable, float]:
    if not hasattr(costs, "items"):
        raise ModelError(f"The costs are a mapping from variables to numbers, not {costs!r}.")
    names, prices = [name for name, _ in costs.items()], [cost for _, cost in costs.items()]
    for name, cost in zip(names, prices, strict=True):
        if not (isinstance(cost, Real) and 0 < float(cost) < math.inf):
            raise ModelError(f"The cost of {name!r} must be a number above zero, not {cost!r}.")
    return dict(zip(known.named(known.positions(names)), prices, strict=True))


def _given_each_state(
    model: FlatModel, findings: Findings, targets: list[int], combinations: list[tuple[int, ...]], wanted: Flags,
    memory_limit: float | None,
) -> tuple[Floats, Floats]:  # fmt: skip
    """ln p(t), and ln p(x | t) for every state x of every wanted variable: one calibration for each t."""
    plan, start = Queries(model, memory_limit=memory_limit), model.variables.state_start
    memory.require(64.0 * len(combinations) * start[-1], "The beliefs for each state of the target", memory_limit)
    others = {variable: weights for variable, weights in findings.likelihoods.items() if variable not in targets}
    log_z, outcomes = np.empty(len(combinations)), np.zeros((len(combinations), start[-1]))
    for row, combination in enumerate(combinations):
        progress.report("Ranking the tests", row / len(combinations))
        states = findings.states.copy()
        states[targets] = combination
        calibration = plan.calibrate(Findings(model.variables, states, others), strict=False, marginals=wanted)
        log_z[row] = calibration.log_z
        if log_z[row] > -np.inf:
            outcomes[row] = marginals(calibration, start)
        plan.recycle(calibration)
    with np.errstate(divide="ignore"):
        log_z += np.log(findings.weights()[start[targets] + np.array(combinations)]).sum(axis=1)
        if log_z.max() == -np.inf:
            plan.calibrate(findings)  # raises the error that names the findings at fault
        return log_z - log_sum(log_z, 0), np.log(outcomes)


def information_terms(log_belief: Floats, log_outcomes: Floats, chosen: int) -> tuple[Floats, Floats]:
    """For each outcome x, its term of the mutual information (1.120), and p(chosen | x): NaN if x cannot occur.

    With u = ln p(x | t) / p(x), the term is the sum over t of p(t, x) (u + exp(-u) - 1). The last two parts add up to
    zero over x. They keep every term positive, so nothing cancels.
    """
    log_joint = log_belief + log_outcomes
    log_outcome = log_sum(log_joint, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        u = log_outcomes - log_outcome
        terms = np.where(u > -50, np.exp(log_joint) * (u + np.expm1(-u)), np.exp(log_belief + log_outcome))
        return np.where(log_outcome > -np.inf, terms, 0).sum(axis=0), np.exp(log_joint[chosen] - log_outcome[0])
