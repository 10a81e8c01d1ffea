import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

import bishop8 as b8


def houses(count, seed=0):
    """The price is lognormal, with a deviation of 0.2 about `typical`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({
        "area": np.exp(4 + 0.4 * rng.standard_normal(count)), "view": rng.choice(["sea", "road", "park"], count),
        "garage": rng.random(count) < 0.5, "age": rng.integers(0, 80, count),
    })  # fmt: skip
    typical = table["area"] * np.exp(0.5 * (table["view"] == "sea") + 0.2 * table["garage"] - 0.005 * table["age"])
    return table, (typical * np.exp(0.2 * rng.standard_normal(count))).rename("price"), typical


@pytest.mark.lowest
@pytest.mark.parametrize("kind", ["Regressor", "Imputer"])
def test_scikit_learns_own_checks(kind):
    assert len(check_estimator(getattr(b8, kind)(), on_skip=None)) > 40


def test_means_deviations_and_quantiles_are_near_the_truth():
    model, (table, _, typical) = b8.Regressor().fit(*houses(1500)[:2]), houses(200, 1)
    means, deviations = model.predict(table, return_std=True)
    truths = [np.exp(0.02), np.exp(0.02) * np.expm1(0.04) ** 0.5, *np.exp(0.2 * np.array([-1.645, 1.645]))]
    for found, truth in zip([means, deviations, *model.predict_quantiles(table, [0.05, 0.95]).T], truths, strict=True):
        assert np.median(np.abs(found / typical / truth - 1)) < 0.06


def test_no_dummy_column_is_lost_however_many_there_are():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (600, 25))
    y = X.sum(axis=1) + 0.3 * rng.standard_normal(600)
    assert b8.Regressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.97


def test_a_new_category_is_summed_out_and_a_bad_cell_refused():
    table, prices, _ = houses(200)
    model, row = b8.Regressor().fit(table, prices), table[:1]
    expected = b8.infer(model.network_, row.drop(columns="view").iloc[0].to_dict()).mean("price")
    assert model.predict(row.assign(view="mountain"))[0] == pytest.approx(expected)
    with pytest.raises(b8.EvidenceError, match="95 m2"):
        model.predict(row.assign(area="95 m2"))
    with pytest.raises(b8.EvidenceError, match="needs a value"):
        model.fit(table, prices.mask(prices > 100))


def test_the_imputer_keeps_types_and_observed_cells():
    table, prices, _ = houses(300)
    table = table.assign(price=prices.astype("float32"), name=[f"house {at}" for at in range(300)])
    table = table.assign(kind=table["view"].astype("category"), wait=pd.to_timedelta(table["age"], unit="D"))
    table = table.astype({"age": "Int64", "garage": "boolean"}).set_axis([7] * 300)
    gappy = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    model, before = b8.Imputer().fit(gappy), gappy.copy()
    for filled in (model.transform(gappy), *model.draw(gappy, 1, seed=0)):
        pd.testing.assert_frame_equal(filled.mask(gappy.isna()), before)
        assert filled.columns[filled.isna().any()].tolist() == ["name"]
        assert np.mean(filled["kind"].to_numpy() == table["kind"].to_numpy()) > 0.97
    pd.testing.assert_frame_equal(gappy, before)


def test_draws_keep_the_link_between_two_gaps_of_a_row():
    rng = np.random.default_rng(0)
    whole = rng.multivariate_normal([0, 0, 0], [[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]], 1000)
    gappy = whole * [np.nan, np.nan, 1]
    first, second = b8.Imputer().fit(whole).draw(gappy, 2, seed=0)
    np.testing.assert_allclose(np.cov(first.T), np.cov(whole.T), atol=0.15)
    assert abs(np.corrcoef(first[:, 0], second[:, 0])[0, 1]) < 0.1


def test_a_table_of_categories_alone_is_filled():
    table = pd.DataFrame({"a": ["x", "y"] * 20, "b": ["u", "v"] * 19 + [None, "NA"]})
    assert b8.Imputer().fit_transform(table)["b"].tolist() == ["u", "v"] * 20


def test_the_classifier_takes_numbers_where_they_predict_better():
    rng = np.random.default_rng(0)
    X = rng.multivariate_normal([0, 0], [[1, 0.99], [0.99, 1]], 600)
    y = X[:, 0] > X[:, 1]
    model = b8.Classifier().fit(X[:400], y[:400])
    assert model.structure_ == "numbers"
    assert (
        model.score(X[400:], y[400:]) > 0.95 > 0.8 > b8.Classifier("tree").fit(X[:400], y[:400]).score(X[400:], y[400:])
    )


@pytest.mark.parametrize(("count", "skew"), [(25, 0), (300, 2.5)])
def test_intervals_allow_for_few_rows_and_for_skewed_weights(count, skew):
    rng, covered = np.random.default_rng(0), []
    for _ in range(20):
        X = rng.standard_normal((count + 200, 6))
        y = X.sum(axis=1) + rng.standard_normal(len(X))
        model = b8.Regressor().fit(X[:count], y[:count], rng.lognormal(0, skew, count))
        low, high = model.predict_quantiles(X[count:], [0.05, 0.95]).T
        covered.append((low < y[count:]) & (y[count:] < high))
    assert 0.82 < np.mean(covered) < 0.97


def test_a_far_cell_of_a_skewed_column_does_not_carry_off_the_prediction():
    rng = np.random.default_rng(0)
    mass = rng.lognormal(0, 2, (60, 1))
    model = b8.Regressor().fit(mass, np.log(mass[:, 0]) + 0.5 * rng.standard_normal(60))
    assert model.predict([[30 * mass.max()]])[0] == pytest.approx(np.log(30 * mass.max()), rel=0.2)


@pytest.mark.parametrize(
    "y", [pd.date_range("2020", periods=9), pd.date_range("2020", periods=9, tz="UTC"), pd.to_timedelta(range(9), "D")]
)
def test_times_are_not_taken_for_a_target(y):
    with pytest.raises(b8.EvidenceError, match="dates or durations"):
        b8.Regressor().fit(houses(9)[0], pd.Series(y))


def test_tuning_beats_the_joint_fit_and_leaves_a_network_that_sums_out_gaps():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    model, joint = b8.Classifier(bins=False).fit(X[::2], y[::2]), b8.learn(X.join(y)[::2], "target", bins=False)
    plan, new = b8.prepare(joint, targets="target"), X[1::2]
    for rows in new, new.mask(np.random.default_rng(0).random(new.shape) < 0.3):
        assert log_loss(y[1::2], model.predict_proba(rows)) < log_loss(y[1::2], plan.predict_proba(rows))


def test_a_filled_table_keeps_its_class_notes_and_sparse_columns_and_shares_nothing():
    class Sheet(pd.DataFrame):
        @property
        def _constructor(self):
            return Sheet

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 3)).cumsum(axis=1), columns=list("abc"))
    table.loc[::5, "b"] = np.nan
    expected, given = b8.Imputer().fit_transform(table), Sheet(table.astype({"b": "Sparse[float]"}))
    given.attrs["source"] = "survey"
    filled = b8.Imputer().fit_transform(given)
    assert (type(filled), filled.attrs, filled.dtypes.tolist()) == (Sheet, given.attrs, given.dtypes.tolist())
    np.testing.assert_allclose(filled.to_numpy(float), expected)
    assert not np.shares_memory(expected["a"].to_numpy(), table["a"].to_numpy())


def test_a_regressor_without_columns_predicts_the_mean():
    y, nothing = np.random.default_rng(0).normal(5, 1, 50), pd.DataFrame(index=range(50))
    np.testing.assert_allclose(b8.Regressor().fit(nothing, y).predict(nothing), y.mean())


def test_an_empty_column_of_arrows_null_type_is_filled():
    table = pd.DataFrame({"size": np.linspace(0, 9, 40), "kind": ["a"] * 25 + ["b"] * 15})
    imputer = b8.Imputer().fit(table)
    for name in table:
        empty = table.assign(**{name: pd.array([None] * 40, "null[pyarrow]")})
        assert imputer.transform(empty)[name].tolist() == imputer.transform(table.assign(**{name: None}))[name].tolist()
