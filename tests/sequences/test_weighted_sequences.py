"""A weight on a sequence equals repeating it."""

import numpy as np
import pandas as pd
import pytest

import bishop8 as b8


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"who": np.repeat(list("abc"), 12), "x": rng.choice(["u", "v"], 36), "y": rng.normal(size=36)})


@pytest.mark.filterwarnings("ignore:EM has not converged")
def test_weights_equal_repeated_sequences(table):
    start = b8.Temporal.hmm(table, 2, by="who", restarts=0, max_iterations=2)
    repeated = pd.concat([table[:24], table[:12].assign(who="again")])
    weighted = table.assign(_weight=np.repeat([2, 1, 0], 12))
    expected, found = (start.fit(rows, "who", max_iterations=4).log_likelihoods for rows in (repeated, weighted))
    assert len(found) == 4
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("odd", [0, 2])
def test_a_sequence_has_one_weight(table, odd):
    with pytest.raises(b8.EvidenceError, match="same weight"):
        b8.Temporal.hmm(table, 2, by="who", weights=[odd] + [1] * 35)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("kind", ["hmm", "kalman"])
def test_the_scale_of_the_weights_does_not_move_the_fit(kind, scale):
    rng = np.random.default_rng(0)
    levels = rng.normal(0, 2, 30).repeat(6)
    rows = pd.DataFrame({"who": np.repeat(list("abc"), 60), "y": levels + rng.normal(size=180)})
    weights = np.repeat([1.0, 2, 3], 60)
    if kind == "hmm":
        start = b8.Temporal.hmm(rows, 2, by="who", restarts=0, max_iterations=2, tolerance=0)
        plain, scaled = (start.fit(rows, "who", weights=weights * each, pseudo_count=0) for each in (1, scale))
    else:
        plain, scaled = (b8.Temporal.kalman(rows, 1, by="who", weights=weights * each) for each in (1, scale))
    assert scaled.log_likelihoods[-1] / scale == pytest.approx(plain.log_likelihoods[-1], abs=1e-4)


@pytest.mark.parametrize("scale", [1e-14, 1e14])
def test_the_scale_of_the_weights_does_not_choose_the_terms_of_the_state(scale):
    rng = np.random.default_rng(0)
    for offset in (0, 0, 0, 1e13):  # beside the last, a state in the readings' terms would be rounded away
        rows = pd.DataFrame({"y": offset + rng.normal(size=100).cumsum() + rng.normal(size=100)})
        plain, scaled = (b8.Temporal.kalman(rows, 1, weights=np.full(100, each)) for each in (1, scale))
        np.testing.assert_allclose(scaled.smooth(rows), plain.smooth(rows), atol=0.01)
