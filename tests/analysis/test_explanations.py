import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bishop8 as b8
from bishop8.analysis import explaining
from bishop8.inference.exact.queries import Queries

pytestmark = pytest.mark.kernels

ASIA = b8.example("asia")


def sensors(likelihoods):
    """A fair coin h. Sensor i reads 1 with the two probabilities in `likelihoods[i]`."""
    graph = b8.FactorGraph()
    graph.add_conditional("h", [], [0.5, 0.5])
    for at, (off, on) in enumerate(likelihoods):
        graph.add_conditional(at, ["h"], [[1 - off, off], [1 - on, on]])
    return graph


def test_the_fuel_gauge_of_the_book():
    why = b8.explain(b8.book.fuel_gauge(), {"G": 0, "B": 0}, "F", 0)
    assert_allclose([why.prior, why.posterior, why.findings["without"]["B"]], [0.1, 0.111, 0.257], atol=5e-4)
    assert list(map(str, why.paths["B"])) == ["B -> G <- F"]
    assert "B = 0 lowers it by 7.3 points. Without it the probability would be 25.7%." in str(why)
    assert str(pickle.loads(pickle.dumps(why))) == str(why)


def test_an_irrelevant_finding_is_called_so():
    why = b8.explain(ASIA, {"asia": "yes", "smoke": "yes"}, "lung", "yes")
    assert why.paths["asia"] == []
    assert "asia = yes has no effect. It is irrelevant: no active path joins it to lung." in str(why)
    assert "neither support nor contradict" in str(why)
    screened = b8.explain(ASIA, {"xray": "yes", "either": "yes"}, "lung", "yes")
    assert screened.findings["shapley"]["xray"] > 0.1
    assert "But once the other findings are known, it is irrelevant" in str(screened)


def test_soft_evidence_opens_a_meeting_and_blocks_nothing():
    why = b8.explain(ASIA, {"asia": "yes", "either": b8.Likelihood({"yes": 3, "no": 1}), "xray": "yes"}, "lung")
    assert [str(why.paths[name][0]) for name in ("asia", "xray")] == [
        "asia -> tub -> either <- lung",
        "xray <- either <- lung",
    ]


def test_the_odd_finding():
    model = sensors([(0.05, 0.95)] * 3)
    why = b8.explain(model, {0: 1, 1: 0, 2: 1}, "h", 1)
    assert why.odd == 1
    assert why.conflict == pytest.approx(math.log(0.125 / (0.5 * 0.95 * 0.05)))
    assert "The findings conflict: together they are 5.3 times less likely" in str(why)
    assert "The odd one is 1 = 0" in str(why)
    assert b8.explain(model, {0: 1, 1: 0}, "h", 1).odd is None
    assert b8.explain(model, {0: 1, 1: 1, 2: 1}, "h", 1).odd is None


def test_many_findings_are_sampled_and_labelled(monkeypatch):
    rng = np.random.default_rng(0)
    case = sensors(rng.uniform(0.2, 0.8, (14, 2))), dict.fromkeys(range(14), 1), "h", 1
    sampled = b8.explain(*case, seed=1)
    assert (sampled.exact, sampled.findings.attrs["exact"]) == (False, False)
    assert "estimates" in str(sampled)
    assert "estimates" in b8.draw(sampled).svg
    assert sampled.findings.equals(b8.explain(*case, seed=1).findings)
    monkeypatch.setattr(explaining, "MOST_EXACT", 14)
    errors = (sampled.findings["shapley"] - b8.explain(*case).findings["shapley"]) / sampled.findings["stderr"]
    assert 0.3 < errors.std() < 2


def test_evidence_beyond_the_range_of_floats():
    case = sensors([(1e-40, 2e-40)] * 10), dict.fromkeys(range(10), 1), "h", 1
    assert_allclose(b8.explain(*case).findings["shapley"], (1024 / 1025 - 0.5) / 10)
    assert b8.sensitivity(*case).derivative(0, 1, {"h": 1}) == pytest.approx(1024 / 1025**2 / 2e-40)
    assert b8.k_most_probable(*case[:2])[1].probability == pytest.approx(1 / 1025)


def test_an_input_stays_observed():
    model = b8.FactorGraph()
    model.add_conditional("y", ["x"], [[0.9, 0.1], [0.4, 0.6]])
    model.add_conditional("z", ["y"], [[0.8, 0.2], [0.3, 0.7]])
    why = b8.explain(model, {"x": 1, "z": 1}, "y", 1)
    assert_allclose([why.prior, why.posterior], [0.6, 0.84])
    assert list(why.findings.index) == ["z"]


@pytest.mark.parametrize("question", [b8.explain, b8.rank_tests, b8.sensitivity, b8.report])
def test_mistakes_are_named(question):
    with pytest.raises(b8.ModelError, match="'lung' is observed"):
        question(ASIA, {"lung": "yes"}, "lung")
    with pytest.raises(b8.ModelError, match="Did you mean 'lung'"):
        question(ASIA, {}, "lungs")
    with pytest.raises(b8.EvidenceError, match="no state 'maybe'"):
        question(ASIA, {}, "lung", state="maybe")
    with pytest.raises(b8.ImpossibleEvidenceError, match="'either' = 'no'"):
        question(ASIA, {"tub": "yes", "either": "no"}, "lung", state="yes")


def test_too_many_findings_are_refused():
    with pytest.raises(b8.TooLargeError, match="2,001 findings"):
        b8.explain(b8.Chain(np.ones((2002, 2)), np.ones((2, 2))), dict.fromkeys(range(2001), 0), 2001, 0)


def test_tests_take_one_calibration_for_each_state(monkeypatch):
    runs, calibrate = [], Queries.calibrate
    monkeypatch.setattr(Queries, "calibrate", lambda *given, **named: runs.append(1) or calibrate(*given, **named))
    assert len(b8.rank_tests(b8.example("alarm"), {"BP": "LOW"}, "INTUBATION")) == 35
    assert len(runs) == 3
    b8.sensitivity(b8.example("alarm"), {"BP": "LOW"}, "INTUBATION", "NORMAL").to_frame()
    assert len(runs) == 3 + 2


def test_costs_change_the_order_of_tests():
    assert list(b8.rank_tests(ASIA, {}, "lung", ["dysp", "xray"]).index) == ["xray", "dysp"]
    priced = b8.rank_tests(ASIA, {"smoke": "yes"}, "lung", costs={"xray": 40, "dysp": 1, "smoke": 1})
    assert list(priced.index) == ["dysp", "xray"]
    assert priced["per_cost"]["xray"] == priced["information"]["xray"] / 40
    assert b8.rank_tests(ASIA, {}, "lung")["information"]["tub"] == 0
    for costs, message in ({"xray": 0}, "above zero"), ({"dysp": 1}, "no cost for 'xray'"), ([1], "mapping"):
        with pytest.raises(b8.ModelError, match=message):
            b8.rank_tests(ASIA, {}, "lung", ["xray"], costs)
