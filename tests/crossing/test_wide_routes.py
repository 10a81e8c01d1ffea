"""The routes for wide models, forced on awkward small ones and checked against brute force."""

import itertools

import numpy as np
import pytest
from awkward import Case, cases
from scipy.stats import binom

import bishop8 as b8
from bishop8.inference.approximate import importance, rough, search, ties
from bishop8.inference.approximate.buckets import MiniBuckets
from bishop8.inference.exact.large import dividing, job
from bishop8.inference.exact.large.cutset import annealed, tree_along
from bishop8.inference.exact.plan import tree
from bishop8.inference.exact.plan.narrowing import narrow
from bishop8.inference.exact.plan.planning import question_given
from bishop8.inference.exact.questions import ranking
from bishop8.inference.exact.run import programs
from bishop8.model.evidence import resolve
from bishop8.runtime import deadline
from bishop8.runtime.deadline import Deadline

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("no_model_is_small")]


def check_sums(case, engine=b8.infer):
    if not case.is_possible:
        with pytest.raises(b8.ImpossibleEvidenceError):
            engine(case.graph, case.evidence)
        return
    for targets in None, case.targets:
        found = engine(case.graph, case.evidence, targets)
        assert found.log_z == pytest.approx(np.log(case.weights().sum()), abs=1e-9)
        for name in targets or case.names:
            np.testing.assert_allclose(found.marginals[name], case.posterior([name]), atol=1e-11)
    np.testing.assert_allclose(found.joint(case.targets), case.posterior(case.targets).ravel(), atol=1e-11)


def check_maxima(case, engine=b8.most_probable, subsets=True):
    for variables in [None, case.targets][: 1 + subsets]:
        if not case.is_possible:
            with pytest.raises(b8.ImpossibleEvidenceError):
                engine(case.graph, case.evidence, variables)
            continue
        found, table = engine(case.graph, case.evidence, variables), case.summed_to(variables or case.names)
        assert found.log_value == pytest.approx(np.log(table.max()), abs=1e-8)
        assert table[case.place(found.assignment, variables or case.names)] == pytest.approx(table.max(), rel=1e-8)


@pytest.fixture
def nothing_is_modest(monkeypatch):
    monkeypatch.setattr(programs, "_MODEST_WORK", -1)


def test_a_small_model_gets_exact_answers_at_once(monkeypatch):
    monkeypatch.undo()
    for case in cases(60, seed=169):
        check_sums(case, b8.approximate)
        check_maxima(case, b8.best_found)


def test_narrowing_changes_no_answer(nothing_is_modest):
    for case in cases(150, seed=160):
        check_sums(case)
        check_maxima(case)


def test_nor_does_narrowing_a_modest_job(monkeypatch):
    monkeypatch.setattr(programs, "work_worth_narrowing", lambda _: -1)
    for case in cases(150, seed=161):
        check_sums(case)


def test_any_cuts_and_any_slices_give_the_same_answer(nothing_is_modest, monkeypatch):
    rng = np.random.default_rng(0)

    def at_random(shapes, question, *_):
        tree = annealed(tree_along(shapes, question, None), 1e-4, 0.1, 1)
        top = dividing.Piece(list(range(len(shapes.child))), [], question.joint, tree.elimination.order, seconds=1e-3)
        if question.stages is None:
            results = tree.steps["out"][: tree.counts.eliminating_steps]
            top = dividing._cut(top, tree, [int(t) for t in results if t != tree.root and rng.random() < 0.4])
        is_open = tree.stages == (question.stages is not None)

        def sliced(piece):
            own = {v for f in piece.factors for v in shapes.scope[shapes.scope_start[f] : shapes.scope_start[f + 1]]}
            chosen = [
                int(v) for v in own.union(*(each.scope for each in piece.below)) if is_open[v] and rng.random() < 0.5
            ]
            count = int(shapes.cardinalities[chosen].prod())
            return piece._replace(below=list(map(sliced, piece.below)), sliced=tuple(chosen), slices=count)

        return dividing.Division(tree, sliced(top))

    monkeypatch.setattr(job, "plan_division", at_random)
    for case in cases(150, seed=161):
        check_sums(case)
        check_maxima(case)


def test_toulbar2_finds_the_maximum(nothing_is_modest, monkeypatch):
    pytest.importorskip("pytoulbar2")
    monkeypatch.setattr(dividing.Division, "fits", False)
    for case in cases(25, seed=162):
        check_maxima(case, subsets=False)


