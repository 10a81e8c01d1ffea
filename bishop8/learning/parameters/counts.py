"""Counting the rows in each entry of every table of a model at once."""

from typing import Annotated

import numpy as np
from numpy import uint64 as unsigned

from ...model.families.forms import IS_FOLD, POTTS
from ...model.flat.arrays import Shapes
from ...model.flat.model import FlatModel
from ...runtime.arrays import Array, Flags, Floats, Int32s2D, Integers
from ...runtime.compiling.decorators import kernel

_ROWS_AT_ONCE = 2048  # so that their keys stay in the nearest cache
_UNWEIGHTED = np.zeros(0)


@kernel
def _count(
    codes: Annotated[Integers, Array(np.int8, 2)] | Int32s2D, weights: Floats, shapes: Shapes, forms: Integers,
    is_fold: Flags, starts: Integers, keys: Integers, counts: Floats,
) -> None:  # fmt: skip
    for factor in range(len(forms)):
        if is_fold[forms[factor]]:
            continue
        scope, own = shapes.scope[shapes.scope_start[factor] : shapes.scope_start[factor + 1]], counts[starts[factor] :]
        for first in range(0, codes.shape[1], len(keys)):
            rows = unsigned(min(len(keys), codes.shape[1] - first))
            for row in range(rows):
                keys[row] = 0
            for variable in scope:
                states, length = codes[variable, first:], shapes.cardinalities[variable]
                for row in range(rows):  # a gap leaves the key at -1
                    keys[row] = (keys[row] * length + states[row]) | (keys[row] | states[row]) >> 63
            if forms[factor] == POTTS:
                for row in range(rows):
                    is_unlike = codes[scope[0], first:][row] != codes[scope[1], first:][row]
                    keys[row] = -1 if keys[row] < 0 else int(is_unlike)
            shares = weights[first:]
            for row in range(rows):
                if keys[row] >= 0:
                    own[unsigned(keys[row])] += shares[row] if len(weights) else 1.0


def table_counts(codes: Integers, weights: Floats | None, model: FlatModel) -> Floats:
    """Laid out as the model's values. A factor counts the rows in which its variables are all seen, and a fold none.

    `codes` has a row for each of the model's variables.
    """
    counts, keys = np.zeros(len(model.values)), np.empty(_ROWS_AT_ONCE, np.int64)
    codes = np.ascontiguousarray(codes, None if codes.dtype == np.int8 else np.int32)
    weights = _UNWEIGHTED if weights is None else np.ascontiguousarray(weights, np.float64)
    _count(codes, weights, model.shapes, model.form, IS_FOLD, model.table_start, keys, counts)
    return counts
