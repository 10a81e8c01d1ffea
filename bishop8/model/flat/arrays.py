"""The arrays of a flat model, without its names. Kernels take each group as one argument."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Flags, Floats, Integers
from ..families.forms import HOLDS_LOGARITHMS
from ..variables import starts_of

NO_CHILD = -1


class Shapes(NamedTuple):
    """Factor f is over `scope[scope_start[f]:scope_start[f + 1]]`. A conditional has a `child[f]`, on any axis."""

    cardinalities: Integers
    scope_start: Integers
    scope: Integers
    child: Integers


class Tables(NamedTuple):
    """Table t is `values[bounds[t]:bounds[t + 1]]`, read as `form[t]` says, with the last variable fastest.

    Factor f has the table `of_factor[f]`, so any factors may share one.
    """

    values: Floats
    bounds: Integers
    form: Integers
    of_factor: Integers

    def is_log(self) -> Flags:
        """Whether each of the values is a logarithm."""
        return HOLDS_LOGARITHMS[self.form].repeat(np.diff(self.bounds))

    def parameter_start(self) -> Integers:
        """Where each factor begins in an array with an entry for every parameter of every factor."""
        return starts_of((self.bounds[1:] - self.bounds[:-1])[self.of_factor])


class Potentials(NamedTuple):
    """The tables as plain numbers, with what an engine needs to keep them within the float range.

    Factor f equals its run of `values` times exp(log_scale[f]). Its positive entries lie in
    [2^low[f], 2^high[f]). A table of logarithms may span more than a float can; `low` and `high` then say so.
    """

    values: Floats
    table_start: Integers
    log_scale: Floats
    low: Integers
    high: Integers
    row_error: Floats  # for a conditional, the most by which a row misses 1; infinite for other factors
