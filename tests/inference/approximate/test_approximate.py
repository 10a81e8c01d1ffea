import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from wide_models import clique, hidden_mode, log_weight, magnet

import bishop8 as b8
from bishop8.inference.approximate import importance, search
from bishop8.inference.approximate.buckets import MiniBuckets, Samples
from bishop8.inference.approximate.expansion import Expansion
from bishop8.inference.approximate.lower_bound import lower_bound
from bishop8.inference.exact.large import dividing
from bishop8.inference.exact.large.cutset import tree_along
from bishop8.inference.exact.plan.narrowing import narrow
from bishop8.inference.exact.plan.planning import question_given
from bishop8.model.evidence import resolve
from bishop8.runtime import deadline
from bishop8.runtime.deadline import Deadline

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("no_model_is_small")]


@pytest.fixture(autouse=True)
def steady_clock(monkeypatch):
    """Time passes by being read, so that a busy machine does the same work as an idle one."""
    ticks = itertools.count()
    monkeypatch.setattr(deadline, "_now", lambda: next(ticks) * 1e-3)


@pytest.fixture
def no_tree(monkeypatch):
    monkeypatch.setattr(dividing.Division, "fits", False)
    monkeypatch.setattr(search.toulbar2, "obstacle", lambda *_: "it is not under test")


def narrowed(graph, **wanted):
    findings = resolve(graph.flat(), None)
    return narrow(graph.flat(), findings, question_given(findings, **wanted))


def buckets_of(graph, entries, **wanted):
    found = narrowed(graph, **wanted)
    buckets = MiniBuckets(found.model, tree_along(found.model.shapes, found.question, None), entries, Deadline(9))
    buckets.tighten(Deadline(9))
    return buckets


def potts(side, labels, seed):
    rng, graph, places = np.random.default_rng(seed), b8.FactorGraph(), np.arange(side * side).reshape(side, side)
    graph.add_factors(places.reshape(-1, 1), np.exp(rng.normal(size=(side * side, labels))))
    for one, other in (places[1:], places[:-1]), (places[:, 1:], places[:, :-1]):
        graph.add_factors(np.stack([one.ravel(), other.ravel()], 1), np.exp(np.eye(labels)))
    return graph


def test_it_is_exact_when_slices_fit_the_time():
    graph, log_z, chance = magnet(20, 0.05, 0.01)
    found = b8.approximate(graph, targets=[3], memory_limit=2e6)
    assert (found.exact, found.reliable, found.stderr[3].tolist(), list(found)) == (True, True, [0, 0], [3])
    assert (*found.log_z_bounds, found[3][1]) == pytest.approx((log_z, log_z, chance))


def test_both_of_two_far_apart_modes_are_weighed():
    graph, log_z, chance = magnet(50, 0.08, 0.02)
    found = b8.approximate(graph, time_limit=1, memory_limit=1e6, seed=0)
    assert (found.exact, found.reliable) == (False, True)
    assert found.log_z_bounds[0] <= log_z <= found.log_z_bounds[1] < log_z + 2
    assert abs(found[0][1] - chance) < 4 * found.stderr[0][1] < 0.05
    assert "±" in repr(pickle.loads(pickle.dumps(found)))
    assert found.to_frame()["stderr"].tolist()[:2] == found.stderr[0].tolist()


def test_a_mode_that_no_sample_meets_is_not_called_reliable(no_tree):
    graph, log_z = hidden_mode(16)
    found = b8.approximate(graph, time_limit=0.5, memory_limit=5e5, seed=0)
    assert found["switch"][1] < 0.1  # and truly a half
    assert not found.reliable
    assert "missed a mode: raise time_limit" in repr(found)
    assert found.log_z_bounds[0] <= log_z <= found.log_z_bounds[1]