def test_the_search_finds_the_maximum_and_bounds_it(monkeypatch):
    monkeypatch.setattr(dividing.Division, "fits", False)
    monkeypatch.setattr(search.toulbar2, "obstacle", lambda *_: "it is not under test")
    monkeypatch.setattr(search, "BYTES_PER_ENTRY", 1e30)
    for case in cases(40, seed=163):
        for variables in (None, case.targets) * bool(case.is_possible):
            found = b8.best_found(case.graph, case.evidence, variables, time_limit=0.03)
            table = case.summed_to(variables or case.names)
            with np.errstate(divide="ignore"):
                value = np.log(table[case.place(found.assignment, variables or case.names)])
            assert found.log_value == pytest.approx(value, abs=1e-9)
            assert found.log_upper_bound >= np.log(table.max()) - 1e-9 * found.exact
            assert not found.exact or value == pytest.approx(np.log(table.max()), abs=1e-7)


def spins_with_soft_findings(seed):
    """14 fully linked spins. Two of the three asked about have soft evidence, as has one that is summed out."""
    rng, case = np.random.default_rng(seed), Case(states=dict.fromkeys(range(14), (0, 1)), targets=[0, 1, 2])
    for pair in itertools.combinations(range(14), 2):
        case.factors.append((pair, np.exp(rng.normal(0, 0.3) * np.array([[1, -1], [-1, 1]]))))
        case.graph.add_factor(*case.factors[-1])
    case.evidence = {0: b8.Likelihood({0: 1, 1: 0.9}), 1: b8.OneOf(0, 1), 7: b8.Likelihood({0: 3, 1: 0.2})}
    return case


