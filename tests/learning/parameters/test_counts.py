"""The counts of a model's tables, beside a loop over the rows."""

import numpy as np
import pytest

import bishop8 as b8
from bishop8.learning.parameters.counts import table_counts
from bishop8.model.base import snapshot

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(("kind", "many"), [(np.int8, 127), (np.int32, 300)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_table_counts_the_rows_that_show_its_whole_scope(kind, many, is_weighted):
    rng, lengths, model = np.random.default_rng(0), [2, many, 3], b8.FactorGraph()
    for variable, length in enumerate(lengths):
        model.add_variable(variable, length)
    for scope in (scopes := [[1], [2, 0], [0, 1, 2]]):
        model.add_factor(scope, rng.random([lengths[variable] for variable in scope]))
    codes = np.array([rng.integers(-1, length, 2100) for length in lengths], kind)
    weights = rng.random(2100) if is_weighted else None
    expected = [np.zeros([lengths[variable] for variable in scope]) for scope in scopes]
    for row in range(2100):
        for scope, table in zip(scopes, expected, strict=True):
            if min(cell := tuple(codes[scope, row])) >= 0:
                table[cell] += weights[row] if is_weighted else 1
    assert table_counts(codes, weights, snapshot(model)) == pytest.approx(np.concatenate(expected, axis=None))
