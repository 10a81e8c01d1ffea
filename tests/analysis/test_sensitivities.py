import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pgmpy.factors.discrete import TabularCPD
from scipy.stats import beta

import bishop8 as b8

pytestmark = pytest.mark.kernels

ASIA = b8.example("asia")


def fever(structure, order):
    model = b8.FactorGraph()
    for name in "flu", "cold", "fever":
        model.add_variable(name, order)
    model.add_conditional("flu", [], {"yes": 0.1, "no": 0.9})
    model.add_conditional("cold", [], {"yes": 0.3, "no": 0.7})
    model.add_conditional("fever", ["flu", "cold"], structure)
    return model, {"fever": "yes"}


def belief(model, evidence):
    return b8.enumerate_joint(model, evidence)["flu"]["yes"]


@pytest.mark.parametrize("order", [("yes", "no"), ("no", "yes")])
@pytest.mark.parametrize("numbers", [(0.9, 0.5, 0.05), (0.9, 0.0, 0.0)])
def test_noisy_or_weights_against_finite_differences(order, numbers):
    def case(numbers):
        return fever(b8.NoisyOr(numbers[:2], numbers[2], "yes"), order)

    found, givens = b8.sensitivity(*case(numbers), "flu", "yes"), [{"flu": "yes"}, {"cold": "yes"}, {}]
    for given, step in zip(givens, 1e-8 * np.eye(3), strict=True):
        slope = (belief(*case(numbers + step)) - belief(*case(numbers))) / 1e-8
        assert found.derivative("fever", "yes", given) == pytest.approx(slope, rel=1e-5, abs=1e-7)
        assert found.curve("fever", "yes", given)(0.4) == pytest.approx(belief(*case(np.where(step, 0.4, numbers))))
    rows = found.to_frame().query("variable == 'fever'")
    assert sorted(zip(rows["value"], rows["kind"], rows["state"], strict=True)) == sorted(
        zip(numbers, ["weight", "weight", "leak"], ["yes"] * 3, strict=True)
    )
    with pytest.raises(b8.ModelError, match="that state is off"):
        found.derivative("fever", "yes", {"flu": "no"})
    with pytest.raises(b8.ModelError, match="give one of 'flu', 'cold'"):
        found.derivative("fever", "yes", {"flu": "yes", "cold": "yes"})


def test_noisy_max_weights_and_a_potts_factor():
    def case(weight=0.3, potential=2.0):
        model = b8.FactorGraph()
        model.add_conditional("a", [], [0.6, 0.4])
        model.add_conditional("b", [], [0.5, 0.3, 0.2])
        row = [(1 - weight) * 2 / 7, (1 - weight) * 5 / 7, weight]
        model.add_conditional(
            "c", ["a", "b"], b8.NoisyMax([[[1, 0, 0], [0.2, 0.4, 0.4]], [[1, 0, 0], [0.5, 0.5, 0], row]])
        )
        model.add_variable("d", 3)
        model.add_factor(["c", "d"], b8.Potts(np.log(potential)))
        return model, {"d": 2}

    found = b8.sensitivity(*case(), "a", 1)
    assert found.curve("c", 2, {"b": 2})(0.8) == pytest.approx(b8.enumerate_joint(*case(weight=0.8))["a"][1])
    assert found.curve("d", 1, {"c": 1})(7) == pytest.approx(b8.enumerate_joint(*case(potential=7))["a"][1])
    assert found.to_frame()["kind"].value_counts().to_dict() == {"weight": 15, "entry": 5, "leak": 3, "potential": 1}


def test_every_entry_of_a_pgmpy_network_against_finite_differences():
    evidence = {"xray": "yes", "dysp": "no"}
    found = b8.sensitivity(ASIA, evidence, "lung", "yes")
    frame = found.to_frame()
    assert len(frame) == 36
    for row in frame.itertuples():
        cpd = (model := ASIA.copy()).get_cpds(row.variable)
        place = tuple(cpd.state_names[parent].index(row.given[parent]) for parent in cpd.variables[1:])
        own, step = cpd.state_names[row.variable].index(row.state), 1e-8 if row.value < 0.5 else -1e-8
        assert cpd.values[own, *place] == row.value
        cpd.values[own, *place] += step
        cpd.values[1 - own, *place] -= step
        slope = (b8.enumerate_joint(model, evidence)["lung"]["yes"] - found.posterior) / step
        assert row.derivative == found.derivative(row.variable, row.state, row.given)
        assert row.derivative == pytest.approx(slope, rel=1e-4, abs=1e-6)


def test_entries_that_cannot_matter_are_exactly_zero():
    found = b8.sensitivity(ASIA, {"xray": "yes", "smoke": "yes", "asia": "yes"}, "lung", "yes")
    assert {swing.entry.variable for swing in found.strongest(99)} == {"lung", "tub", "xray"}
    assert found.stable_range("smoke", "yes") == found.stable_range("smoke", "no") == (0, 1)
    with pytest.raises(b8.ModelError, match="evidence is impossible"):
        found.curve("smoke", "yes")(0)
    with pytest.raises(b8.ModelError, match="from 0 to 1"):
        found.curve("smoke", "yes")(1.5)
    with pytest.raises(b8.ModelError, match="a state for each of 'either'"):
        found.derivative("xray", "yes")


