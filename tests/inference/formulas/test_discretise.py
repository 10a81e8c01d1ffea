"""`discretise`, and the functions and commands that use it by themselves."""

import json

import numpy as np
import pandas as pd
import pytest
from formula_models import graph, quad
from scipy import stats
from typer.testing import CliRunner

import bishop8 as b8
from bishop8.cli.main import application

pytestmark = pytest.mark.kernels


def pipe(model=None):
    model = model or b8.FactorGraph()
    model.add_conditional("storm", [], {"yes": 0.05, "no": 0.95})
    model.add_formula("load", "Lognormal(log(6) if storm == 'yes' else log(4), 0.25)")
    model.add_formula("strength", "Normal(12, 1.2)")
    model.add_formula("burst", "load > strength")
    model.add_formula("cost", "Gamma(4, 250) + 10 * load if burst else 0")
    return model


def bursts(median):
    return quad(lambda x: stats.norm.pdf(x, 12, 1.2) * stats.lognorm.sf(x, 0.25, scale=median), 1, 22)


STORM, CALM = bursts(6), bursts(4)
PRIOR = 0.05 * STORM + 0.95 * CALM


@pytest.mark.parametrize("suffix", ["b8", "bif", "xdsl"])
def test_the_network_is_ordinary(suffix, tmp_path):
    network = b8.discretise(graph(life="Weibull(2, 1000)", late="max(life - 500, 0)", early="life < 100"))
    b8.write(network, path := tmp_path / f"life.{suffix}")
    found = b8.infer(b8.read(path, pgmpy=False))
    assert found["early"].iloc[1] == pytest.approx(1 - np.exp(-0.01))
    assert found["late"]["[0, 0]"] == pytest.approx(1 - np.exp(-0.25))
    assert found.mean("life") == pytest.approx(500 * np.pi**0.5, rel=1e-3)


@pytest.mark.parametrize("evidence", [{"load": 9.5}, {"load": pd.Interval(8, np.inf)}, {"cost": 0}, {"storm": "no"}])
def test_the_same_evidence_gives_the_same_answer(evidence):
    network, expected = b8.discretise(pipe(), evidence), b8.approximate(pipe(), evidence)
    found = b8.infer(network, evidence)
    assert found["burst"][True] == pytest.approx(expected["burst"][True], rel=0.02, abs=1e-15)
    assert found.mean("cost") == pytest.approx(expected.mean("cost"), rel=0.02)
    assert {factor.scope[-1]: set(factor.scope[:-1]) for factor in network.factors}["burst"] == {"load", "strength"}


def test_explain_sensitivity_and_report_say_that_they_are_approximate():
    why = b8.explain(pipe(), {"storm": "yes", "strength": pd.Interval(0, np.inf)}, "burst", True)
    assert (why.prior, why.posterior) == pytest.approx((PRIOR, STORM), rel=0.02)
    assert not why.exact
    assert "strength in (0, inf)" in repr(why)
    assert "approximate" in repr(why)
    assert b8.explain(pipe(), {"storm": "yes"}, "load").posterior == pytest.approx(6 * np.exp(0.25**2 / 2), rel=0.01)
    found = b8.sensitivity(pipe(), None, "burst", True)
    assert found.derivative("storm", "yes") == pytest.approx(STORM - CALM, rel=0.02)
    assert set(found.to_frame()["variable"]) == {"storm"}
    assert "approximate" in repr(found)
    assert set(b8.rank_tests(pipe(), {"storm": "yes"}, "burst").index) == {"load", "strength", "cost"}
    page = b8.report(pipe(), {"load": 9.5}, "burst", True).html
    assert "load &gt; strength" in page
    assert "approximate" in page


def test_decide():
    network = b8.DecisionNetwork()
    network.add_decision("wall", ["thin", "thick"])
    network.add_formula("burst", "Lognormal(log(6), 0.25) > Normal(12 if wall == 'thin' else 30, 1.2)")
    network.add_utility("damage", ["burst"], [0, -1000])
    network.add_utility("price", ["wall"], [0, -10])
    best = b8.decide(network)
    assert best.expected_utility == pytest.approx(-1000 * STORM, rel=0.01)
    assert not best.exact
    assert "approximate" in repr(best)


def dyke():
    network = b8.DecisionNetwork()
    network.add_formula("flood", "Lognormal(0, 0.5)")
    network.add_decision("height", [1, 2, 3])
    network.add_formula("damage", "1000 * max(flood - height, 0)")
    network.add_utility("loss", "damage", -1)
    network.add_utility("price", "height", [-20, -40, -80])
    return network


