"""Backward induction: from the last decision to the first, sum (8.4.4), maximise (8.4.5), and sum again.

Let r be the part of what is known that bears on the utilities u that a decision d can affect. Then

    Q(r, d) = sum over those u of E[u | r, d],    policy(r) = argmax over d of Q,    V(r) = max over d of Q,

and V replaces those utilities. The others stay apart, so no table is larger than a policy times its options.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..model.table_algebra import ScopedTable, aligned
from ..runtime import memory, progress
from ..runtime.arrays import Flags, Floats, Integers
from ..runtime.wording import amount, listing
from .amounts import net
from .expectation import BEFORE_ALL, Beliefs, Needs
from .imposing import Policy
from .problem import Problem

# Options whose values differ by less than this share are tied, and the first is chosen.
ROUNDING = 1e-14
# For each entry of a Q: what is kept, and what the three sums take while it is worked out.
_BYTES_KEPT, _BYTES_AT_WORK = 16, 160


class Stage(NamedTuple):
    """The structure of one decision. Terms are numbered: the utilities, then each V from the last decision back."""

    decision: int
    situation: list[int]  # r
    terms: dict[int, Needs]


class Choice(NamedTuple):
    """A solved decision. The tables have an axis for each variable of the situation."""

    decision: int
    situation: list[int]
    values: Floats  # Q, with the options last
    best: Integers
    is_possible: Flags

    @property
    def policy(self) -> Policy:
        return Policy(self.decision, self.situation, self.best, self.is_possible)


class Solution(NamedTuple):
    expected_utility: float
    choices: list[Choice]  # in order of time
    terms: list[ScopedTable]


def plan_stages(problem: Problem, utilities: Sequence[ScopedTable]) -> tuple[list[Stage], list[int]]:
    """The stages from last to first, and the terms that are left at the end. No number is read."""
    scopes = [scope for scope, _ in utilities]
    due: dict[int, list[int]] = {time: [] for time in range(BEFORE_ALL, len(problem.decisions))}
    for term, scope in enumerate(scopes):
        due[problem.settled_at(scope)].append(term)
    stages, kept = [], 0
    for time, decision in reversed(list(enumerate(problem.decisions))):
        terms = {term: problem.beliefs.needs(scopes[term], time) for term in due[time]}
        given = {variable for needs in terms.values() for variable in needs.given} - {decision}
        situation = sorted(given, key=lambda v: (problem.beliefs.known_from[v], v in problem.model.knows, v))
        stages.append(Stage(decision, situation, terms))
        kept = _require_room(problem, stages[-1], kept)
        due[problem.settled_at(situation)].append(len(scopes))
        scopes.append(situation)
    return stages, due[BEFORE_ALL]


def _require_room(problem: Problem, stage: Stage, kept: int) -> int:
    """Returns the bytes that this stage and the later ones keep."""
    known = problem.model.variables
    rows = math.prod(known.cardinalities[stage.situation].tolist())
    entries = rows * len(known.states[stage.decision])
    memory.require(
        kept + (_BYTES_KEPT + _BYTES_AT_WORK) * entries,
        f"The policy for {known.names[stage.decision]!r} depends on {listing(known.named(stage.situation))}. "
        f"Its {amount(rows)} rows", problem.beliefs.memory_limit,
    )  # fmt: skip
    return kept + _BYTES_KEPT * entries


def solve(problem: Problem) -> Solution:
    beliefs, choices = problem.beliefs, list[Choice]()
    terms = beliefs.folded(problem.utilities)
    stages, left = plan_stages(problem, terms)
    for decision, situation, needs in stages:
        progress.report("Deciding", len(choices) / len(stages))
        values, is_possible = _total(beliefs, ((terms[term], needs[term]) for term in needs), [*situation, decision])
        value = values.max(axis=-1, keepdims=True)
        best = (values >= value - ROUNDING * np.abs(value)).argmax(axis=-1)
        choices.append(Choice(decision, situation, values, np.asarray(best), np.asarray(is_possible.all(axis=-1))))
        terms.append((situation, value[..., 0]))
    return Solution(float(_expected(beliefs, [terms[term] for term in left], [])), choices[::-1], terms)


def option_utilities(problem: Problem, solution: Solution, time: int) -> tuple[Floats, Flags]:
    """Q plus the expectation of the terms that the decision cannot affect; and the situations that can arise.

    An earlier decision follows its policy, unless it is part of the situation.
    """
    _, situation, values, *_ = solution.choices[time]
    earlier = [each for each in solution.choices[:time] if each.decision not in situation]

    def knowing(variables: Iterable[int]) -> Beliefs:
        return under(problem, earlier, variables)

    existing = solution.terms[: len(solution.terms) - 1 - time]
    unaffected = [term for term in existing if problem.settled_at(term[0]) < time]
    can_arise = knowing(problem.model.knows.keys() & situation).can_arise(situation, BEFORE_ALL)
    return values + _expected(knowing(situation), unaffected, situation)[..., None], np.asarray(can_arise)


def under(problem: Problem, choices: Iterable[Choice], known: Iterable[int] = ()) -> Beliefs:
    """The beliefs if these decisions follow their policies, and some variables are known along with the evidence."""
    tables = [each.policy.conditional(problem.model.variables) for each in choices if each.values.shape[-1] > 1]
    return problem.beliefs.knowing(dict.fromkeys(known, BEFORE_ALL), tables)


def shares(problem: Problem, solution: Solution) -> list[float]:
    """The expectation of each utility, if every policy is followed."""
    beliefs = under(problem, solution.choices)
    return [float(_expected(beliefs, [utility], [])) for utility in problem.utilities]


def _expected(beliefs: Beliefs, terms: Sequence[ScopedTable], scope: list[int]) -> Floats:
    """Given only what is known before all decisions, which is the evidence and `scope`."""
    return _total(beliefs, ((term, beliefs.needs(term[0], BEFORE_ALL)) for term in terms), scope)[0]


def _total(beliefs: Beliefs, terms: Iterable[tuple[ScopedTable, Needs]], scope: list[int]) -> tuple[Floats, Flags]:
    """The sum of the terms' expectations for each state of `scope`, and where none of them shows it impossible."""
    shape = beliefs.variables.cardinalities[scope].tolist()
    gains, losses, is_possible = np.zeros(shape), np.zeros(shape), np.ones(shape, bool)
    for term, needs in terms:
        mean, is_defined = beliefs.expectation(term, needs)
        mean = aligned(np.asarray(mean), needs.given, scope)
        gains += np.maximum(mean, 0)
        losses -= np.minimum(mean, 0)
        is_possible &= aligned(np.asarray(is_defined), needs.given, scope)
    return net(gains, losses), is_possible
