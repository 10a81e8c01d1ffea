import numpy as np
import pytest

from bishop8.model.moments import Moments
from bishop8.sequences.pooling import factorise, members_of, pooled

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(("count", "height"), [(1, 0), (300, 0), (128, 1), (50, 7)])
def test_pooled_moments_are_those_of_all_the_rows(count, height):
    rng, columns = np.random.default_rng(count), np.array([4, 0, 2, 1])
    weights, groups = rng.random(count) * (np.arange(count) % 5 < 4), 2 * rng.integers(2, size=count)
    points, spreads = 1e6 + rng.normal(size=(count, 5)), rng.normal(size=(count, height, 5))
    points[:, 0], spreads[..., 0] = 0.1, 0
    found = pooled(Moments(weights, points, spreads), members_of(groups, 3), columns)
    assert found.count == pytest.approx(np.bincount(groups, weights, 3))
    assert not found.root[..., 1].any()  # a constant has no spread
    for group in np.unique(groups):
        rows, own, root = points[groups == group][:, columns], weights[groups == group], found.root[group]
        within = spreads[groups == group][..., columns].reshape(-1, 4)
        assert found.mean[group] == pytest.approx(np.average(rows, 0, own), rel=1e-13)
        scatter = own.sum() * np.cov(rows.T, aweights=own, ddof=0) + within.T @ within
        assert root.T @ root == pytest.approx(scatter, abs=1e-7)


def test_a_small_spread_beside_a_large_one_keeps_its_digits():
    large, small = np.tile([1.0, 1, -1, -1], 100), np.tile([1e-9, -1e-9], 200)
    parts = Moments(np.ones(400), np.column_stack([large, large + small]), np.zeros(0))
    assert pooled(parts, members_of(np.zeros(400, int), 1), np.arange(2)).root[0].diagonal() == pytest.approx(
        [20, 2e-8], rel=1e-5
    )


@pytest.mark.parametrize("rank", [0, 1, 3, 5])
def test_a_scatter_of_any_rank_and_units_is_factorised_and_whitened(rank):
    rows = np.random.default_rng(rank).normal(size=(rank, 5)) * [1e-8, 1, 1e8, 3, 1]
    (root, white), scatter = np.zeros((2, 1, 5, 5)), rows.T @ rows
    factorise(scatter[None].copy(), 1e-13, root, white, np.empty((6, 5)))
    np.testing.assert_allclose(root[0].T @ root[0], scatter, rtol=1e-9)
    np.testing.assert_allclose(white[0] @ scatter @ white[0].T, np.diag(np.arange(5) < rank), atol=1e-9)
