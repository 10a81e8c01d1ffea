"""Evidence: what the user knows, by name, and the same by position for the engines."""

import math
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..errors import EvidenceError, ImpossibleEvidenceError, ModelError
from ..runtime.arrays import Floats, Integers, filled
from ..runtime.wording import listing
from .flat.decisions import FlatDecisions
from .flat.model import FlatModel
from .flat.reals import pairs_of
from .intervals import interval_of
from .names import GAP_WORDS, UNKNOWN, is_hashable
from .names import UNOBSERVED as UNOBSERVED
from .numerals import plain_number
from .variables import Variables

Evidence = Mapping[Any, Any]


class OneOf:
    """Evidence that a variable is in one of these states.

    >>> OneOf("low", "mid")
    OneOf('low', 'mid')
    """

    def __init__(self, *states: Any) -> None:
        # A list or set cannot be a state, so one of those can only be the collection of states.
        is_collection = len(states) == 1 and isinstance(states[0], list | set)
        self.states: tuple[Hashable, ...] = tuple(states[0]) if is_collection else states
        if not is_hashable(self.states):
            raise EvidenceError(f"OneOf takes states, as in OneOf('low', 'mid'), not {states!r}.")
        if not self.states:
            raise EvidenceError("OneOf needs at least one state.")

    def __repr__(self) -> str:
        return f"OneOf({', '.join(map(repr, self.states))})"


class Likelihood:
    """Soft evidence: a weight for every state, proportional to p(observation | state).

    The weights multiply the model as they are, so their scale shows in `log_z` and nowhere else.

    >>> Likelihood({"y": 4, "n": 1})
    Likelihood({'y': 4.0, 'n': 1.0})
    """

    def __init__(self, weights: Mapping[Any, float]) -> None:
        if not hasattr(weights, "items"):
            raise EvidenceError(f"A Likelihood takes a weight for each state by name, not {weights!r}.")
        for state, weight in weights.items():
            plain = weight.item() if isinstance(weight, np.number) else weight  # the limit overflows a float32
            if not isinstance(weight, Real | np.bool_) or not 0 <= plain <= sys.float_info.max:
                raise EvidenceError(
                    f"The likelihood of the state {state!r} must be a finite number, zero or more; it is {weight!r}."
                )
        self.weights: dict[Hashable, float] = {state: float(weight) for state, weight in weights.items()}

    def __repr__(self) -> str:
        return f"Likelihood({self.weights!r})"


_SOFT = OneOf, Likelihood


class Findings(NamedTuple):
    """Evidence by position: a state or `UNOBSERVED` for every variable, and weights for some of the rest."""

    variables: Variables
    states: Integers
    likelihoods: dict[int, Floats]  # in order of variable

    def weights(self) -> Floats:
        """The evidence as a weight for every state of every variable."""
        start, observed = self.variables.state_start, (self.states != UNOBSERVED).nonzero()[0]
        weights = (self.states == UNOBSERVED).repeat(self.variables.cardinalities).astype(np.float64)
        weights[start[observed] + self.states[observed]] = 1
        for variable, likelihood in self.likelihoods.items():
            weights[start[variable] : start[variable + 1]] *= likelihood  # a search may also hold it in one state
        return weights

    def by_name(self) -> dict[Hashable, Any]:
        """The same as evidence, in the model's own spelling."""
        known = self.variables
        evidence: dict[Hashable, Any] = {}
        for variable in sorted([*np.flatnonzero(self.states != UNOBSERVED).tolist(), *self.likelihoods]):
            name, states = known.names[variable], known.states[variable]
            if (weights := self.likelihoods.get(variable)) is None:
                evidence[name] = states[self.states[variable]]
            elif set(weights) in ({1}, {0, 1}):
                evidence[name] = OneOf(list(compress(states, weights)))
            else:
                evidence[name] = Likelihood(dict(zip(states, weights.tolist(), strict=True)))
        return evidence

    def impossible_in(self, model: FlatModel) -> ImpossibleEvidenceError:
        """The error for Z = 0, leaving out findings that meet no zero of the model and so cannot be the cause."""
        suspects = {variable for variable, weights in self.likelihoods.items() if not weights.any()}
        has_evidence = self.states != UNOBSERVED
        has_evidence[list(self.likelihoods)] = True
        for factor in np.unique(model.factors_at(has_evidence[model.scope])):
            if model.has_zeros(factor):
                suspects.update(model.scope_of(factor))
        return self.impossible(sorted(suspects))

    def impossible(self, suspects: Iterable[int] | None = None) -> ImpossibleEvidenceError:
        """The error for Z = 0, naming the findings on `suspects`: by default, all of them."""
        named = []
        for variable in range(len(self.variables)) if suspects is None else suspects:
            name, state = self.variables.names[variable], self.states[variable]
            if state != UNOBSERVED:
                named.append(f"{name!r} = {self.variables.states[variable][state]!r}")
            elif variable in self.likelihoods:
                named.append(f"the states allowed for {name!r}")
        if not named:
            return ImpossibleEvidenceError("The model gives every configuration probability zero.")
        return ImpossibleEvidenceError(
            f"The evidence is impossible: the model gives probability zero to {listing(named, 12, quote=False)}."
        )


