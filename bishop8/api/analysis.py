"""Questions about an answer: why, how sure, what next, and what else."""

from typing import TYPE_CHECKING, Any

from ..analysis.claims import MOST_PROBABLE, claim_of
from ..analysis.derivatives import sensitivity_of
from ..analysis.explaining import explanation
from ..inference.exact.questions.ranking import most_probable_list
from ..inference.snapshots import filled_model
from ..model.base import as_given
from ..model.checks import generator, whole_number
from ..model.evidence import Evidence, resolve
from ..results.explanation import Explanation
from ..results.maximum import MostProbable
from ..results.sensitivity import Sensitivity
from ..runtime.memory import checked_limit
from .discretising import network_for

if TYPE_CHECKING:
    import pandas as pd


def explain(
    model: Any, evidence: Evidence | None, target: Any, state: Any = MOST_PROBABLE, *, orders: int | None = None,
    seed: Any = None, memory_limit: float | None = None,
) -> Explanation:  # fmt: skip
    """What each finding did to p(target = state), or to a number's mean.

    The result prints as sentences, and `draw` makes a waterfall of it. It has the `prior`, the `posterior`, a DataFrame
    of `findings`, their active `paths` (8.2.2), their `conflict` and the `odd` one.

    Parameters
    ----------
    model, evidence, memory_limit
        As for `infer`.
    target
        The variable to explain.
    state
        One of its states; by default the most probable. Give none for a number.
    orders, seed
        Shapley values are exact for up to 12 findings. With more, they are sampled from this many random orders of the
        findings, and `exact` is False.

    Examples
    --------
    >>> import bishop8 as b8
    >>> why = b8.explain(b8.example("asia"), {"xray": "yes", "smoke": "yes"}, "lung", "yes")
    >>> round(why.prior, 3), round(why.posterior, 3), why.findings["shapley"].round(3).to_dict()
    (0.055, 0.646, {'xray': 0.49, 'smoke': 0.101})
    """
    orders = None if orders is None else whole_number(orders, "orders", 4)
    rng = None if seed is None else generator(seed)  # a fresh one takes as long as a small explanation
    flat = filled_model(network_for(model, evidence, target, memory_limit, keeps_number=True))
    claim = claim_of(flat, evidence, target, state, checked_limit(memory_limit), may_wait=True)
    return explanation(claim, orders, rng, memory_limit)


def rank_tests(
    model: Any, evidence: Evidence | None, target: Any, candidates: Any = None, costs: Any = None, *,
    state: Any = MOST_PROBABLE, memory_limit: float | None = None,
) -> "pd.DataFrame":  # fmt: skip
    """What to observe next: a row for each candidate, best first.

    `information` is the mutual information with the target (1.120), in nats. `low` and `high` are the least and the
    most that p(target = state) could become, or the mean of a target that is a number.

    Parameters
    ----------
    model, evidence, memory_limit
        As for `infer`.
    target
        A variable, or several together.
    candidates
        The variables that could be observed; by default those with a cost, or else all that are unobserved.
    costs
        {variable: cost}. The order is then by `per_cost`, the information over the cost.
    state
        The state that `low` and `high` follow; by default the most probable.

    Examples
    --------
    >>> import bishop8 as b8
    >>> b8.rank_tests(b8.example("asia"), {"smoke": "yes"}, "lung", ["dysp", "xray"], state="yes").round(3)
              information    low   high
    variable
    xray            0.212  0.002  0.646
    dysp            0.018  0.040  0.148
    """
    from ..analysis.information import ranked_tests

    flat, limit = filled_model(network_for(model, evidence, target, memory_limit, True)), checked_limit(memory_limit)
    if flat.expansion and candidates is None and costs is None:  # the parts of a formula cannot be observed
        from ..inference.formulas.answers import unobserved_names

        candidates = unobserved_names(flat.expansion.source, evidence, target)
    if flat.reals:
        from ..analysis.measuring import measured_tests

        found = measured_tests(flat, evidence, target, state, candidates, costs, limit)
    else:
        found = ranked_tests(
            flat, resolve(flat, evidence), flat.variables.positions(target), state, candidates, costs, limit
        )
    found.attrs.update({"exact": False} if flat.is_on_intervals else {})
    return found


def sensitivity(
    model: Any, evidence: Evidence | None, target: Any, state: Any = MOST_PROBABLE, *, memory_limit: float | None = None
) -> Sensitivity:
    """How p(target = state) depends on every table entry and every noisy-OR weight.

    The result gives an entry's `derivative`, its exact `curve` and its `stable_range`, all entries in `to_frame()`, and
    for a network from `fit` a `credible_interval`. `draw` makes a tornado of it.

    Parameters
    ----------
    model, evidence, memory_limit
        As for `infer`.
    target
        A variable with states.
    state
        One of them; by default the most probable.

    Examples
    --------
    >>> import bishop8 as b8
    >>> found = b8.sensitivity(b8.example("asia"), {"xray": "yes"}, "lung", "yes")
    >>> round(found.derivative("xray", "yes", given={"either": "no"}), 3)
    -4.144
    """
    flat = filled_model(network_for(model, evidence, target, memory_limit, keeps_number=True))
    claim = claim_of(flat, evidence, target, state, checked_limit(memory_limit))
    return sensitivity_of(claim, claim.model.posterior, memory_limit)


def k_most_probable(
    model: Any, evidence: Evidence | None = None, k: int = 5, variables: Any = None, *,
    memory_limit: float | None = None,
) -> list[MostProbable]:  # fmt: skip
    """The `k` most probable joint configurations (8.87), of all variables or of some with the rest summed out.

    The best is first, and each has its posterior `probability`. There are fewer if no more are possible. Hidden
    numbers are integrated out.

    >>> import bishop8 as b8
    >>> for each in b8.k_most_probable(b8.example("asia"), {"xray": "yes"}, 2, ["lung", "tub"]):
    ...     print(each.assignment, round(each.probability, 3))
    {'lung': 'yes', 'tub': 'no'} 0.484
    {'lung': 'no', 'tub': 'no'} 0.424
    """
    if (flat := filled_model(as_given(model))).reals:
        from ..analysis.alternatives import most_probable_states

        return most_probable_states(flat, evidence, variables, whole_number(k, "k", 1), checked_limit(memory_limit))
    asked = None if variables is None else flat.variables.positions(variables)
    return most_probable_list(
        flat, resolve(flat, evidence), asked, whole_number(k, "k", 1), checked_limit(memory_limit)
    )
