"""Shapley values, from the belief under each subset of the findings."""

import math

import numpy as np

from ..runtime.arrays import Floats
from ..runtime.compiling.decorators import kernel


@kernel
def exact_shapley(belief: Floats, out: Floats) -> None:
    """The sum over subsets S without i of |S|! (n - 1 - |S|)! / n! * (belief(S and i) - belief(S)), added to `out`."""
    count = len(out)
    for subset in range(len(belief) - 1):
        weight, size = 1.0 / count, 0
        for finding in range(count):
            if subset >> finding & 1:
                size += 1
                weight *= size / (count - size)
        for finding in range(count):
            out[finding] += weight * (belief[subset | 1 << finding] - belief[subset])


def sampled_shapley(beliefs: Floats, ranks: Floats) -> tuple[Floats, Floats]:
    """The mean step that each finding makes as they arrive in random orders, and its standard error.

    The second half of the orders reverses the first, which cancels much of the noise. So a pair is one sample.
    """
    steps = np.take_along_axis(np.diff(beliefs), ranks, axis=1)
    pairs = steps.reshape(2, -1, steps.shape[1]).mean(axis=0)
    return pairs.mean(axis=0), pairs.std(axis=0, ddof=1) / math.sqrt(len(pairs))