def test_a_utility_that_is_a_number(tmp_path):
    flood = stats.lognorm(0.5)
    losses = [1000 * flood.expect(lambda x, at=at: x - at, lb=at) for at in (1, 2, 3)]
    b8.write(dyke(), tmp_path / "dyke.b8")
    best = b8.decide(network := b8.read(tmp_path / "dyke.b8"))
    assert network.utilities["loss"][0] == ["damage"]
    assert not best.exact
    assert "approximate" in repr(best)
    assert best.expected_utility == pytest.approx(-40 - losses[1], rel=0.005)
    assert best.distribution.cdf(-40.001) == pytest.approx(flood.sf(2), rel=0.01)
    assert b8.decide(network, policy={"height": 1}).expected_utility == pytest.approx(-20 - losses[0], rel=0.005)
    assert "Utility per unit of damage" in b8.report(network).html
    with pytest.raises(b8.ModelError, match="'loss'"):
        network.remove_variable("damage")
    with pytest.raises(b8.ModelError, match="one number only"):
        network.add_utility("both", ["flood", "damage"], 1)


def test_options_whose_costs_differ_by_decades_are_each_valued_well():
    network = b8.DecisionNetwork()
    network.add_decision("size", [1, 2, 3])
    network.add_formula("cost", "Gamma(2, 30 ** size)")
    network.add_utility("money", "cost", -1)
    best = b8.decide(network)
    assert best.utilities("size").to_numpy()[0] == pytest.approx([-60, -1800, -54000], rel=0.005)
    assert best.utilities("size").attrs == best.breakdown.attrs == {"exact": False}
    assert "approximate" in repr(best.distribution)


def test_a_cost_with_few_values_is_priced_like_a_number():
    network = b8.DecisionNetwork()
    network.add_decision("cover", ["none", "half", "full"])
    network.add_formula("cost", "100 if Bernoulli(0.2) else 5")
    network.add_utility("loss", ["cost", "cover"], [-1, -0.5, 0])
    network.add_utility("tax", "cost", -0.1)
    best = b8.decide(network)
    assert best.exact
    assert best.utilities("cover").to_numpy()[0] == pytest.approx([-26.4, -14.4, -2.4])


def test_a_decision_that_knows_a_number_has_a_rule_for_each_range(tmp_path):
    network = b8.DecisionNetwork()
    network.add_formula("gain", "Normal(0, 1)")
    network.add_formula("forecast", "Normal(gain, 1)")
    network.add_decision("bet", ["no", "yes"], knows="forecast")
    network.add_utility("money", ["gain", "bet"], [0, 1])
    assert b8.decide(network).expected_utility == pytest.approx(0.5 / np.sqrt(np.pi), rel=0.005)
    low, high = b8.decide(network).rules("bet")
    limit = low.removeprefix("if forecast = (-inf, ").removesuffix("]: no")
    assert float(limit) == pytest.approx(0, abs=0.1)
    assert high == f"if forecast = ({limit}, inf): yes"
    with pytest.raises(b8.ModelError, match="a formula that tests it"):
        b8.decide(network, policy={"bet": {"(-inf, 2]": "no", "(2, inf)": "yes"}})
    assert b8.decide(network, {"forecast": 3}).expected_utility == pytest.approx(1.5, rel=0.005)
    with pytest.raises(b8.FormatError, match="'money' depends on a number"):
        b8.write(network, tmp_path / "bet.net")


def test_samples_under_evidence_are_labelled_and_do_is_exact():
    drawn = b8.sample(pipe(), 4000, {"burst": True}, seed=0)
    assert not drawn.attrs["exact"]
    assert (drawn["storm"] == "yes").mean() == pytest.approx(0.05 * STORM / PRIOR, abs=0.02)
    assert b8.approximate(pipe(), do={"load": 12})["burst"][True] == pytest.approx(0.5)
    held = b8.sample(pipe(), 4000, do={"load": 12}, seed=0)
    assert held.attrs["exact"]
    assert (held["burst"] == (held["strength"] < 12)).all()


def test_the_commands(tmp_path):
    b8.write(pipe(), path := str(tmp_path / "pipe.b8"))
    assert b8.read(path).formulas == pipe().formulas

    def run(*words):
        found = CliRunner().invoke(application(), [words[0], path, *words[1:]])
        assert found.exit_code == 0, found.output
        return found

    answer = json.loads(run("query", "-e", "strength=(0, inf)", "--format", "json").stdout)
    assert answer["marginals"]["burst"]["True"] == pytest.approx(PRIOR, rel=1e-3)
    assert not answer["exact"]
    for words in (["query"], ["query", "--map", "-e", "burst=True"], ["explain", "-t", "burst=True", "-e", "load=9"]):
        assert "approximate" in run(*words).output
    assert "Formulas" in run("info").output