def test_a_sum_that_follows_the_search_counts_only_the_chosen_states_likelihood(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(deadline, "_now", lambda: next(ticks) * 1e-3)
    case = spins_with_soft_findings(0)
    found = b8.best_found(case.graph, case.evidence, case.targets, time_limit=0.5, memory_limit=2000)
    table = np.log(case.summed_to(case.targets))
    assert found.is_value_exact
    assert found.log_value == pytest.approx(table[case.place(found.assignment, case.targets)], abs=1e-9)
    assert found.log_upper_bound >= table.max() - 1e-9


@pytest.mark.parametrize("memory_limit", [None, 4e4], ids=["whole", "sliced"])
def test_soft_evidence_on_an_asked_variable_counts_once_on_every_route(memory_limit):
    case = spins_with_soft_findings(1)
    given, limit = (case.graph, case.evidence), {"memory_limit": memory_limit}
    for variables in case.targets, case.names:
        table = case.summed_to(variables)
        for engine in b8.most_probable, b8.best_found:
            found = engine(*given, variables, time_limit=600, **limit)
            assert found.log_value == pytest.approx(np.log(table.max()), abs=1e-8)
            assert found.probability == pytest.approx(table.max() / table.sum())
        ranked = [each.log_value for each in b8.k_most_probable(*given, 4, variables)]
        np.testing.assert_allclose(ranked, np.log(np.sort(table, axis=None)[:-5:-1]))
    for engine in b8.infer, b8.approximate:
        found = engine(*given, case.targets, time_limit=600, **limit)
        assert found.log_z == pytest.approx(np.log(case.weights().sum()))
        np.testing.assert_allclose(found.joint(case.targets), case.posterior(case.targets).ravel())


def test_a_ranking_by_search_counts_soft_evidence_once(monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_JOINED", -1)
    for case in cases(60, seed=167):
        if case.is_possible:
            weights = np.sort(case.summed_to(case.targets), axis=None)[:-4:-1]
            found = [each.log_value for each in b8.k_most_probable(case.graph, case.evidence, 3, case.targets)]
            np.testing.assert_allclose(found, np.log(weights[weights > 0]), atol=1e-8)


@pytest.mark.parametrize("bytes_per_entry", [22, 1e30], ids=["whole buckets", "split buckets"])
def test_samples_and_bounds_hold_the_truth(monkeypatch, bytes_per_entry):
    monkeypatch.setattr(dividing.Division, "fits", False)
    monkeypatch.setattr(importance, "BYTES_PER_ENTRY", bytes_per_entry)
    monkeypatch.setattr(importance, "_FEWEST_SAMPLES", 400)
    monkeypatch.setattr(importance, "_MOST_SAMPLES", 400)
    ticks, misses = itertools.count(), []
    monkeypatch.setattr(deadline, "_now", lambda: next(ticks) * 1e-3)  # a busy machine draws as many samples
    for case in cases(60, seed=164):
        flat = case.graph.flat()
        arguments = flat, resolve(flat, case.evidence), None, Deadline(0.15), None, np.random.default_rng(0)
        try:
            found = importance.approximate(*arguments)
        except b8.ImpossibleEvidenceError:
            assert not case.is_possible
            continue
        low, high = found.log_z_bounds
        if not case.is_possible:
            assert (low, found.reliable) == (-np.inf, False)
            continue
        assert low <= np.log(case.weights().sum()) <= high
        for name in case.names:
            truth = case.posterior([name])
            assert not (found.reliable and found.marginals[name][truth == 0].any())
            np.testing.assert_allclose(found.marginals[name], truth, atol=0.15)
            misses += list(abs(found.marginals[name] - truth) > 3 * found.stderr[name] + 1e-12)
    assert np.mean(misses) < 0.1


def test_rough_answers_are_bounded_and_say_what_is_exact(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(deadline, "_now", lambda: next(ticks) * 1e-3)
    monkeypatch.setattr(rough, "can_plan", lambda *_: False)
    for case in cases(100, seed=168):
        if not case.is_possible:
            continue
        found, log_z = b8.approximate(case.graph, case.evidence, time_limit=0.05), np.log(case.weights().sum())
        assert found.log_z_bounds[0] - 1e-9 <= log_z <= found.log_z_bounds[1] + 1e-9
        assert found.reliable == found.exact
        for name in case.names * found.exact:
            np.testing.assert_allclose(found.marginals[name], case.posterior([name]), atol=1e-9)
        for variables in case.names, case.targets:
            best, table = b8.best_found(case.graph, case.evidence, variables, 0.001), case.summed_to(variables)
            weight = table[case.place(best.assignment, variables)]
            assert np.exp(best.log_value) <= weight * (1 + 1e-9)
            assert not best.is_value_exact or np.exp(best.log_value) == pytest.approx(weight, rel=1e-9, abs=0)
            assert best.log_upper_bound >= np.log(table.max()) - 1e-9


def test_a_tree_with_no_spare_room_gives_the_same_answer(monkeypatch):
    monkeypatch.setattr(tree, "_WORTH_COUNTING", -1)
    for case in cases(150, seed=169):
        check_sums(case)
        check_maxima(case)


def test_messages_between_whole_buckets_are_exact():
    for case in cases(100, seed=166):
        if case.is_possible:
            flat = case.graph.flat()
            findings = resolve(flat, case.evidence)
            found = narrow(flat, findings, question_given(findings, marginals=np.ones(len(flat.variables), bool)))
            tree = tree_along(found.model.shapes, found.question, None)
            marginals = MiniBuckets(found.model, tree, np.inf, Deadline(9)).loopy_marginals(Deadline(9))
            truth = np.concatenate([case.posterior([name]) for name in flat.variables.names])
            np.testing.assert_allclose(found.spread(marginals), truth, atol=1e-9)


@pytest.mark.parametrize("is_lowered", [False, True], ids=["as given", "in tables and pruned"])
def test_gibbs_sampling_in_one_block_is_exact(monkeypatch, is_lowered):
    buckets, calls = ties._buckets, itertools.count()

    def perhaps_refused(*arguments):
        if is_lowered and next(calls) % 2 == 0:
            raise ties._TooWideError
        return buckets(*arguments)

    monkeypatch.setattr(ties, "_buckets", perhaps_refused)
    monkeypatch.setattr(ties, "_components", lambda _, count: (1, np.zeros(count, int)))
    for number, case in enumerate(cases(100, seed=165)):
        if not case.is_possible:
            with pytest.raises(b8.ImpossibleEvidenceError):
                b8.sample(case.graph, 1, case.evidence, method="gibbs")
            continue
        rows = b8.sample(case.graph, 2000, case.evidence, number, method="gibbs", burn_in=0)
        counts, chances = np.zeros(case.weights().shape), case.posterior(case.names)
        np.add.at(counts, tuple(rows.iloc[:, at].cat.codes for at in range(len(case.names))), 1)
        assert min(binom.cdf(counts, 2000, chances).min(), binom.sf(counts - 1, 2000, chances).min()) > 1e-9