def test_a_state_that_is_impossible_still_has_derivatives():
    found = b8.sensitivity(ASIA, {"either": "no"}, "lung", "yes")
    assert found.posterior == 0
    assert found.derivative("either", "no", {"lung": "yes", "tub": "no"}) == pytest.approx(0.055 / 0.945)


ROWS = pd.DataFrame({"a": list("xxxxxxxyyy"), "b": list("xxxxxyyxyy")})


def test_a_credible_interval_of_one_entry_is_its_beta_interval():
    fitted = b8.fit(nx.DiGraph([("a", "b")]), ROWS)
    interval = b8.sensitivity(fitted, {"a": "x"}, "b", "x").credible_interval(0.8, 2000, seed=0)
    assert_allclose(list(interval), beta.interval(0.8, *fitted.posterior.summary("b")["alpha"].iloc[:2]), atol=0.02)
    assert interval.exact
    assert "95% credible" in b8.report(fitted, {"b": "x"}, "a", seed=0).html


def test_a_credible_interval_by_bayes_theorem():
    fitted, rng = b8.fit(nx.DiGraph([("a", "b")]), ROWS), np.random.default_rng(1)
    alpha = np.concatenate([fitted.posterior.summary(name)["alpha"] for name in "ab"]).reshape(3, 2)
    a, given_x, given_y = rng.beta(*alpha.T, (100_000, 3)).T
    expected = np.quantile(a * given_x / (a * given_x + (1 - a) * given_y), [0.25, 0.75])
    assert_allclose(
        list(b8.sensitivity(fitted, {"b": "x"}, "a", "x").credible_interval(0.5, seed=0)), expected, atol=0.02
    )


def test_tied_tables_are_drawn_once():
    fitted = b8.fit(nx.empty_graph("ab", nx.DiGraph), ROWS, tied=[["a", "b"]])
    drawn = fitted.posterior.draw(np.random.default_rng(0))
    assert drawn.table(0).tolist() == drawn.table(1).tolist()


def test_an_interval_says_when_it_cannot_be_trusted():
    fitted = b8.fit(nx.DiGraph([("a", "b")]), ROWS.mask(np.eye(10, 2, dtype=bool)))
    assert "approximate" in str(b8.sensitivity(fitted, {}, "b").credible_interval(samples=10))
    fitted.add_cpds(TabularCPD("a", 2, [[0.5], [0.5]], state_names={"a": ["x", "y"]}))
    for model, target, message in (fitted, "b", "edited after fit"), (ASIA, "lung", "that fit returned"):
        with pytest.raises(b8.ModelError, match=message):
            b8.sensitivity(model, {}, target).credible_interval()
        assert "credible" not in b8.report(model, {}, target).html


def test_an_entry_near_one_keeps_its_digits():
    model = b8.FactorGraph()
    model.add_conditional("fault", [], [1 - 1e-9, 1e-9])
    model.add_conditional("alarm", ["fault"], b8.NoisyOr([0.9], 0.01))
    found = b8.sensitivity(model, {"alarm": 1}, "fault", 1)
    assert found.derivative("fault", 0) == pytest.approx(-0.901 * 0.01 / (0.01 + 0.891e-9) ** 2, rel=1e-12)
    assert "p(fault = 0) = 0.999999999:" in str(found)
    assert "weight(alarm = 1 | fault = 1) = 0.9:" in str(found)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1, 1e300])
def test_a_constant_factor_and_vast_potentials_raise_no_warning(scale):
    model = b8.FactorGraph()
    model.add_factor([], 5)
    model.add_factor("x", [3 * scale, scale])
    found = b8.sensitivity(model, {}, "x", 0).to_frame().sort_values("state")
    assert_allclose(found[["halved", "doubled"]], [[1.5 / 2.5, 6 / 7], [3 / 3.5, 3 / 5]])


@pytest.mark.parametrize("has_number", [False, True])
def test_every_analysis_takes_the_first_of_two_states_that_tie(has_number):
    rng = np.random.default_rng(0)
    for _ in range(20):
        model, chances = b8.FactorGraph(), rng.random(3)
        model.add_conditional("t", [], [0.5, 0.5])
        for name, one, other in zip("abc", chances, np.roll(chances, 1), strict=True):
            model.add_conditional(name, ["t"], [[one, 1 - one], [other, 1 - other]])
        if has_number:
            model.add_conditional("size", ["t"], b8.LinearGaussian([0, 1]))
        question = model, dict.fromkeys("abc", 0), "t"
        assert b8.sensitivity(*question).claim.state == b8.explain(*question).claim.state == 0
        assert b8.rank_tests(*question).attrs["claim"] == b8.rank_tests(*question, state=0).attrs["claim"]
