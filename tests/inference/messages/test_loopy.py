"""Loopy propagation under every schedule."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from ldpc import frame_errors
from oracle import (
    assert_maximum,
    assert_posterior,
    figure_8_51,
    grid,
    random_evidence,
    random_forest,
    random_model,
    weights,
)
from scipy.special import logsumexp
from scipy.stats import binomtest

import bishop8 as b8

pytestmark = pytest.mark.kernels

every_schedule = pytest.mark.parametrize("schedule", ["flooding", "serial", "pending", "residual"])


def four_cycle(coupling):
    graph, spins = b8.FactorGraph(), np.array([-1, 1])
    for variable, field in enumerate([0.3, -0.2, 0.1, 0]):
        graph.add_variable(variable, [-1, 1])
        graph.add_factor([variable], field * spins, log=True)
    graph.add_factors([[0, 1], [1, 2], [2, 3], [3, 0]], coupling * np.outer(spins, spins), log=True)
    return graph


@every_schedule
@pytest.mark.parametrize("damping", [0, 0.3])
@pytest.mark.parametrize(
    ("coupling", "exact", "loopy"),
    [
        (0.5, [0.6149, 0.5051, 0.5565, 0.5653], [0.6250, 0.5056, 0.5615, 0.5710]),
        (1.5, [0.5992, 0.5957, 0.5972, 0.5977], [0.8568, 0.8443, 0.8498, 0.8515]),
    ],
)
def test_the_four_cycle(schedule, damping, coupling, exact, loopy):
    posterior = b8.loopy_bp(four_cycle(coupling), schedule=schedule, damping=damping)
    assert (posterior.exact, posterior.converged) == (False, True)
    np.testing.assert_allclose(posterior.to_array()[:, 1], loopy, atol=5e-5)
    np.testing.assert_allclose(b8.infer(four_cycle(coupling)).to_array()[:, 1], exact, atol=5e-5)


@every_schedule
def test_libdais_answers(corpus, schedule):
    words = iter(re.sub("#.*", "", (corpus / "fg" / "testfast.fg").read_text()).split())
    graph = b8.FactorGraph()
    for _ in range(int(next(words))):
        scope = [int(next(words)) for _ in range(int(next(words)))]
        shape = [int(next(words)) for _ in scope]
        table = np.zeros(np.prod(shape))
        for _ in range(int(next(words))):
            position = int(next(words))
            table[position] = float(next(words))
        graph.add_factor(scope, table.reshape(shape, order="F"))
    report = (corpus / "fg" / "testfast.out").read_text()
    results = {"EXACT": b8.infer(graph), "BP": b8.loopy_bp(graph, schedule=schedule)}
    for method, posterior in results.items():
        published = re.findall(r"\((\S+), (\S+)\)\)", report[report.index(f"\n{method} ") :])[:16]
        np.testing.assert_allclose([posterior.marginals[v] for v in range(16)], np.array(published, float), atol=5.1e-5)
    assert results["BP"].log_z - results["EXACT"].log_z == pytest.approx(7.187e-4, abs=1e-7)
    beliefs = [(results["BP"].factor_marginal(at), factor.scope) for at, factor in enumerate(graph.factors)]
    worst = max((belief - results["EXACT"].joint(scope)).abs().sum() / 2 for belief, scope in beliefs)
    assert worst == pytest.approx(5.619e-2, abs=1e-5)


def test_mackays_code_fails_as_often_as_in_aff3ct(corpus):
    errors = frame_errors(corpus / "alist" / "MACKAY_4000_8000.alist", 1.5, 120)
    assert binomtest(int(errors), 120, 0.188).pvalue > 0.01


@every_schedule
@pytest.mark.parametrize("seed", range(12))
def test_every_schedule_is_exact_on_a_forest(schedule, seed):
    rng = np.random.default_rng(seed)
    graph = random_forest(rng, zeros=0)
    evidence = random_evidence(rng, graph)
    posterior = b8.loopy_bp(graph, evidence, schedule, damping=0.9, tolerance=0.5)
    best = b8.loopy_max_sum(graph, evidence, schedule)
    assert (posterior.exact, posterior.converged, best.exact) == (True, True, True)
    assert_posterior(graph, posterior, weights(graph, evidence))
    assert_maximum(graph, best, weights(graph, evidence))


def test_a_forest_cut_short_is_not_called_exact():
    posterior = b8.loopy_bp(figure_8_51(), max_iterations=1)
    assert (posterior.exact, posterior.converged, posterior.iterations) == (False, False, 1)
    assert "not converged after 1 iteration" in repr(posterior)


@pytest.mark.parametrize("seed", range(10))
def test_flooding_follows_the_equations(seed):
    rng = np.random.default_rng(seed)
    graph = random_model(rng, 6, zeros=0)
    factors = [(np.exp(f.table) if f.log else f.table, f.scope) for f in graph.factors]
    inward = {(at, v): np.ones(len(graph.states(v))) for at, (_, scope) in enumerate(factors) for v in scope}
    for _ in range(3):
        outward = {
            (at, v): np.prod([np.ones_like(own), *(m for (g, u), m in inward.items() if u == v and g != at)], axis=0)
            for (at, v), own in inward.items()
        }
        for at, v in inward:
            table, scope = factors[at]
            others = [part for u in scope if u != v for part in (outward[at, u], [u])]
            inward[at, v] = np.einsum(table, list(scope), *others, [v])
    trace = b8.loopy_bp(graph, max_iterations=3, tolerance=0, trace=True).trace
    assert len(trace) == 6 * len(inward)
    for message, expected in zip(trace[len(trace) - len(inward) :], inward.values(), strict=True):
        np.testing.assert_allclose(message.values, expected, rtol=1e-9)


@every_schedule
@pytest.mark.parametrize("engine", [b8.loopy_bp, b8.loopy_max_sum])
@pytest.mark.parametrize("damping", [0, 0.4])
def test_tracing_changes_no_bit(schedule, engine, damping):
    graph = grid(np.random.default_rng(0), 25, 25, 3)
    plain, traced = (engine(graph, {3: 1}, schedule, damping, 4, 1e-6, trace) for trace in (False, 50))
    assert np.array_equal(plain.final_messages.values, traced.final_messages.values)
    assert (plain.residual, traced.trace.total) == (traced.residual, 4 * 2 * (625 + 2 * 1200))


def test_threads_change_no_bit():
    graph = grid(np.random.default_rng(0), 110, 110)
    shared, single = (b8.loopy_bp(graph, max_iterations=5, trace=trace) for trace in (False, 1))
    assert np.array_equal(shared.to_array(), single.to_array())
    assert shared.log_z == single.log_z


def test_nothing_stays_pending_on_a_tree():
    trace = b8.loopy_bp(figure_8_51(), schedule="pending", tolerance=0, trace=True).trace
    assert [len(trace.pending(step)) for step in range(len(trace) + 1)] == list(range(12, -1, -1))


def test_something_is_always_pending_on_a_cycle():
    trace = b8.loopy_bp(four_cycle(0.5), schedule="pending", max_iterations=10, tolerance=0, trace=True).trace
    assert len(trace) == 240
    assert trace.pending()
    assert all((message.source, message.target) in trace.pending(message.step - 1) for message in trace)
    assert len(trace.history("f(0)", 0)) == 1


def test_the_residual_schedule_sends_the_largest_change_first():
    graph = four_cycle(0.5)
    graph.add_factor([2], [1, 1000], name="strong")
    assert b8.loopy_bp(graph, schedule="residual", trace=True).trace[0].source == "strong"


@every_schedule
def test_a_hub_in_a_loop(schedule):
    graph = b8.FactorGraph()
    graph.add_factors([[hub, leaf] for hub in "ab" for leaf in range(3000)], [[1.01, 1], [1, 1.01]])
    graph.add_factor("a", [1, 3])
    posterior = b8.loopy_bp(graph, schedule=schedule)
    assert posterior.converged
    np.testing.assert_allclose(posterior.to_array(), b8.infer(graph).to_array(), atol=2e-3)


def frustrated():
    graph = b8.FactorGraph()
    graph.add_factors([[a, b] for a in range(4) for b in range(a)], b8.Potts(-3))
    graph.add_factor([0], [1, 2])
    return graph


def test_damping_tames_an_oscillation():
    assert not b8.loopy_bp(frustrated(), max_iterations=300).converged
    assert b8.loopy_bp(frustrated(), damping=0.6).converged


@every_schedule
def test_zeros_stay_exact_and_extremes_cancel_under_damping(schedule):
    graph = four_cycle(0.5)
    graph.add_factor([0, "copy"], np.eye(2))
    for logs in [0, -3000], [-3000, 0]:
        graph.add_factor([1], logs, log=True)
    posterior = b8.loopy_bp(graph, {"copy": 1}, schedule, damping=0.5)
    assert posterior.marginals[0].tolist() == [0, 1]
    np.testing.assert_allclose(posterior.to_array(), b8.infer(graph, {"copy": 1}).to_array(), atol=1e-6)
    with pytest.raises(b8.ImpossibleEvidenceError):
        b8.loopy_bp(graph, {"copy": 1, 0: -1}, schedule, damping=0.5)


def test_certainty_that_doubles_round_a_loop_gives_no_nan():
    graph = b8.FactorGraph()
    graph.add_factors([[a, b] for a in range(5) for b in range(a)], np.eye(2))
    graph.add_factor([0], [1, 2])
    posterior = b8.loopy_bp(graph, max_iterations=1500, tolerance=0, trace=True)
    assert (posterior.to_array().tolist(), np.isfinite(posterior.log_z)) == ([[0, 1]] * 5, True)
    assert all(np.isfinite(message.log_values).all() for message in posterior.trace[-50:])


def test_a_warm_start_saves_iterations_but_not_old_zeros():
    graph = four_cycle(1.0)
    graph.add_factor([0, "copy"], np.eye(2))
    cold = b8.loopy_bp(graph)
    assert b8.loopy_bp(graph, warm_start=cold).iterations == 1 < cold.iterations
    moved = b8.loopy_bp(graph, {"copy": 0}, warm_start=b8.loopy_bp(graph, {"copy": 1}))
    np.testing.assert_allclose(moved.to_array(), b8.infer(graph, {"copy": 0}).to_array(), atol=1e-7)
    with pytest.raises(b8.ModelError, match="different graph"):
        b8.loopy_bp(four_cycle(1.0), warm_start=cold)


def test_a_loopy_joint_needs_a_shared_factor():
    posterior = b8.loopy_bp(four_cycle(0.5))
    np.testing.assert_allclose(posterior.joint([1, 0]).to_numpy().reshape(2, 2).sum(axis=1), posterior[1], atol=1e-7)
    with pytest.raises(b8.ModelError, match="share a factor"):
        posterior.joint([0, 2])


def test_max_sum_on_a_single_loop_finds_the_maximum():
    assert_maximum(four_cycle(1.5), b8.loopy_max_sum(four_cycle(1.5)), weights(four_cycle(1.5)))


@pytest.mark.parametrize(
    "setting",
    [
        {"schedule": "fast"},
        {"damping": 1},
        {"max_iterations": 0},
        {"tolerance": np.nan},
        {"trace": "yes"},
        {"warm_start": {}},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(b8.ModelError, match=next(iter(setting))):
        b8.loopy_bp(figure_8_51(), **setting)


@every_schedule
def test_models_without_links(schedule):
    graph = b8.FactorGraph()
    assert (
        b8.loopy_max_sum(graph, schedule=schedule).assignment == b8.loopy_bp(graph, schedule=schedule).marginals == {}
    )
    graph.add_variable("alone", 3)
    graph.add_factor([], 2)
    assert b8.loopy_bp(graph, schedule=schedule, trace=True).log_z == pytest.approx(np.log(6))


def test_the_pgmpy_class_is_exact_on_a_polytree():
    model = b8.example("earthquake")
    loopy, exact = b8.LoopyInference(model), b8.JunctionTreeInference(model)
    asked, evidence = ["Burglary", "MaryCalls", "Earthquake"], {"JohnCalls": "True"}
    assert loopy.query(asked, evidence) == exact.query(asked, evidence)
    assert loopy.query(asked, evidence, joint=False) == exact.query(asked, evidence, joint=False)
    assert loopy.map_query(asked, evidence) == exact.map_query(asked, evidence)
    table = pd.DataFrame({"JohnCalls": ["True", "False"], "MaryCalls": ["True", "False"]})
    pd.testing.assert_frame_equal(model.predict(table, algo=b8.LoopyInference), model.predict(table, n_jobs=1))


def test_the_pgmpy_class_warns_if_it_does_not_converge():
    with pytest.warns(RuntimeWarning, match="not converged"):
        b8.LoopyInference(frustrated(), damping=0).query([0])


def test_the_command_labels_an_approximation(command):
    assert "(approximate, converged after" in command("query", "asia", "--method", "loopy", "-t", "dysp").stdout
    done = command("query", "alarm", "--method", "loopy", "--max-iterations", "2", "--format", "json")
    assert (json.loads(done.stdout)["exact"], json.loads(done.stdout)["converged"]) == (False, False)
    assert (
        "not converged"
        in command("query", "alarm", "--method", "loopy", "--max-iterations", "2", "--map", "--format", "csv").stderr
    )
    assert "belongs to --method loopy" in command("query", "asia", "--damping", "0.5").stderr


def test_the_trace_command(command):
    assert "18 messages of sum-product (exact)" in command("trace", "cancer", "--root", "Xray").stdout
    assert "of the junction tree" in command("trace", "asia").stdout
    assert "loop" in command("trace", "asia", "--method", "tree").stderr
    messages = json.loads(
        command("trace", "asia", "--method", "loopy", "--map", "--limit", "5", "--format", "json").stdout
    )
    assert (len(messages["messages"]), messages["truncated"]) == (5, True)


def flooded_in_logarithms(factors, counts, damping, iterations, maximise):
    """Each variable's normalised log belief, one message at a time, straight from (8.66), (8.69) and (8.93)."""
    reduce = np.max if maximise else logsumexp
    inward = {(at, v): np.zeros(counts[v]) for at, (scope, _) in enumerate(factors) for v in scope}

    def arriving(variable, besides=None):
        return sum((m for (at, v), m in inward.items() if v == variable and at != besides), np.zeros(counts[variable]))

    for _ in range(iterations):
        outward = {(at, v): arriving(v, at) for at, v in inward}
        for (at, v), old in inward.items():
            scope, logs = factors[at]
            logs = logs + sum(np.ix_(*(outward[at, u] if u != v else np.zeros(counts[v]) for u in scope)))
            new = reduce(np.moveaxis(logs, scope.index(v), 0).reshape(counts[v], -1), axis=1)
            mixed = (1 - damping) * new + damping * old if damping else new
            inward[at, v] = mixed - mixed.max()
    return [arriving(v) - reduce(arriving(v)) for v in range(len(counts))]


