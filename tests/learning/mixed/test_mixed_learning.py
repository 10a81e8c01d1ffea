"""Networks whose measurements stay numbers, against the distributions that made their tables, and integration."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import bishop8 as b8
from bishop8.learning.columns.data import Rows
from bishop8.learning.mixed.regressions import Layout, Numbers, Part, Posterior
from bishop8.model.scales import Scale


def shop(count, seed=0):
    """Income is skewed, spending is heaped at zero, and comfort bends with heat."""
    rng = np.random.default_rng(seed)
    is_town, heat = rng.random(count) < 0.4, rng.uniform(-2, 2, count)
    log_income = 3 + 0.5 * is_town + 0.6 * rng.standard_normal(count)
    spent = np.exp(log_income - 1 + 0.3 * rng.standard_normal(count)) * (rng.random(count) < 0.4 + 0.4 * is_town)
    return pd.DataFrame({
        "place": np.where(is_town, "town", "farm"), "income": np.exp(log_income), "spent": spent.round(2), "heat": heat,
        "comfort": 5 - heat**2 + 0.2 * rng.standard_normal(count), "visits": rng.poisson(6, count),
        "member": rng.random(count) < 0.5,
    })  # fmt: skip


@pytest.fixture(scope="module")
def network():
    return b8.learn(shop(2000), bins=False)


def test_the_moments_of_a_scale_are_those_of_its_values():
    scale = Scale(np.array([1.0, 2, 5, 20]), np.array([-1.0, 0, 0.5, 2]), low=0.0, high=12.0)
    means, deviations = np.array([0.3, -3, 1, 0.2]), np.array([1, 2, 0.01, 0])
    values = scale.value(means + deviations * stats.norm.ppf((np.arange(200_000)[:, None] + 0.5) / 200_000))
    np.testing.assert_allclose(scale.moments(means, deviations), [values.mean(0), values.var(0)], rtol=1e-4, atol=1e-12)


@pytest.mark.kernels
@pytest.mark.parametrize("mean", [-12.3, -8.01, -2.7, 0.0, 0.49, 3.0])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_moments_of_a_scale_keep_their_digits_far_beyond_a_bound(mean, sign):
    """For max(x, 0) with a Gaussian x, and its mirror image, by quadrature."""
    scale = Scale(np.array([-1.0, 1]), np.array([-1.0, 1]), *[0.0, None][::sign])
    once, twice = (
        integrate.quad(lambda x, n=n: x**n * stats.norm.pdf(x, mean), 0, 20, epsabs=0, epsrel=1e-12)[0] for n in (1, 2)
    )
    found = scale.moments(np.array([sign * mean]), np.ones(1))
    np.testing.assert_allclose(np.ravel(found), [sign * once, twice - once**2], rtol=1e-8)


@pytest.mark.kernels
def test_the_e_step_is_that_of_a_mixture_of_joint_gaussians():
    rng, layout = np.random.default_rng(0), Layout([], np.triu(np.ones((3, 3), bool), 1), {}, np.zeros(3))
    residuals = np.concatenate([rng.normal(size=(2, 1, 3)), np.triu(rng.normal(size=(2, 3, 3)), 1) + np.eye(3)], axis=1)
    numbers, row = (
        Numbers(np.array([0.3, 0.7]), [], residuals, rng.uniform(1, 2, (2, 3))),
        np.array([np.nan, 0.7, np.nan]),
    )
    found = Posterior(numbers, Part(layout, Rows(np.zeros((0, 1), int), np.ones(1), row[:, None])))
    mixing = np.linalg.inv(residuals[:, 1:]).mT
    means, covariances = (
        -(mixing @ residuals[:, 0, :, None])[..., 0],
        mixing * numbers.deviations[:, None] ** 2 @ mixing.mT,
    )
    joint = numbers.shares * stats.norm.pdf(0.7, means[:, 1], covariances[:, 1, 1] ** 0.5)
    assert found.log_z[0] == pytest.approx(np.log(joint.sum()))
    for share, mean, own, products in zip(
        joint / joint.sum(), means, covariances, found.sums().products[0], strict=True
    ):
        centre, left = mean + own[1] / own[1, 1] * (0.7 - mean[1]), own - np.outer(own[1], own[1]) / own[1, 1]
        np.testing.assert_allclose(products[1:, 1:], share * (left + np.outer(centre, centre)))


def test_skew_bends_and_heaps_are_learnt(network):
    town = b8.infer(network, {"place": "town"})
    truth = stats.lognorm(0.6, scale=np.exp(3.5))
    np.testing.assert_allclose(town["income"].ppf([0.05, 0.5, 0.95]), truth.ppf([0.05, 0.5, 0.95]), rtol=0.1)
    assert town["spent"].cdf(0) == pytest.approx(0.2, abs=0.04)
    assert town["spent"].cdf(-1e-9) == town["spent"].ppf(0.1) == 0
    for heat in (-1.5, 0, 1.5):
        assert b8.infer(network, {"heat": heat}).mean("comfort") == pytest.approx(5 - heat**2, abs=0.2)
    assert "a heap at 0" in network.summary.to_frame()["detail"]["spent"]
    assert "logarithm" in network.summary.to_frame()["detail"]["income"]


def test_every_route_gives_the_same_density_in_own_units(network):
    given = {"place": "farm", "spent": 9.5}
    found, grid = b8.infer(network, given), np.linspace(0.01, 300, 60_001)
    income, plan = found["income"], b8.prepare(network, targets="income")
    assert np.trapezoid(income.pdf(grid), grid) == pytest.approx(1, abs=1e-3)
    assert np.trapezoid(grid * income.pdf(grid), grid) == pytest.approx(income.mean(), rel=1e-3)
    both = b8.infer(network, given | {"income": 30})
    assert both.log_z - found.log_z == pytest.approx(income.logpdf(30))
    assert both["income"].mean() == 30
    row = pd.DataFrame([given | {"income": 30.0}])
    assert plan.log_likelihood(row)[0] == pytest.approx(both.log_z)
    assert plan.log_likelihood(row, by_cell=True)["income"][0] == pytest.approx(income.logpdf(30))
    assert plan.predict(row)["income"][0] == pytest.approx(income.mean())
    assert plan.predict(row, keep_observed=True)["income"][0] == 30
    np.testing.assert_allclose(plan.predict_quantiles(row, [0.1, 0.9]).iloc[0], income.ppf([0.1, 0.9]))
    assert b8.sample(network, 4000, given, seed=0)["income"].mean() == pytest.approx(income.mean(), rel=0.03)
    assert b8.approximate(network, given, "income")["income"].mean() == pytest.approx(income.mean())
    why = b8.explain(network, given, "income")
    assert (why.prior, why.posterior) == pytest.approx((b8.infer(network).mean("income"), income.mean()))
    assert pickle.loads(pickle.dumps(found))["income"].std() == income.std()


def test_tests_are_ranked_in_own_units(tmp_path):
    network = b8.learn(shop(300)[["place", "income", "spent"]].query("spent > 0"), bins=False)
    ranked, ends = b8.rank_tests(network, {}, "income"), b8.infer(network)["spent"].ppf([0.025, 0.975])
    for name, findings in (("place", ["farm", "town"]), ("spent", ends)):
        means = [b8.infer(network, {name: each}).mean("income") for each in findings]
        np.testing.assert_allclose(ranked.loc[name, ["low", "high"]].astype(float), means, rtol=1e-6)
    b8.report(network, {"spent": 12.5}, "income").save(tmp_path / "report.html")
    assert "12.5" in (tmp_path / "report.html").read_text("utf-8")


def test_a_heap_has_a_probability_and_no_density(network):
    chance = b8.infer(network, targets=["spent is 0"])["spent is 0"][True]
    assert b8.infer(network, {"spent": 0}).log_z == pytest.approx(np.log(chance))
    assert b8.prepare(network).log_likelihood(pd.DataFrame({"spent": [0]}))[0] == pytest.approx(np.log(chance))


def test_samples_are_like_the_table(network):
    table, rows = shop(2000), b8.sample(network, 2000, seed=1)
    pd.testing.assert_series_equal(rows.dtypes, table.dtypes)
    assert rows["spent"].equals(rows["spent"].round(2))
    assert rows[["income", "spent", "visits"]].min().min() == 0
    for name in ("income", "spent", "heat", "comfort", "visits"):
        assert stats.ks_2samp(rows[name], table[name]).statistic < 0.06


def test_an_odd_cell_is_found(network):
    rows = shop(300, seed=1)
    rows.loc[7, ["heat", "comfort"]] = 0.0, 2.0  # each is usual by itself
    rows.loc[9, "visits"] = 70
    plan = b8.prepare(network)
    assert set(plan.log_likelihood(rows).nsmallest(2).index) == {7, 9}
    cells = plan.log_likelihood(rows, by_cell=True)
    assert (cells - cells.median()).idxmin(axis=1)[9] == "visits"


@pytest.mark.parametrize("verb", [
    lambda network: b8.fit(network, shop(50)),
    lambda network: b8.most_probable(network),
    lambda network: b8.approximate(network, {"income": pd.Interval(30, 40)}),
    lambda network: network.copy().add_formula("rich", "income > 50"),
    lambda network: b8.infer(network).joint(["income", "heat"]),
    lambda network: b8.write(network, "model.net"),
    lambda network: b8.write(network, "model.xdsl"),
    lambda network: network.copy().add_conditional("tax", ["income"], b8.LinearGaussian(0, {"income": 0.2})),
])  # fmt: skip
def test_what_cannot_honour_a_scale_refuses_it(network, verb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(b8.Bishop8Error, match="scales"):
        verb(network)


@pytest.fixture(scope="module")
def small():
    return b8.learn(shop(500)[["place", "income", "spent"]], bins=False)


@pytest.mark.parametrize("evidence", [{}, {"spent": 0}, {"spent": 12.34}, {"income": 31.4, "place": "town"}])
def test_intervals_are_in_the_columns_own_units_and_any_format_holds_them(small, evidence, tmp_path):
    b8.write(b8.discretise(small, evidence), tmp_path / "model.bif")
    found, exact = b8.infer(b8.read(tmp_path / "model.bif"), evidence), b8.infer(small, evidence)
    for name in ("income", "spent"):
        assert found.mean(name) == pytest.approx(exact.mean(name), rel=0.01)
    assert found["place"]["town"] == pytest.approx(exact["place"]["town"], abs=0.002)
    assert found["spent"]["[0, 0]"] == pytest.approx(exact["spent is 0"][True], abs=0.002)


def test_an_interval_is_a_finding_once_the_numbers_are_cut(small):
    evidence, rows = {"income": pd.Interval(20.123456, 40)}, b8.sample(small, 100_000, seed=0)
    expected = rows["spent"][rows["income"].between(20.123456, 40)].mean()
    assert b8.infer(b8.discretise(small, evidence), evidence).mean("spent") == pytest.approx(expected, rel=0.03)
    said = re.match(r"The mean of spent is ([\d.]+)\.", text := str(b8.explain(small, evidence, "spent")))
    assert float(said[1]) == pytest.approx(expected, rel=0.03)
    assert "income in (20.123456, 40]" in text


def test_weights_count_as_rows_and_order_does_not_matter():
    table, counts = shop(150), np.random.default_rng(0).integers(0, 4, 150)
    repeated = table.loc[table.index.repeat(counts)].sample(frac=1, random_state=0)
    found = [b8.learn(table, weights=counts, bins=False), b8.learn(repeated, bins=False)]
    first, second = (b8.prepare(each).log_likelihood(table) for each in found)
    np.testing.assert_allclose(first, second)


def test_gaps_that_depend_on_other_cells_leave_no_bias():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(1500)
    y = x + 0.5 * rng.standard_normal(1500)
    table = pd.DataFrame({"x": x, "y": y, "sign": np.where(x + rng.standard_normal(1500) > 0, "up", "down")})
    table.loc[(x > 0) & (rng.random(1500) < 0.7), ["y", "sign"]] = None
    found = b8.infer(b8.learn(table, bins=False))
    assert table["y"].mean() < -0.3
    assert (found.mean("y"), found["sign"]["up"]) == pytest.approx((y.mean(), 0.5), abs=0.06)


def test_constraints_hold():
    given = {"required": [("visits", "heat")], "forbidden": [("place", "income")], "max_parents": 1}
    parents = b8.learn(shop(400), bins=False, **given).flat().parents_by_name()
    assert "visits" in parents["heat"]
    assert "place" not in parents["income"]
    assert all(len(set(own) - {"cluster", f"{name} is 0"}) <= 1 for name, own in parents.items())
    with pytest.raises(b8.ModelError, match="cannot be the parent of a state"):
        b8.learn(shop(50), bins=False, required=[("heat", "place")])
    with pytest.raises(b8.ModelError, match="exact"):
        b8.learn(shop(50), bins=False, exact=True)


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e12, 0), (1, -1e9)])
def test_units_do_not_matter(unit, origin):
    table = shop(300)[["heat", "comfort"]]
    moved = b8.learn(table.assign(comfort=table["comfort"] * unit + origin, twin=table["heat"]), "comfort", bins=False)
    assert (b8.infer(moved, {"heat": 1}).mean("comfort") - origin) / unit == pytest.approx(4, abs=0.3)


def test_the_command(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop(200).to_csv("shop.csv", index=False)
    learnt = command("learn", "shop.csv", "--no-bins", "-o", "shop.b8")
    assert "Parents" in learnt.stdout
    assert "causes. Wrote shop.b8." in learnt.stderr
    mean = b8.infer(b8.read("shop.b8"), {"spent": 12})["income"]
    assert mean.written(mean.mean())[:4] in command("query", "shop.b8", "-e", "spent=12", "-t", "income").stdout
    assert ".b8" in command("learn", "shop.csv", "--no-bins", "-o", "shop.net").stderr


@pytest.mark.parametrize(("dose", "pain"), [(0, 5), (20, 0)])
def test_an_intervention_on_a_heaped_number_acts_through_its_heap(dose, pain):
    rng = np.random.default_rng(0)
    doses = rng.lognormal(3, 0.5, 300) * (rng.random(300) < 0.5)
    table = pd.DataFrame({"dose": doses, "pain": 5 * (doses == 0) + 2 * rng.standard_normal(300)})
    after = b8.infer(b8.learn(table, bins=False), do={"dose": dose})
    assert after["dose is 0"].idxmax() == (dose == 0)
    assert after["pain"].mean() == pytest.approx(pain, abs=0.5)


def test_a_number_that_overflows_is_refused_and_not_predicted_from(network):
    rows, plan = shop(2).assign(income=[20, 1e200]), b8.prepare(network, targets="place")
    with pytest.raises(b8.EvidenceError, match=r"'income' holds 1e\+200"):
        plan.predict(rows)
    assert plan.log_likelihood(rows).iloc[1] == -np.inf


@pytest.mark.parametrize("verb", [
    lambda network, given: b8.infer(network, given),
    lambda network, given: b8.infer(network, do=given),
    lambda network, given: b8.sample(network, 2, given),
])  # fmt: skip
def test_a_finding_that_overflows_is_quoted_as_given(verb):
    with pytest.raises(b8.EvidenceError, match=r"'income' is 1e\+308,"):
        verb(b8.learn(shop(60)[["income"]], bins=False), {"income": 1e308})


def test_an_intervention_is_refused_where_clusters_hold_part_of_the_effect(network):
    for model in network, network.copy():
        with pytest.raises(b8.ModelError, match="hidden 'cluster'"):
            b8.infer(model, do={"heat": 1})
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=400)
    table = pd.DataFrame({"cluster": groups, "y": 5 * groups + rng.standard_normal(400)})
    assert b8.infer(b8.learn(table, bins=False), do={"cluster": 1}).mean("y") == pytest.approx(5, abs=0.2)


def test_the_way_that_the_refusal_names_gives_the_effect():
    rng = np.random.default_rng(0)
    side, dose = rng.integers(2, size=1000), rng.standard_normal(1000) ** 2
    table = pd.DataFrame({"side": side == 1, "dose": dose, "gain": 2 * dose + 3 * side + rng.standard_normal(1000)})
    with pytest.raises(b8.ModelError, match="FactorGraph, with a LinearGaussian"):
        b8.prepare(b8.learn(table, bins=False)).infer(do={"dose": 1})
    own = b8.FactorGraph()
    own.add_conditional("side", [], {False: 0.5, True: 0.5})
    own.add_conditional("dose", [], b8.LinearGaussian())
    own.add_conditional("gain", ["side", "dose"], b8.LinearGaussian(weights={"dose": 0}))
    assert b8.infer(b8.fit(own, table), do={"dose": 2}).mean("gain") == pytest.approx(5.5, abs=0.2)


def test_a_long_table_of_counts_keeps_all_its_evidence():
    table = pd.DataFrame({"side": ["left"] * 5 + ["right"] * 5, "stars": [1, 2, 3, 4, 5] * 2})
    counts = 1000 * np.array([10, 20, 40, 20, 10, 8, 18, 40, 22, 12])
    network = b8.learn(table, "stars", counts, bins=False)
    left, right = (b8.infer(network, {"side": side}).mean("stars") for side in ("left", "right"))
    assert right - left == pytest.approx(0.12, abs=0.02)
