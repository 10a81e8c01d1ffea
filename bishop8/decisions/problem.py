"""A decision network and its evidence, checked and put in the form that is solved."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from ..errors import EvidenceError, ModelError
from ..inference.exact.plan.planning import calibrate, plan_program, question_given
from ..model.evidence import UNOBSERVED, Evidence, Findings, match_evidence, require_inputs, split_evidence
from ..model.flat.decisions import FlatDecisions
from ..model.flat.lowering import as_tables
from ..model.flat.model import FlatModel
from ..model.labels import row_name
from ..model.table_algebra import ScopedTable
from ..runtime import memory
from ..runtime.arrays import Floats
from .expectation import BEFORE_ALL, Beliefs
from .imposing import Policy, imposed_on, read_policies
from .readings import likelihoods_of, require_read, too_early
from .timeline import timeline_of

# Well inside the range of a float, so that no sum or difference of expectations overflows.
_LARGEST_TOTAL = 1e307


@dataclass(frozen=True)
class Problem:
    """Findings, decisions already made and variables with one state are fixed, and are in no table's scope.

    In `model`, a decision with an `imposed` policy is a chance variable. In `written` it is still a decision.
    """

    model: FlatDecisions
    findings: Findings
    decisions: list[int]  # the open ones, in order; the position of each is its time
    beliefs: Beliefs
    utilities: list[ScopedTable]
    readings: Mapping[Hashable, Floats]
    written: FlatDecisions
    imposed: list[Policy]

    @cached_property
    def last_cause(self) -> dict[int, int]:
        """For each variable that open decisions can affect, the time of the last of them."""
        last = {decision: time for time, decision in enumerate(self.decisions)}
        for variable in self.beliefs.parents_first:
            for child in self.beliefs.children[variable] if variable in last else ():
                last[child] = max(last.get(child, BEFORE_ALL), last[variable])
        return last

    def settled_at(self, scope: Sequence[int]) -> int:
        """The time of the last open decision that can affect any of these variables."""
        return max((self.last_cause.get(variable, BEFORE_ALL) for variable in scope), default=BEFORE_ALL)

    def time_of(self, decision: object) -> int:
        position = self.model.variables.position(decision)
        if position not in self.decisions:
            state = "follows the policy that it was given" if position in self.written.knows else "is a chance variable"
            state = "is already made" if position in self.model.knows else state
            raise ModelError(f"This needs an open decision, and {decision!r} {state}.")
        return self.decisions.index(position)


def pose(model: FlatModel, evidence: Evidence | None, memory_limit: float | None, policy: Any = None) -> Problem:
    if not (isinstance(model, FlatDecisions) and model.utilities):
        raise ModelError("The model has no utility, so no choice is better. Add one to a DecisionNetwork.")
    if sum((size := abs(each.table)).item(size.argmax()) for each in model.utilities) > _LARGEST_TOTAL:
        raise ModelError(f"The utilities could add up to more than {_LARGEST_TOTAL:.0e}. Use a larger unit.")
    written, imposed = model, [] if policy is None else read_policies(model, policy, memory_limit)
    model = imposed_on(written, imposed) if imposed else written
    states, numbers = split_evidence(model, evidence)
    findings, names = match_evidence(model.variables, states), model.variables.names
    observed = set((findings.states != UNOBSERVED).nonzero()[0].tolist())
    require_inputs(model, lambda variable: variable in observed or variable in model.knows)
    for variable in findings.likelihoods.keys() & written.knows:
        raise EvidenceError(f"{names[variable]!r} is a decision: give it one option, or leave it open.")

    require_read(model, readings := model.reals.observations(numbers), observed)
    decisions, known_from = timeline_of(model, observed)
    tabular = as_tables(model)[0]
    fixed = dict.fromkeys((tabular.variables.cardinalities == 1).nonzero()[0].tolist(), 0)
    fixed |= {each.decision: int(each.options) for each in imposed if not each.situation}
    fixed |= {variable: int(findings.states[variable]) for variable in observed}

    def sliced(scope: Sequence[int], table: Floats) -> ScopedTable:
        if fixed.keys().isdisjoint(scope):
            return scope, table
        cut = tuple(fixed.get(variable, slice(None)) for variable in scope)
        return [variable for variable in scope if variable not in fixed], np.asarray(table[cut])

    conditionals = {child: sliced(*tabular.family(factor)) for factor, child in enumerate(tabular.child.tolist())}
    # Soft evidence is an observed child. That of variable v has the number -1 - v.
    conditionals |= {-1 - variable: sliced([variable], weights) for variable, weights in findings.likelihoods.items()}
    seen = {variable: variable for variable in sorted(observed - model.knows.keys())}
    seen |= {-1 - variable: variable for variable in findings.likelihoods}
    # So is each block of readings. Their numbers come after those.
    measured = dict(zip(count(-1 - len(names), -1), likelihoods_of(model, evidence, memory_limit) if readings else ()))
    conditionals |= {child: sliced(*each) for child, each in measured.items()}
    known_from = {variable: time for variable, time in known_from.items() if variable not in fixed}
    known_from |= dict.fromkeys([*seen, *measured], BEFORE_ALL)
    beliefs = Beliefs(tabular.variables, conditionals, known_from, memory.checked_limit(memory_limit), measured)
    utilities = [sliced(utility.scope, utility.table) for utility in model.utilities]
    problem = Problem(model, findings, decisions, beliefs, utilities, readings, written, imposed)

    for child, variable in seen.items():
        if child in problem.last_cause:
            raise too_early(names[variable], names[decisions[problem.last_cause[child]]])
    if seen:  # refuses impossible evidence, even where no utility depends on it
        calibrate(model, findings, plan_program(model, question_given(findings, row_tolerance=1.0), memory_limit))
    for each in imposed:
        _require_complete(problem, each, fixed)
    return problem


def _require_complete(problem: Problem, policy: Policy, fixed: Mapping[int, int]) -> None:
    """A policy may leave out only what cannot arise, whatever is chosen at the open decisions."""
    known, scope = problem.model.variables, [variable for variable in policy.situation if variable not in fixed]
    is_lacking = ~policy.is_given[tuple(fixed.get(variable, slice(None)) for variable in policy.situation)]
    if not is_lacking.any():
        return
    at_random = [([at], np.ones(known.cardinalities[at])) for at in problem.decisions if at not in fixed]
    if (is_lacking := is_lacking & problem.beliefs.knowing({}, at_random).can_arise(scope, BEFORE_ALL)).any():
        place = {**fixed, **dict(zip(scope, map(int, np.argwhere(is_lacking)[0]), strict=True))}
        states = [known.states[variable] for variable in policy.situation]
        row = row_name(known.named(policy.situation), states, [place[variable] for variable in policy.situation])
        raise ModelError(f"The policy for {known.names[policy.decision]!r} has no option for {row}, which can arise.")