class Named(Protocol):
    @property
    def variables(self) -> Variables: ...
    @property
    def inputs(self) -> Sequence[int]: ...


def resolve(model: Named, evidence: Evidence | None) -> Findings:
    """Evidence for a question about a model."""
    findings = match_evidence(model.variables, evidence)
    if model.inputs:
        require_inputs(model, lambda variable: findings.states[variable] != UNOBSERVED)
    return findings


def require_inputs(model: Named, is_observed: Callable[[int], bool] = lambda _: False) -> None:
    if lacking := [variable for variable in model.inputs if not is_observed(variable)]:
        if isinstance(model, FlatDecisions):
            model.require_made(lacking)
        raise ModelError(
            f"The model is made of conditionals, but has none for {listing(model.variables.named(lacking))}. "
            "Add one with add_conditional, or observe the variable."
        )


def split_evidence(model: FlatModel, evidence: Evidence | None) -> tuple[Evidence, Evidence]:
    """The findings on a model's discrete variables, and those on its numbers."""
    if evidence is None or not (model.reals and model.variables):
        given = {} if evidence is None else dict(pairs_of(evidence))
        return ({}, given) if model.reals else (given, {})
    states, numbers = dict[Hashable, Any](), dict[Hashable, Any]()
    for name, finding in pairs_of(evidence):
        if name not in model.variables and (own := model.reals.find(name)) is not None:
            if own in numbers:
                raise EvidenceError(f"The evidence names {own!r} twice.")
            numbers[own] = finding
        else:
            states[name] = finding
    return states, numbers


def scored_evidence(model: FlatModel, evidence: Evidence | None) -> Evidence | None:
    """The same findings, for `model.of_scores()`."""
    if not model.reals.scales:
        return evidence
    states, numbers = split_evidence(model, evidence)
    return {**states, **{name: model.reals.score(name, own) for name, own in model.reals.observations(numbers).items()}}


def typed_reading(model: FlatModel, name: Hashable, given: Any) -> Iterable[Any]:
    """A number, an interval, or a vector's numbers with commas between; or nothing, for a gap."""
    size = model.reals.nodes[name].size
    if isinstance(given, str) and size == 1 and (found_range := interval_of(given)):
        import pandas as pd

        closed = ("neither", "right", "left", "both")[2 * found_range.has_low + found_range.has_high]
        return [pd.Interval(found_range.low, found_range.high, closed)]
    if isinstance(given, str):
        words = [word.strip() for word in given.split(",")]
        numbers = [math.nan if word.casefold() in GAP_WORDS else plain_number(word) for word in words]
        if None in numbers or len(numbers) != size:
            form = "a number, such as 1250.5" if size == 1 else f"{size} numbers, with commas between"
            raise EvidenceError(f"The evidence on {name!r} must be {form}, not {given!r}.")
        given = [float(each or 0) for each in numbers]
    elif isinstance(given, OneOf | Likelihood):
        raise EvidenceError(f'{name!r} is a number, so it has no states. In a file, write a vector as in "1,2".')
    found = model.reals.observations({name: given})
    return [found[name].squeeze().tolist()] if name in found else []


