"""Each finding's part in a belief: its Shapley value, and its conflict with the others."""

import math
from typing import Any

import numpy as np

from ..errors import TooLargeError
from ..inference.exact.queries import Queries
from ..model.checks import generator
from ..model.evidence import UNOBSERVED
from ..results.claim import Claim
from ..results.explanation import Explanation
from ..runtime import memory
from .claims import likeliest
from .shapley import exact_shapley, sampled_shapley
from .structure import PathFinder
from .subsets import MeasuredSubsets, Subsets

MOST_EXACT, MOST_FINDINGS = 12, 2000
# By default, sampling looks at about this many subsets, in no fewer than so many orders.
_SUBSETS_SAMPLED, _FEWEST_ORDERS = 8192, 32
# A share this small, beside the beliefs that it comes from, is rounding.
_ROUNDING = 1e-14


def explanation(claim: Claim, orders: int | None, seed: Any, memory_limit: float | None) -> Explanation:
    """If the claim's state is `UNOBSERVED`, it becomes the most probable."""
    model, findings = claim.model, claim.findings
    # An input has no distribution of its own, so there is no belief without it.
    variables = sorted({*claim.with_findings} - {*model.inputs})
    if (count := len(variables)) > MOST_FINDINGS:
        raise TooLargeError(f"There are {count:,} findings to explain, and the limit is {MOST_FINDINGS:,}.")
    # Where even the empty subset is impossible, the error must not name a switch. Nor should it wait for sampling.
    if not model.is_directed or count > MOST_EXACT:
        Queries(model, memory_limit=memory_limit).calibrate(findings)
    subsets = (MeasuredSubsets if model.reals else Subsets)(claim, variables, memory_limit)

    # `telling` lists the subsets with no finding, all, each alone, and all but each.
    if count <= MOST_EXACT:
        log_z, beliefs = subsets.every()
        alone, whole = [1 << at for at in range(count)], (1 << count) - 1
        telling, orders = np.array([0, whole, *alone, *(whole - each for each in alone)]), 0
    else:
        pairs = -(-(orders or max(_SUBSETS_SAMPLED // count, _FEWEST_ORDERS)) // 2)
        memory.require(4.0 * pairs * count * (count + 16), "The orders of the findings", memory_limit)
        ranks = generator(seed).permuted(np.tile(np.arange(count), (pairs, 1)), axis=1)
        ranks, orders = np.vstack([ranks, count - 1 - ranks]), 2 * pairs
        firsts = (ranks.T[:, :, None] < np.arange(count + 1)).reshape(count, -1)
        single, telling = np.eye(count, dtype=bool), np.arange(2 + 2 * count)
        log_z, beliefs = subsets.some(np.hstack([firsts[:, [0, count]], single, ~single, firsts]))
    if log_z[telling[1]] == -np.inf:
        Queries(model, memory_limit=memory_limit).calibrate(findings)  # raises the error that names the findings

    told = beliefs[:, telling]
    if claim.state == UNOBSERVED:
        claim = claim._replace(state=likeliest(told[:, 1]))
    belief = np.ascontiguousarray(beliefs[claim.state])
    if orders:
        shapley, stderr = sampled_shapley(belief[len(telling) :].reshape(orders, -1), ranks)
    else:
        exact_shapley(belief, shapley := np.zeros(count))
        stderr = np.zeros(count)
    sizes = np.abs(belief)
    shapley[np.abs(shapley) <= _ROUNDING * sizes.item(sizes.argmax())] = 0
    logs = log_z[telling] - log_z.item(0)
    together, own, others = logs.item(1), logs[2 : 2 + count], logs[2 + count :]
    order = (-np.abs(shapley)).argsort(kind="stable")
    return Explanation(
        claim, told[:, 0].copy(), told[:, 1].copy(), math.fsum(own.tolist()) - together, orders,
        [variables[at] for at in order.tolist()], told[claim.state, 2 + count :][order], shapley[order],
        stderr[order], (own + others - together)[order], PathFinder(claim),
    )  # fmt: skip