def test_standard_errors_allow_for_a_rare_state_that_was_never_drawn():
    """The proposal gives state 1 the least chance that the bound allows, which is its posterior times Z / bound."""
    posterior, z_over_bound, size = 0.005, np.exp(-5), 1000
    runs = importance._Runs(clique(2).flat().variables)
    for _ in range(25):
        runs.add(Samples(np.zeros((2, size), np.int32), np.full(size, np.log(z_over_bound * (1 - posterior)))), size)
    assert (1 - posterior * z_over_bound) ** runs.samples > 0.4  # the chance of these samples
    marginals, errors = runs.marginals()
    assert not runs.doubt()
    assert posterior - marginals[1] < 3 * errors[1] < 2 * posterior


def test_with_no_time_it_answers_and_says_so():
    found = b8.approximate(clique(60), time_limit=0)
    assert "only 1 independent run" in found.quality
    assert (found.errors == 0.5).all()
    assert np.isfinite([*found.probabilities, found.log_z, *found.log_z_bounds]).all()


def test_zeros_do_not_starve_the_samples(no_tree):
    """Few draws colour a long strip without a dead end."""
    graph, places = b8.FactorGraph(), np.arange(4 * 60).reshape(4, 60)
    for one, other in (places[1:], places[:-1]), (places[:, 1:], places[:, :-1]), (places[1:, 1:], places[:-1, :-1]):
        graph.add_factors(np.stack([one.ravel(), other.ravel()], 1), 1 - np.eye(4))
    buckets, log_z = buckets_of(graph, 1), b8.infer(graph).log_z
    samples = buckets.draw(2000, np.random.default_rng(0))
    assert buckets.log_unit + np.log(np.exp(samples.log_weights).mean()) == pytest.approx(log_z, abs=1.5)
    for states in samples.states.T[samples.log_weights > -np.inf][:3]:
        assert log_weight(graph, dict(zip(graph.variables, states, strict=True))) == 0


def test_what_the_evidence_does_not_need_is_sampled_ancestrally():
    rng, graph = np.random.default_rng(0), b8.FactorGraph()
    for node in range(300):
        parents = rng.choice(node, min(node, 3), replace=False).tolist()
        graph.add_variable(node, 2)
        graph.add_conditional(node, parents, rng.dirichlet([1, 1], [2] * len(parents)))
    found, exact = b8.approximate(graph, {8: 0}, time_limit=0.3, seed=0), b8.infer(graph, {8: 0}, [40])
    assert (found.exact, found.reliable) == (False, True)
    assert found.log_z_bounds == pytest.approx((exact.log_z, exact.log_z), abs=1e-7)
    assert abs(found[40][0] - exact[40][0]) < 4 * found.stderr[40][0]


@pytest.mark.parametrize("seed", range(3))
def test_more_entries_tighten_the_bounds_until_they_are_exact(seed):
    graph = clique(12, seed, zeros=0.1)
    for stages in None, np.ones(12, np.int64), np.arange(12) % 2:
        asked = None if stages is None else [graph.variables[at] for at in np.flatnonzero(stages)]
        truth = b8.infer(graph).log_z if stages is None else b8.most_probable(graph, None, asked).log_value
        loose, closer, whole = (buckets_of(graph, entries, stages=stages).log_bound for entries in (1, 2000, 1e6))
        assert loose > closer >= truth
        assert truth <= whole < truth + 1e-7


@pytest.mark.parametrize("seed", range(3))
def test_the_search_reaches_the_maximum_of_a_spin_glass(no_tree, seed):
    graph = clique(22, seed)
    found, best = b8.best_found(graph, time_limit=0.3, memory_limit=4e5), b8.most_probable(graph)
    assert found.log_value == pytest.approx(best.log_value)
    assert found.log_upper_bound >= best.log_value - 1e-9
    assert ("not proved best" in repr(found)) == (found.log_upper_bound > found.log_value)


def test_a_sum_too_large_is_a_labelled_lower_bound():
    graph, log_z, chance = magnet(50, 0.01, 0.02)
    found = b8.best_found(graph, None, [0], time_limit=0.1)
    assert (found.assignment, found.exact, found.is_value_exact) == ({0: 1}, False, False)
    assert found.log_value < log_z + np.log(chance) < found.log_upper_bound
    assert "lower bound" in found.quality