@pytest.mark.parametrize("maximise", [False, True])
@pytest.mark.parametrize("damping", [0, 0.5, 0.37])
@pytest.mark.parametrize(("seed", "spread"), [(0, 1), (1, 1), (2, 20), (3, 500)])
def test_damped_flooding_follows_the_equations_for_any_shapes(seed, spread, damping, maximise):
    rng, graph = np.random.default_rng(seed), b8.FactorGraph()
    counts = [2, 2, 2, *rng.permutation([1, 2, 3, 4, 5, 7, 8, 11, 15]).tolist()]
    for variable, count in enumerate(counts):
        graph.add_variable(variable, count)
    scopes = [[0, 1], [1, 2], [2, 0], [0], [1], [0, 1, 2]]
    for arity in rng.integers(1, 5, 14):
        scopes += [rng.permutation(len(counts))[:arity].tolist()] * int(rng.integers(1, 3))
    factors = [(scope, rng.normal(0, spread, [counts[v] for v in scope])) for scope in scopes]
    for _, logs in factors[6::4]:
        logs[-1] = -np.inf if len(logs) > 1 else 0
    for scope, logs in factors:
        graph.add_factor(scope, logs, log=True)
    found = (b8.loopy_max_sum if maximise else b8.loopy_bp)(graph, None, "flooding", damping, 4, 0)
    for variable, expected in enumerate(flooded_in_logarithms(factors, counts, damping, 4, maximise)):
        if maximise:
            np.testing.assert_allclose(found.log_max_marginals[variable], expected, atol=1e-9)
        else:
            np.testing.assert_allclose(found.marginals[variable], np.exp(expected), rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("damping", [1e-9, 0.1, 0.5, 0.77, 0.999])
def test_damping_is_a_geometric_mean_to_the_last_digits(damping):
    graph, rng = four_cycle(0.5), np.random.default_rng(0)
    leaves = np.c_[np.ones(300), 2.0 ** rng.uniform(-290, 0, 300), rng.uniform(0.5, 2, 300)]
    graph.add_factors(np.arange(4, 304)[:, None], leaves)
    found = b8.loopy_bp(graph, damping=damping, max_iterations=1).marginals
    expected = leaves ** (1 - damping)
    np.testing.assert_allclose([found[v] for v in range(4, 304)], expected / expected.sum(1, keepdims=True), rtol=1e-13)


@pytest.mark.parametrize("state", range(7))
def test_an_underflow_in_any_one_state_is_noticed(state):
    graph, small = b8.FactorGraph(), np.where(np.arange(7) == state, 1e-80, 1)
    graph.add_factors([["x"]] * 5, small)
    graph.add_factors([["x"]] * 5, 1e-80 / small)
    np.testing.assert_allclose(b8.loopy_bp(graph).marginals["x"], 1 / 7, rtol=1e-12)


@pytest.mark.parametrize("maximise", [False, True])
@pytest.mark.parametrize("damping", [0, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_binary_variables_that_share_a_pack_keep_their_own_messages(seed, damping, maximise):
    rng, graph, counts = np.random.default_rng(seed), b8.FactorGraph(), [2] * 15
    for variable in range(15):
        graph.add_variable(variable, 2)
    scopes = [[v, (v + 1) % 13] for v in range(13)] + [[v] for v in rng.integers(13, size=5).tolist()]
    factors = [(scope, rng.normal(0, 1, [2] * len(scope))) for scope in scopes]
    # Both have many links, but only the second meets the disagreement that makes a running product need rescaling.
    factors += [([13 + at % 2], np.array([0, (-1.0) ** (at // 2) * (30 if at % 2 else 0.1)])) for at in range(28)]
    for scope, logs in factors:
        graph.add_factor(scope, logs, log=True)
    engine = b8.loopy_max_sum if maximise else b8.loopy_bp
    plain, traced = (engine(graph, None, "flooding", damping, 4, 0, trace) for trace in (False, True))
    assert plain.final_messages.values.dtype == float
    assert np.array_equal(plain.final_messages.values, traced.final_messages.values)
    for variable, expected in enumerate(flooded_in_logarithms(factors, counts, damping, 4, maximise)):
        found = plain.log_max_marginals[variable] if maximise else np.log(plain.marginals[variable])
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["x", "y"])
def test_an_underflow_in_either_variable_of_a_pack_is_noticed(name):
    graph = b8.FactorGraph()
    for variable in "xy":
        small = 1e-80 if variable == name else 0.5
        graph.add_factors([[variable]] * 10, np.repeat([[1, small], [small, 1]], 5, axis=0))
    found = b8.loopy_bp(graph)
    np.testing.assert_allclose(found.to_array(), 0.5, rtol=1e-12)
    assert found.log_z == pytest.approx(np.log(4) + 5 * np.log(0.5e-80), rel=1e-12)


@pytest.mark.parametrize("states", [2, 3])
def test_threads_change_no_bit_of_a_damped_run(states):
    graph = grid(np.random.default_rng(0), 110, 110, states)
    graph.add_factor([], 2)
    graph.add_variable("alone", 2)
    shared, single = (b8.loopy_bp(graph, damping=0.3, max_iterations=3, trace=trace) for trace in (False, 1))
    assert np.array_equal(shared.probabilities, single.probabilities)
    assert (shared.residual, shared.marginals["alone"].tolist()) == (single.residual, [0.5, 0.5])
