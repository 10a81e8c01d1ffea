"""A .b8 file gives back the class that was written, with the same bits in every answer."""

import datetime as dt
import uuid
import zipfile
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache
from zoneinfo import ZoneInfo

import every_kind
import garden
import numpy as np
import pandas as pd
import pytest
from every_kind import KINDS, answers, as_ours, assert_same_bits

import bishop8 as b8
from bishop8.formats import files

BERLIN = ZoneInfo("Europe/Berlin")
NAMES = [
    "", "é\0\ud800", "$tuple", 1, -(10**40), 1.0, -0.0, 0.1, np.nan, np.inf, -np.inf, True, None, b"\0\xff", 1 + 2j, (),
    ("a", (1, None)), frozenset({1, "b", (2,)}), np.int8(-3), np.uint64(2**64 - 1), np.float32(0.1), np.float64(2),
    np.float16(np.inf), np.True_, np.str_("x"), np.bytes_(b"y"), np.complex64(1j), np.datetime64("2020-02"),
    np.timedelta64(3, "5m"), dt.date(2020, 2, 29), dt.time(1, 2, 3, 4), dt.time(1, tzinfo=dt.UTC),
    dt.datetime(2020, 1, 2, 3), dt.datetime(2020, 10, 25, 2, 30, tzinfo=BERLIN, fold=1), dt.timedelta(-1, 2, 3),
    pd.Timestamp("2020-01-01 00:00:00.000000001"), pd.Timestamp("2020-06-01", tz=BERLIN), pd.Timedelta(5, "ns"),
    pd.Timestamp("2020-06-01T00:00+05:30"), pd.Period("2020Q3"), pd.Interval(0, 2), pd.Interval(-np.inf, 0.5, "left"),
    pd.Interval(pd.Timestamp("2020"), pd.Timestamp("2021")), pd.NaT, Decimal("1.50"), Fraction(1, 3), uuid.UUID(int=5),
]  # fmt: skip


@cache
def made(name):
    return KINDS[name]()


@pytest.fixture
def again(tmp_path):
    def through_a_file(model, **options):
        b8.write(model, tmp_path / "a.b8")
        return b8.read(tmp_path / "a.b8", **options)

    return through_a_file


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_comes_back(tmp_path, again, name):
    model = made(name)
    back = again(model)
    assert type(back) is type(model) or (type(back).__name__, name) == ("DiscreteNetwork", "pgmpy_bayesian")
    assert_same_bits(answers(model), answers(back))
    ours, own = as_ours(model), b8.read(tmp_path / "a.b8", pgmpy=False)
    assert type(own) is type(ours)
    assert_same_bits(answers(model), answers(own))
    for copy in (own, as_ours(back)):
        assert repr(copy.graph) == repr(ours.graph)
        assert list(copy.nodes.items()) == list(ours.nodes.items())
    b8.write(back, tmp_path / "b.b8")
    assert (tmp_path / "b.b8").read_bytes() == (tmp_path / "a.b8").read_bytes()


@pytest.mark.parametrize(
    "name", [name for name in KINDS if name.startswith(("pgmpy", "learnt")) and "factor" not in name]
)
def test_pgmpys_graph_comes_back(again, name):
    back = again(model := made(name))
    assert list(back.edges(data=True)) == list(model.edges(data=True))
    assert list(back) == list(model)
    if model.is_directed():
        assert list(back.in_edges) == list(model.in_edges)
        assert back.latents == model.latents
    for field in ("score", "row_count", "summary", "dependent", "features"):
        assert getattr(back, field, None) == getattr(model, field, None)


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_a_name_keeps_its_type(again, name):
    graph = b8.FactorGraph()
    graph.add_variable(name, ["other", name])
    graph.add_factor([name], [1, 3], name=(name,))
    back = again(graph)
    (variable,), (factor,) = back.variables, back.factors
    for found in (variable, back.states(variable)[1], factor.name[0]):
        assert type(found) is type(name)
        assert found is name or found == name
        assert isinstance(name, frozenset) or repr(found) == repr(name)
    assert b8.infer(back, {name: name}).log_z == b8.infer(graph, {name: name}).log_z