@pytest.mark.parametrize("seed", range(4))
def test_an_expansion_move_is_the_best_of_its_kind(seed):
    graph, start = potts(3, 3, seed), np.random.default_rng(seed).integers(3, size=9)
    moves = (np.where(mask, 2, start) for mask in itertools.product([False, True], repeat=9))
    best = max(log_weight(graph, states) for states in moves)
    assert log_weight(graph, Expansion(narrowed(graph)).moved(start, 2)) == pytest.approx(best)


def test_a_cut_on_several_labels_points_to_a_call_that_works():
    graph = potts(4, 3, 0)
    with pytest.raises(b8.ModelError, match="best_found"):
        b8.graph_cut(graph)
    assert b8.best_found(graph).assignment == b8.most_probable(graph).assignment


def test_gibbs_chains_say_when_they_disagree():
    with pytest.warns(RuntimeWarning, match="chains disagree.*approximate"):
        rows = b8.sample(magnet(30, 0.2, 0.03)[0], 100, seed=0, method="gibbs", burn_in=20)
    assert (len(rows), rows.attrs["reliable"]) == (100, False)
    assert rows.attrs["disagreement"] > 0.9
    mixed = b8.sample(magnet(30, 0.01, 0.03)[0], 3, seed=0, method="gibbs", burn_in=20).attrs
    assert (mixed["reliable"], mixed["chains"], mixed["r_hat"]) == (True, 8, pytest.approx(1, abs=0.05))


def test_samples_that_collapse_on_a_large_model_give_way_to_loopy_propagation(no_tree):
    field = b8.image_model(b8.flip_pixels(np.tri(8, 100, dtype=bool), 0.2, seed=0), beta=0.6, eta=0.6)
    found = b8.approximate(field, time_limit=0.4, memory_limit=1e5, seed=0)
    assert "runs disagree" in found.doubt
    assert abs(found.probabilities - b8.infer(field).probabilities).mean() < 0.01


def test_leaves_get_their_marginals_from_loopy_propagation_too(no_tree):
    rng, graph = np.random.default_rng(0), b8.FactorGraph()
    for row, column in np.ndindex(8, 100):
        parents = [(row - 1, column)] * (row > 0) + [(row, column - 1)] * (column > 0)
        graph.add_variable((row, column), 2)
        graph.add_conditional((row, column), parents, rng.dirichlet([2, 2], [2] * len(parents)))
    for cell in np.ndindex(7, 100):
        graph.add_factor([cell], np.exp(rng.normal(size=2)))
    found = b8.approximate(graph, time_limit=0.01, memory_limit=1e5, seed=0)
    assert not found.reliable
    assert abs(found.probabilities - b8.infer(graph).probabilities).mean() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_the_smallest_mini_buckets_pass_the_messages_of_loopy_propagation(seed):
    graph = clique(7, seed, strength=0.3, zeros=0.1)
    buckets = buckets_of(graph, 1)
    assert buckets.is_split
    np.testing.assert_allclose(buckets.loopy_marginals(Deadline(9)), b8.loopy_bp(graph).probabilities, atol=2e-3)


def test_a_large_constant_factor_gives_no_false_proof(no_tree):
    graph = clique(40)
    graph.add_factor([0], [1e12, 1e12], log=True)
    assert not b8.best_found(graph, time_limit=0.02, memory_limit=1e4).exact


def test_bounds_hold_when_large_logarithms_cancel(no_tree):
    for seed in range(6):
        graph, logs = b8.FactorGraph(), np.random.default_rng(seed).normal(size=2)
        for table in [1e12, 1e12], logs, [-1e12, -1e12]:
            graph.add_factor(["a"], table, log=True)
        low, high = b8.approximate(graph, time_limit=0.01).log_z_bounds
        assert low <= np.logaddexp(*logs) <= high


def test_notebooks_and_drawings_label_an_approximation(no_tree):
    found = b8.approximate(clique(4), time_limit=0.05, seed=0)
    assert f"{found.marginals[0][1]:.4g} ± {found.stderr[0][1]:.1g}" in found._repr_html_()
    assert "approximate" in b8.draw(found).dot