def match_evidence(variables: Variables, evidence: Evidence | None) -> Findings:
    """Check evidence against a model's names. A finding is read as a table's cell is, so it may be a gap."""
    states, set_aside = filled(len(variables.names), UNOBSERVED), variables.documentation.set_aside
    likelihoods: dict[int, Floats] = {}
    given: dict[int, Hashable] = {}
    if evidence is not None and not hasattr(evidence, "items"):
        raise EvidenceError(f"Evidence is a mapping from variables to states, not {evidence!r}.")
    for name, finding in () if evidence is None else evidence.items():
        if set_aside and name in set_aside and name not in variables:
            continue
        variable = variables.position(name, EvidenceError)
        if variable in given:
            raise EvidenceError(f"The evidence names one variable twice, as {given[variable]!r} and {name!r}.")
        given[variable] = name
        if isinstance(finding, _SOFT):
            likelihoods[variable] = _weights(variables, variable, finding)
        elif hasattr(finding, "closed") and (weights := _in_range(variables, variable, finding)) is not None:
            likelihoods[variable] = weights
        else:
            states[variable] = _state(variables, variable, finding)
    return Findings(variables, states, dict(sorted(likelihoods.items())) if likelihoods else likelihoods)


def _state(variables: Variables, variable: int, finding: Any) -> int:
    try:
        hash(finding)  # an array would compare element by element
        return variables.states[variable].index(finding)  # the usual case needs no matcher
    except (ValueError, TypeError):
        position = variables.state_matcher(variable).observed(finding)
    if position == UNKNOWN:
        raise EvidenceError(f"The variable {variables.names[variable]!r} has {variables.no_state(variable, finding)}")
    return position


def _in_range(variables: Variables, variable: int, finding: Any) -> Floats | None:
    """For a `pandas.Interval` that is no state, but takes in some: numbers, or intervals that it does not split."""
    matcher, wanted = variables.state_matcher(variable), interval_of(finding) or interval_of(f"{str(finding)[:-1]}]")
    if wanted is None or matcher.find(finding) is not None:
        return None
    if matcher.intervals:
        low, high = np.array([each[:2] for each in matcher.intervals.members]).T
    elif all(isinstance(state, Real) for state in matcher.names):
        low = high = np.array(matcher.names, float)
    else:
        return None
    ends = np.array(wanted[:2])[:, None]
    if ((low < ends) & (ends < high)).any():
        return None
    is_on_edge = ((high == wanted.low) & finding.open_left) | ((low == wanted.high) & finding.open_right)
    return 1.0 * ((low >= wanted.low) & (high <= wanted.high) & ~is_on_edge)


def _weights(variables: Variables, variable: int, finding: OneOf | Likelihood) -> Floats:
    name, states = variables.names[variable], variables.states[variable]
    given = dict.fromkeys(finding.states, 1.0) if isinstance(finding, OneOf) else finding.weights
    by_position = {variables.state_position(variable, state): weight for state, weight in given.items()}
    if isinstance(finding, Likelihood) and len(by_position) < len(given):
        raise EvidenceError(f"The Likelihood for {name!r} gives one state two weights: {listing(given)}.")
    if isinstance(finding, Likelihood) and len(given) < len(states):
        # Zero and one are both plausible readings of a state left out, so we guess neither.
        missing = [state for at, state in enumerate(states) if at not in by_position]
        raise EvidenceError(
            f"The Likelihood for {name!r} gives no weight for {listing(missing)}. "
            "Give every state one; 0 rules a state out."
        )
    weights = np.zeros(len(states))
    weights[list(by_position)] = list(by_position.values())
    return weights