def test_equal_states_of_other_types_stay_apart(again):
    graph, lists = b8.FactorGraph(), [(0, 1), (False, True), (0.0, 1.0), (-0.0, 1.0), tuple(np.arange(2))]
    for at, states in enumerate(lists):
        graph.add_variable(at, list(states))
    assert repr(list(map(again(graph).states, range(5)))) == repr(lists)


@pytest.mark.parametrize("state", [Enum("Colour", "red").red, object(), (1, len), np.longdouble(1), 10**5000], ids=type)
def test_a_name_that_cannot_be_saved_leaves_the_old_file(write, state):
    graph, path = b8.FactorGraph(), write("a.b8", "old")
    graph.add_variable("a", ["b", state])
    with pytest.raises(b8.FormatError, match=r"Cannot write .*(cannot be saved|digits)"):
        b8.write(graph, path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_structures_are_saved_without_their_tables(tmp_path, again):
    graph = b8.FactorGraph()
    graph.add_factor([*range(300), "alarm"], b8.NoisyOr([0.5] * 300, leak=0.01))
    graph.add_factor([*range(14), "vote"], b8.Logistic(np.arange(14) / 9))
    assert [repr(each.structure) for each in again(graph).factors] == [repr(each.structure) for each in graph.factors]
    assert zipfile.ZipFile(tmp_path / "a.b8").getinfo("floats.bin").file_size == 8 * 314


def test_a_gaussian_chain_is_saved_by_its_parts(tmp_path, again):
    assert repr(again(b8.GaussianNetwork.chain(100_000))) == "<GaussianNetwork: a chain of 100,000 steps>"
    b8.write(b8.GaussianNetwork.chain(2), tmp_path / "short.b8")
    assert (tmp_path / "a.b8").stat().st_size - (tmp_path / "short.b8").stat().st_size == len("100000") - len("2")


@pytest.mark.parametrize(
    "name", ["fitted", "fitted_ties", "fitted_families", "fitted_mixed", "fitted_vectors", "learnt"]
)
def test_the_posterior_goes_on_learning(again, name):
    back, rows = again(model := made(name)), b8.sample(model, 30, seed=2)
    one, other = (each.posterior.update(rows) for each in (model, back))
    assert type(one) is type(other)
    assert_same_bits(answers(one), answers(other))
    assert_same_bits(*(answers(b8.fit(each, rows, tolerance=1e-2)) for each in (model, back)))


@pytest.mark.parametrize(("name", "target"), [("fitted", "G"), ("fitted_ties", "c"), ("classifier", "x")])
def test_credible_intervals(again, name, target):
    def intervals(model):
        whole = b8.sensitivity(model, {}, target).credible_interval(samples=50, seed=0)
        return {"cells": model.posterior.summary(target), "answer": list(whole)}

    assert_same_bits(intervals(made(name)), intervals(again(made(name))))


def test_the_layout_of_a_matrix_changes_no_bit(again):
    rng, network = np.random.default_rng(0), b8.GaussianNetwork()
    network.add_node("u", bias=np.zeros(11), variance=np.cov(rng.normal(size=(11, 30))))
    network.add_node("v", {"u": rng.normal(size=(11, 13)).T})
    for model in (network, b8.fit(network, b8.sample(network, 60, seed=0))):
        assert b8.sample(again(model), 1, seed=0).equals(b8.sample(model, 1, seed=0))
        assert_same_bits(answers(model), answers(again(model)))


def test_a_fitted_temporal_remembers_its_table(again):
    back, model = again(made("hmm")).snapshot(), made("hmm").snapshot()
    assert model.clock.pace == ("seconds", 86_400)
    for field in ("by", "clock", "log_likelihoods", "converged", "is_start_open", "roles"):
        assert getattr(back, field) == getattr(model, field)


def test_saved_cases(tmp_path):
    network = every_kind.gaussian()
    network.graph["saved_findings"] = {"one": {"place": np.array([1.5, np.nan]), "range": 2.0}, "two": {"copy": [3]}}
    b8.write(network, tmp_path / "a.b8")
    assert repr(b8.read_evidence(tmp_path / "a.b8", case="one")) == repr(network.graph["saved_findings"]["one"])
    b8.write(made("bayesian"), tmp_path / "a.b8")
    assert repr(b8.read_evidence(tmp_path / "a.b8")) == repr(made("bayesian").graph["saved_findings"]["spring"])


def test_an_empty_row_stays_empty(again):
    with pytest.raises(b8.ModelError, match="left empty"):
        b8.infer(again(made("empty_row")), do={"a": "no"})


def test_equal_models_give_equal_bytes(tmp_path, python):
    script = """if True:
        import os, bishop8 as b8
        seed, graph = int(os.environ["PYTHONHASHSEED"]), b8.FactorGraph()
        graph.add_variable(frozenset("abcdefg"), [0, 1] if seed else 2)
        graph.add_factor(["x", "y"], [[1, 2], [3, 4]])
        for name in "xy"[:: 1 - 2 * seed]:
            graph.nodes[name]["title"] = name
        b8.write(graph, f"{seed}.b8")"""
    python(script, PYTHONHASHSEED="0"), python(script, PYTHONHASHSEED="1")
    assert (tmp_path / "0.b8").read_bytes() == (tmp_path / "1.b8").read_bytes()


def test_our_own_classes_need_no_pgmpy(tmp_path, write, python):
    for name in KINDS:
        b8.write(made(name), tmp_path / f"{name}.{'b8' if getattr(made(name), 'posterior', None) is None else 'x.b8'}")
    for extension, text in [*garden.NAMED.items(), ("uai", garden.UAI), ("2.xdsl", every_kind.ALL_ROLES)]:
        write(f"other.{extension}", text)
    script = """if True:
        import sys, glob, bishop8 as b8
        def loaded():
            print(sorted({"pgmpy", "pandas", "numba", "scipy", "networkx"} & set(sys.modules)))
        for path in set(glob.glob("*.b8")) - set(glob.glob("*.x.b8")):
            b8.read(path, pgmpy=False)
        b8.read("chain.b8")
        loaded()
        for path in glob.glob("*.*"):
            b8.read(path, pgmpy=False)
        from bishop8.book.models import BUILDERS
        for name in ["asia", "ecoli70", *BUILDERS]:
            b8.example(name, pgmpy=False)
        print("pgmpy" in sys.modules)"""
    assert python(script).split("\n") == ["[]", "False"]


@pytest.mark.parametrize("name", ["gaussian", "gaussian_chain", "mixed", "hmm", "lags", "markov", "decision", "chain"])
def test_a_format_that_cannot_hold_a_kind_names_one_that_can(tmp_path, name):
    with pytest.raises(b8.FormatError, match=r"Cannot write .* A \.b8 file holds"):
        b8.write(made(name), tmp_path / "a.bif")
    assert not list(tmp_path.iterdir())


def test_lost_ties_are_a_warning_and_a_lost_posterior_is_none(tmp_path):
    b8.write(made("fitted"), tmp_path / "a.xdsl")
    with pytest.warns(UserWarning, match=r"ties\. A \.b8 file"):
        b8.write(made("fitted_ties"), tmp_path / "a.xdsl")
    b8.write(b8.Chain(np.ones((3, 2)), np.eye(2)), tmp_path / "a.uai")


def test_what_could_not_be_read_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_ENTRIES", 50)
    with pytest.raises(b8.TooLargeError, match="Cannot write"):
        b8.write(b8.Chain(np.ones((30, 2)), np.eye(2)), tmp_path / "a.b8")
    graph, name = b8.FactorGraph(), ()
    for _ in range(files.MOST_NESTING):
        name = (name,)
    graph.add_variable(name)
    with pytest.raises(b8.TooLargeError, match="nested"):
        b8.write(graph, tmp_path / "a.b8")
    with pytest.raises(b8.FormatError, match="zip already"):
        b8.write(made("chain"), tmp_path / "a.b8.gz")
    assert not list(tmp_path.iterdir())