def test_a_start_too_improbable_to_compute_does_not_stop_the_search(no_tree):
    graph = clique(5)
    graph.add_factor([0, 1], [[-1e30, -1e30], [0, 1]], log=True)
    assert b8.best_found(graph, variables=[0], time_limit=0.05).assignment == {0: 1}


def test_the_joint_of_one_variable_is_not_an_estimate(no_tree):
    graph = clique(4)
    found = b8.approximate(graph, time_limit=0.05, seed=0)
    np.testing.assert_allclose(found.joint([0]), b8.enumerate_joint(graph)[0], rtol=1e-12)


def diagnosis(diseases, findings, causes):
    """Noisy-ORs with a leak, all seen on. Every set of diseases is possible."""
    rng, graph = np.random.default_rng(0), b8.FactorGraph()
    for disease in range(diseases):
        graph.add_conditional(disease, [], [0.97, 0.03])
    for finding in range(diseases, diseases + findings):
        graph.add_variable(finding, 2)
        graph.add_conditional(
            finding, rng.permutation(diseases)[:causes].tolist(), b8.NoisyOr(rng.random(causes), 0.001)
        )
    return graph, dict.fromkeys(range(diseases, diseases + findings), 1)


def test_the_chains_of_noisy_ors_stop_no_sample(no_tree, monkeypatch):
    (graph, evidence), draw, drawn = diagnosis(16, 30, 10), MiniBuckets.draw, []
    monkeypatch.setattr(MiniBuckets, "draw", lambda *given: drawn.append(draw(*given)) or drawn[-1])
    low, high = b8.approximate(graph, evidence, time_limit=0.1, memory_limit=1e4, seed=0).log_z_bounds
    assert all(samples and np.isfinite(samples.log_weights).all() for samples in drawn)
    assert -np.inf < low <= b8.enumerate_joint(graph, evidence).log_z <= high


def test_noisy_ors_are_not_written_out_past_the_memory_limit():
    (graph, evidence), limit = diagnosis(40, 12, 17), 1e7  # written out, they take 25 MB
    b8.best_found(graph, evidence, time_limit=0.05, memory_limit=limit)  # compiles
    tracemalloc.start()
    try:
        found = b8.best_found(graph, evidence, time_limit=0.05, memory_limit=limit)
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()
    assert found.log_value == pytest.approx(b8.infer(graph, evidence | found.assignment).log_z)


def test_the_lower_bound_holds_the_likeliest_states_and_only_where_it_must():
    """Holding a variable of the ladder would cost about ln 2, and save nothing."""
    graph, places = clique(18, strength=0.1), 18 + np.arange(200).reshape(2, 100)
    graph.add_factors(np.arange(18)[:, None], [0.9, 0.1])
    for one, other in (places[1:], places[:-1]), (places[:, 1:], places[:, :-1]):
        for _ in range(30):
            graph.add_factors(np.stack([one.ravel(), other.ravel()], 1), np.exp(0.01 * np.eye(2)))
    exact, model = b8.infer(graph), narrowed(graph).model
    possible = np.tile([1, 0], (218, 1))
    low = lower_bound(model, np.arange(218), model.variables, exact.probabilities, possible, Deadline(9), 2e5)
    assert exact.log_z - 2 < low < exact.log_z


@pytest.mark.parametrize("counts", [(), (1, 3)])
def test_a_model_without_factors_is_answered_in_no_memory(counts):
    graph = b8.FactorGraph()
    for name, count in enumerate(counts):
        graph.add_variable(name, count)
    low, high = b8.approximate(graph, time_limit=0, memory_limit=1).log_z_bounds
    assert low <= np.log(counts).sum() <= high
    best = b8.best_found(graph, time_limit=0, memory_limit=1)
    assert (best.exact, best.log_value) == (True, 0)


def test_a_huge_bound_is_still_a_bound_when_printed(no_tree):
    graph = clique(12)
    graph.add_factor([0], [-1e305, -1e305], log=True)
    found = b8.approximate(graph, time_limit=0.01)
    assert tuple(map(float, found.quality.split("from ")[-1].split(" to "))) == found.log_z_bounds
