"""Exact inference on any model."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, overload

from ..inference.snapshots import flat_model
from ..model.base import snapshot
from ..model.evidence import Evidence, resolve
from ..results.maximum import MostProbable
from ..results.posterior import Posterior
from ..runtime.deadline import EXACT_SECONDS
from .engines import Settings, engine_for
from .plan import Plan

if TYPE_CHECKING:
    from ..inference.gaussian.marginals import GaussianMarginals, GaussianMode
    from ..model.gaussian_network import GaussianModel
    from ..results.cross_check import CrossCheck


@overload
def infer(
    model: "GaussianModel", evidence: Evidence | None = ..., targets: Any = ..., *, do: Evidence | None = ...,
    memory_limit: float | None = ..., time_limit: float = ..., trace: bool | int = ...,
) -> "GaussianMarginals": ...  # fmt: skip
@overload
def infer(
    model: Any, evidence: Evidence | None = ..., targets: Any = ..., *, do: Evidence | None = ...,
    memory_limit: float | None = ..., time_limit: float = ..., trace: bool | int = ...,
) -> Posterior: ...  # fmt: skip
def infer(
    model: Any,
    evidence: Evidence | None = None,
    targets: Any = None,
    *,
    do: Evidence | None = None,
    memory_limit: float | None = None,
    time_limit: float = 60,
    trace: bool | int = False,
) -> "Posterior | GaussianMarginals":
    """Every posterior and the probability of the evidence, by the junction tree algorithm (8.4.6).

    `post[variable]` is a variable's posterior, and `post.log_z` is ln p(evidence). The answer is exact, or there is a
    `TooLargeError`.

    Parameters
    ----------
    model
        Any model, ours or pgmpy's.
    evidence
        What is known, as {variable: finding}. A finding is a state, a number, a `OneOf` or a `Likelihood`.
    targets
        The variables to answer for; by default all. What they do not need is left out, which can be far quicker.
    do
        An intervention, as {variable: value}. Each is cut from its parents and held at that value.
    memory_limit
        In bytes; by default 60% of what is available. A tree past it is run in slices.
    time_limit
        The seconds that those slices may be estimated to take.
    trace
        Whether to keep the messages between cliques, or how many of them.

    Examples
    --------
    >>> import bishop8 as b8
    >>> post = b8.infer(b8.example("asia"), {"xray": "yes", "smoke": "yes"})
    >>> print(f"{post['lung']['yes']:.4f} {post.log_z:.4f}")
    0.6460 -2.5790
    """
    settings = Settings.checked(targets, memory_limit, time_limit, True)
    return engine_for(snapshot(model), settings, do, evidence).infer(evidence, None, trace)


@overload
def most_probable(
    model: "GaussianModel", evidence: Evidence | None = ..., variables: Any = ..., *, do: Evidence | None = ...,
    memory_limit: float | None = ..., time_limit: float = ...,
) -> "GaussianMode": ...  # fmt: skip
@overload
def most_probable(
    model: Any, evidence: Evidence | None = ..., variables: Any = ..., *, do: Evidence | None = ...,
    memory_limit: float | None = ..., time_limit: float = ...,
) -> MostProbable: ...  # fmt: skip
def most_probable(
    model: Any, evidence: Evidence | None = None, variables: Any = None, *, do: Evidence | None = None,
    memory_limit: float | None = None, time_limit: float = 60,
) -> "MostProbable | GaussianMode":  # fmt: skip
    """The most probable joint configuration (8.87), with its `assignment` and its `probability`.

    The answer is exact, or there is a `TooLargeError`.

    Parameters
    ----------
    model, evidence, do, memory_limit
        As for `infer`.
    variables
        The variables to assign; by default all. The others are summed out, which can change the answer.
    time_limit
        The seconds in which toulbar2 or slices must prove an answer, where the junction tree does not fit.

    Examples
    --------
    >>> import bishop8 as b8
    >>> b8.most_probable(b8.example("asia"), {"xray": "yes", "smoke": "yes"}, ["lung", "tub"]).assignment
    {'lung': 'yes', 'tub': 'no'}
    """
    settings = Settings.checked(None, memory_limit, time_limit, False)
    return engine_for(snapshot(model), settings, do, evidence).most_probable(evidence, variables)


def prepare(
    model: Any, observed: Any = (), targets: Any = None, *, memory_limit: float | None = None, by: Hashable = None
) -> Plan:
    """A `Plan`, for many queries on one model, or for every row of a table.

    The plan answers any evidence. It does not see later changes to the model.

    Parameters
    ----------
    model
        Any model, ours or pgmpy's.
    observed
        The variables that will usually have evidence. Queries on just those are the quickest.
    targets
        The variables to answer for; by default all.
    memory_limit
        In bytes; by default 60% of what is available. A plan past it is a `TooLargeError`.
    by
        For a dynamic network, the column that tells a table's sequences apart.

    Examples
    --------
    >>> import bishop8 as b8
    >>> plan = b8.prepare(b8.example("asia"), observed=["xray"], targets=["lung"])
    >>> [round(float(plan.infer({"xray": state})["lung"]["yes"]), 4) for state in ("yes", "no")]
    [0.4887, 0.0012]
    """
    return Plan(snapshot(model), observed, Settings.checked(targets, memory_limit, EXACT_SECONDS, False, by))


def enumerate_joint(model: Any, evidence: Evidence | None = None) -> Posterior:
    """The same answers as `infer` by brute force (8.50), on up to 2^24 configurations.

    >>> import bishop8 as b8
    >>> print(f"{b8.enumerate_joint(b8.example('asia'))['dysp']['yes']:.6f}")
    0.435971
    """
    from ..inference.exact.questions.enumeration import enumerate_posterior

    flat = flat_model(model)
    return enumerate_posterior(flat, resolve(flat, evidence))


def cross_check(
    model: Any, evidence: Evidence | None = None, targets: Any = None, *,
    tolerance: float = 1e-6, time_limit: float = 30.0, memory_limit: float | None = None,
) -> "CrossCheck":  # fmt: skip
    """Compare our marginals and MAP with pgmpy's, and with enumeration if the model is small.

    With `targets`, it checks their marginals, and their MAP with the rest summed out.
    pgmpy gets about `time_limit` seconds. What it is estimated not to manage is reported as skipped.

    >>> import bishop8 as b8
    >>> b8.cross_check(b8.example("asia"), {"xray": "yes"}).agrees
    True
    """
    from .cross_checking import compare

    return compare(model, flat_model(model), evidence, targets, tolerance, time_limit, memory_limit)
