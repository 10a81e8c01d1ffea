"""From a target and a state by name to a `Claim`."""

from typing import TYPE_CHECKING, Any

from ..errors import ModelError
from ..inference.exact.queries import Queries
from ..model.evidence import UNOBSERVED, Evidence, Findings, resolve, scored_evidence, split_evidence
from ..model.flat.model import FlatModel
from ..model.table_algebra import TIED
from ..results.claim import Claim
from ..runtime.arrays import Floats

if TYPE_CHECKING:
    from ..inference.mixed.measured import Measured

# None can be the name of a state.
MOST_PROBABLE: Any = ...


def _observed(name: Any) -> ModelError:
    return ModelError(
        f"The target {name!r} is observed, so its state is certain. "
        "Take it out of the evidence, or choose another target."
    )


def require_unobserved(findings: Findings, target: int) -> None:
    if findings.states[target] != UNOBSERVED:
        raise _observed(findings.variables.names[target])


def likeliest(belief: Floats) -> int:
    """The first state that ties for the most probable, however rounding falls."""
    shares = belief.tolist()
    least = max(shares) * TIED
    return next(at for at, share in enumerate(shares) if share >= least)


def claim_of(
    model: FlatModel, evidence: Evidence | None, target: Any, state: Any, memory_limit: float | None,
    may_wait: bool = False,
) -> Claim:  # fmt: skip
    """If it `may_wait`, the caller will soon have the belief, and the most probable state is left as `UNOBSERVED`."""
    if model.reals:
        return _measured_claim(model, evidence, target, state, memory_limit)
    findings, variable = resolve(model, evidence), model.variables.position(target)
    require_unobserved(findings, variable)
    if state is MOST_PROBABLE and may_wait:
        return Claim(model, findings, variable, UNOBSERVED)
    if state is MOST_PROBABLE:
        (belief,) = Queries(model, memory_limit=memory_limit).infer_given(findings, [variable]).marginals.values()
        return Claim(model, findings, variable, likeliest(belief))
    return Claim(model, findings, variable, model.variables.state_position(variable, state))


def _measured_claim(
    model: FlatModel, evidence: Evidence | None, target: Any, state: Any, memory_limit: float | None
) -> Claim:
    from ..inference.mixed.queries import MixedQueries
    from ..results.scaled import on_scale

    queries, known = MixedQueries(model.of_scores(), memory_limit), model.variables
    if len((asked := queries.asked([target])).labels) > 1:
        raise ModelError(f"{target!r} is a vector. Choose one component, as in {asked.labels[0]!r}.")
    place = {name: at for at, name in enumerate(model.reals.nodes, len(known))}
    seen = model.reals.observations(split_evidence(model, evidence)[1])
    readings, (label,) = {place[name]: value for name, value in seen.items()}, asked.labels
    found = queries.infer(scored_evidence(model, evidence), [label])  # which also refuses impossible evidence
    if asked.states:
        require_unobserved(found.findings, variable := asked.states[0])
        at = likeliest(found.marginals[label]) if state is MOST_PROBABLE else known.state_position(variable, state)
        return Claim(model, found.findings, variable, at, readings)
    if label in found.readings:
        raise _observed(label)
    if state is not MOST_PROBABLE:
        raise ModelError(f"{label!r} is a number, so it has no state {state!r}. Leave that out, to ask about its mean.")
    belief = on_scale(found[label], model.reals.scales.get(label))
    return Claim(model, found.findings, place[queries.equations.node_of[asked.numbers[0]]], 0, readings, belief)


def measured_in(claim: Claim, memory_limit: float | None) -> "Measured":
    """The claim's model as a discrete one, with the likelihoods of its readings as further factors."""
    from ..inference.mixed.measured import Measured

    return Measured.of(claim.model.of_scores(), scored_evidence(claim.model, claim.evidence), memory_limit)
