"""What is kept from one call to the next, such as trees and indexes, never shows in an answer."""

import copy
import gc
import multiprocessing
import pickle
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import bishop8 as b8
from bishop8.inference.exact.plan.planning import kept_trees
from bishop8.model import draft
from bishop8.model.base import snapshot
from bishop8.runtime.recent import Recent

pytestmark = [pytest.mark.kernels, pytest.mark.lowest]  # pandas' private methods differ by version


def random_rows(rng, model, child, parents):
    return rng.dirichlet(np.ones(len(model.states(child))), [len(model.states(parent)) for parent in parents])


@pytest.mark.parametrize("seed", range(5))
def test_every_answer_follows_the_latest_edit(seed):
    rng, model = np.random.default_rng(seed), b8.random_model(nx.path_graph("abcdef", nx.DiGraph), 3, seed)
    names, evidence, graph = model.variables, {"f": 1, "b": 0}, nx.path_graph("abcdef", nx.DiGraph)
    for _ in range(12):
        child = names[at := rng.integers(6)]
        parents = list(graph.pred[child]) if rng.random() < 0.5 else rng.permutation(names[:at])[:2].tolist()
        model.set_conditional(child, parents, random_rows(rng, model, child, parents))
        graph.remove_edges_from(list(graph.in_edges(child)))
        graph.add_edges_from((parent, child) for parent in parents)
        expected = b8.enumerate_joint(model, evidence)
        for name in "ad":
            np.testing.assert_allclose(b8.infer(model, evidence, name)[name], expected[name])
        assert bool(b8.d_separation(model, "a", "d", evidence)) == nx.is_d_separator(graph, "a", "d", {"f", "b"})
        assert set(b8.markov_blanket(model, "c")) == set(nx.moral_graph(graph)["c"])
        assert b8.count_parameters(model) == sum(2 * 3**degree for _, degree in graph.in_degree)


def test_a_pgmpy_table_edited_in_place_is_seen_even_if_it_can_no_longer_be_pruned():
    network = b8.example("asia")
    before = b8.infer(network, targets="smoke").log_z
    network.get_cpds("dysp").values *= 1 + 5e-7
    assert b8.infer(network, targets="smoke").log_z - before == pytest.approx(5e-7, rel=1e-3)
    network.get_cpds("smoke").values[:] = 0.2, 0.8
    assert b8.infer(network, targets="smoke")["smoke"].tolist() == pytest.approx([0.2, 0.8])


def swap_states(network, old, new):
    for cpd in network.cpds:
        if "asia" in cpd.state_names:
            assert cpd.state_names["asia"] == old
            cpd.state_names["asia"] = list(new)


IN_PLACE = {
    "an entry": lambda n: n.get_cpds("tub").values.__setitem__((slice(None), 0), [0.3, 0.7]),
    "a bad entry": lambda n: n.get_cpds("tub").values.__setitem__((0, 0), -1),
    "another array": lambda n: setattr(n.get_cpds("smoke"), "values", np.array([0.125, 0.875], np.float32)),
    "a shape": lambda n: setattr(n.get_cpds("dysp"), "values", n.get_cpds("dysp").values.reshape(2, 4)),
    "the same bytes": lambda n: setattr(n.get_cpds("smoke"), "values", n.get_cpds("smoke").values.view(np.int64)),
    "an order of states": lambda n: n.get_cpds("xray").state_names["xray"].reverse(),
    "equal states": lambda n: swap_states(n, [0, 1], [False, True]),
    "an order of parents": lambda n: n.get_cpds("dysp").variables.append(n.get_cpds("dysp").variables.pop(1)),
    "an arrow": lambda n: n.add_edge("asia", "smoke"),
    "no arrow": lambda n: n.remove_edge("asia", "tub"),
    "a node": lambda n: n.add_node("new"),
    "no node": lambda n: n.remove_node("xray"),
    "no table": lambda n: n.remove_cpds("xray"),
    "a family": lambda n: n.add_cpds(b8.to_cpd(b8.NoisyOr([0.5], 0.1, "yes"), "xray", ["either"], n.states)),
    "a title": lambda n: n.nodes["tub"].update(title="Tuberculosis"),
    "a label": lambda n: n.nodes["lung"]["state_labels"].update(yes="Cancer"),
    "a case": lambda n: n.graph.update(saved_findings={"trip": {"xray": "yes"}}),
}


@pytest.mark.parametrize("edit", IN_PLACE)
def test_a_pgmpy_network_that_was_asked_often_answers_as_its_copy_after_any_edit(edit):
    def outcome(network):
        try:
            flat = snapshot(network)
        except b8.ModelError as error:
            return str(error)
        return repr((flat.variables.states, flat.variables.documentation, b8.infer(network).probabilities.tolist()))

    swap_states(network := b8.example("asia"), ["yes", "no"], [0, 1])
    network.nodes["lung"]["state_labels"] = {"yes": "Ill"}
    before = outcome(network)
    assert snapshot(network) is snapshot(network)
    IN_PLACE[edit](network)
    assert before != outcome(network) == outcome(copy.deepcopy(network))


def test_new_numbers_in_a_table_reach_no_earlier_plan_or_copy():
    model = b8.example("asia", pgmpy=False)
    plans = []
    for chance in 0.1, 0.2, 0.3:
        model.set_conditional("smoke", [], [0.9, 0.1])
        model.set_conditional("smoke", [], [chance, 1 - chance])
        plans.append((b8.prepare(model), model.copy(), chance))
    for plan, other, chance in plans:
        assert plan.infer()["smoke"]["yes"] == b8.infer(other)["smoke"]["yes"] == pytest.approx(chance)


def test_new_numbers_for_one_of_several_tied_tables_leave_the_others():
    pair = b8.FactorGraph()
    pair.add_conditional(("x", 0), [], [1, 0])
    pair.add_conditional(("x", 1), [("x", 0)], [[0, 1], [1, 0]])
    model = b8.FactorGraph.from_flat(b8.Temporal(pair).snapshot().unrolled(4))
    model.set_conditional(("x", 2), [("x", 1)], [[1, 0], [0, 1]])
    assert [b8.infer(model)["x", step][1] for step in range(4)] == [0, 1, 1, 0]


def test_a_kept_tree_gives_the_same_bits_as_a_new_one():
    network, evidence = b8.example("alarm"), {"BP": "LOW"}
    first, again = (b8.infer(network, evidence).probabilities for _ in range(2))
    assert len(kept_trees) == 1
    assert first.tobytes() == again.tobytes()


def test_changing_a_result_changes_no_later_one():
    plan, row = b8.prepare(b8.example("asia"), targets="lung"), pd.DataFrame({"xray": ["yes"]})
    series, frame, rows = plan.infer()["lung"], plan.predict_proba(row), b8.sample(b8.example("asia"), 2, seed=0)
    series.index.name, frame.columns.names, rows.columns.name = "mine", ["my", "own"], "mine"
    series.iloc[0] = frame.iloc[0, 0] = 7
    assert plan.infer()["lung"].index.name == "lung"
    assert plan.infer()["lung"].sum() == pytest.approx(plan.predict_proba(row).iloc[0].sum()) == 1
    assert plan.predict_proba(row).columns.names == ["target", "state"]
    assert b8.sample(b8.example("asia"), 2).columns.name is None


@pytest.mark.parametrize("states", [("low", "high"), (3, 5)])
def test_labels_changed_in_place_reach_no_later_result(states):
    (model := b8.FactorGraph()).add_conditional("x", [], dict.fromkeys(states, 0.5))
    plan = b8.prepare(model)

    def labels():
        rows, chances = b8.sample(model, 2), plan.predict_proba(pd.DataFrame(index=[0]))
        return plan.infer()["x"].index, rows.columns, rows["x"].cat.categories, chances.columns.levels[0]

    expected = [index.tolist() for index in labels()]
    for at, index in enumerate(labels()):
        for array in index.values, index.array, *[np.asarray(index)] * (at < 3):
            with suppress(ValueError):  # newer pandas refuses
                array[0] = 7 if index.dtype.kind == "i" else "mine"
    assert [index.tolist() for index in labels()] == expected


def test_results_behave_as_those_that_pandas_makes():
    network = b8.example("asia")
    post, wide = b8.infer(network), b8.random_model(nx.empty_graph(150, nx.DiGraph), 2, 0)
    results = [post["lung"], post.joint(["lung", "tub"]), b8.rank_tests(network, {}, "lung"), b8.sample(wide, 3)]
    results += [b8.sensitivity(network, {}, "lung").to_frame(), b8.explain(network, {"xray": "yes"}, "lung").findings]
    for result in results:
        plain = type(result)(result.to_dict())
        plain.index.names = result.index.names
        assert result.equals(pickle.loads(pickle.dumps(result)))
        assert result.T.to_dict() == plain.T.to_dict()
        earlier, other = result.copy(), result.iloc[-1]
        result.iloc[0] = other
        assert result.iloc[1:].equals(earlier.iloc[1:])
        assert not result.equals(earlier) or len(result) == 1
    post.joint(["lung", "tub"]).index.set_names("mine", level=0, inplace=True)
    assert post.joint(["lung", "tub"]).index.names == ["lung", "tub"]
    assert post.joint(["lung", "tub"])["yes", "no"] == pytest.approx(0.055 * (1 - 0.0104))


def test_naming_the_rows_of_a_prediction_leaves_the_table_alone():
    table = pd.DataFrame({"xray": ["yes"]})
    plan = b8.prepare(b8.example("asia"))
    for method in plan.predict, plan.predict_proba, plan.log_likelihood:
        method(table).index.name = "mine"
    assert table.index.name is None


@pytest.mark.parametrize("state", [float("nan"), pd.NaT, None])
def test_a_state_that_looks_like_a_gap_is_read_alike_in_few_rows_and_many(state):
    (model := b8.FactorGraph()).add_conditional("x", [], {state: 0.2, "other": 0.8})
    plan, table = b8.prepare(model), pd.DataFrame({"x": pd.Series([state, "other"] * 300, dtype=object)})
    assert plan.log_likelihood(table[:2]).tolist() == pytest.approx(plan.log_likelihood(table)[:2].tolist())


def test_equal_states_of_other_types_get_their_own_labels():
    for states in (0, 1), (False, True), (0.0, 1.0):
        (model := b8.FactorGraph()).add_variable("x", states)
        assert list(map(repr, b8.infer(model)["x"].index.tolist())) == list(map(repr, states))
        assert type(b8.sample(model, 1)["x"].tolist()[0]) is type(states[0])


def test_a_verdict_explains_the_graph_as_it_was_asked():
    network = b8.example("asia")
    verdict, blanket = b8.d_separation(network, "asia", "smoke"), b8.markov_blanket(network, "asia")
    words = b8.d_separation(network.copy(), "asia", "smoke").explain()
    network.add_edge("asia", "smoke")
    assert verdict.explain() == words
    assert not verdict.graph.has_edge("asia", "smoke")
    assert not blanket.graph.has_edge("asia", "smoke")
    assert not b8.d_separation(network, "asia", "smoke")


def test_changing_the_graph_of_a_verdict_changes_no_later_one():
    model = b8.example("asia", pgmpy=False)
    graph = b8.d_separation(model, "asia", "smoke", parameters="xray").graph
    graph.add_edge("asia", "smoke")
    graph.nodes["asia"]["title"] = "Mine"
    assert (again := b8.d_separation(model, "asia", "smoke"))
    assert not any(data for _, data in again.graph.nodes(data=True))


def test_changing_the_labels_in_a_blankets_graph_changes_no_later_one():
    model = b8.example("asia", pgmpy=False)
    model.nodes["asia"]["state_labels"], model.graph["saved_findings"] = {"yes": "Went"}, {"trip": {"asia": "yes"}}
    graph = b8.markov_blanket(model, "asia").graph
    graph.nodes["asia"]["state_labels"].clear(), graph.graph["saved_findings"].clear()
    again = b8.markov_blanket(model, "asia").graph
    assert again.nodes["asia"]["state_labels"] == {"yes": "Went"}
    assert again.graph["saved_findings"] == {"trip": {"asia": "yes"}}


@pytest.mark.parametrize("link", [("xray", "asia"), ("smoke", "smoke")])
def test_a_cycle_that_pgmpy_let_in_is_named(link):
    nx.DiGraph.add_edge(network := b8.example("asia"), *link)
    with pytest.raises(b8.ModelError, match=f"directed cycle: .*{link[0]}"):
        b8.d_separation(network, "asia", "smoke")


def test_a_verdict_on_a_view_of_a_network_can_be_pickled():
    verdict = b8.d_separation(b8.example("asia").subgraph(["tub", "either", "lung"]), "tub", "lung", "either")
    loaded = pickle.loads(pickle.dumps(verdict))
    assert loaded.path == ["tub", "either", "lung"]
    assert set(loaded.graph.edges) == {("tub", "either"), ("lung", "either")}


@pytest.mark.parametrize("as_pgmpy", [False, True])
def test_nothing_kept_holds_a_model_alive(as_pgmpy):
    model = b8.example("asia", pgmpy=as_pgmpy)
    b8.infer(model), b8.d_separation(model, "asia", "smoke"), b8.count_parameters(model)
    values = weakref.ref(snapshot(model).values)
    del model
    gc.collect()
    assert values() is None


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_few_rows_get_the_answers_of_many(kind):
    network, rng = b8.example("asia"), np.random.default_rng(0)
    table = b8.sample(network, 500, seed=0).astype(object).drop(columns="lung")
    table.loc[3, ["tub", "either"]] = "yes", "no"  # impossible
    table.loc[5, "xray"] = " YES"
    table[20:] = table[20:].mask(rng.random((480, 7)) < 0.3)
    table, plan = table.astype(kind), b8.prepare(network, targets=["lung", "bronc"])
    with pytest.warns(RuntimeWarning, match="probability zero"):
        whole = plan.predict_proba(table)
    for first, end in (0, 3), (4, 20), (18, 24), *((row, row + 1) for row in range(20, 30)):
        pd.testing.assert_frame_equal(plan.predict_proba(table[first:end]), whole[first:end], rtol=1e-12)
    logs = plan.log_likelihood(table[:5])
    pd.testing.assert_series_equal(logs, plan.log_likelihood(table)[:5], rtol=1e-12)
    assert logs.attrs["impossible_rows"] == [3]


def test_a_tie_goes_to_the_first_state_in_one_row_as_in_many():
    (model := b8.FactorGraph()).add_conditional("cause", [], [0.5, 0.5])
    for sign in range(6):
        model.add_conditional(sign, ["cause"], [[0.7, 0.3], [0.3, 0.7]])
    plan, table = b8.prepare(model, targets="cause"), pd.DataFrame(np.indices([2] * 6).reshape(6, -1).T)
    majority = (table.sum(axis=1) > 3).astype(int).tolist()
    assert plan.predict(table)["cause"].tolist() == majority
    assert [plan.predict(table[row : row + 1])["cause"].item() for row in range(64)] == majority


def test_the_oldest_entries_go_once_the_weights_pass_the_limit():
    recent = Recent(10)
    for key, weight in ("a", 4), ("b", 4), ("b", 5), ("c", 3):
        recent.keep(key, key, weight)
    assert list(recent) == ["b", "c"]
    assert recent.keep("d", "huge", 11) == "huge"
    assert not recent


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_process_forked_while_a_thread_keeps_something_can_keep_more():
    recent, is_inside = Recent(10), threading.Event()

    class SlowKey:
        def __hash__(self):
            is_inside.set()
            time.sleep(0.03)
            return 0

    (thread := threading.Thread(target=recent.keep, args=(SlowKey(), 0))).start()
    is_inside.wait()
    (child := multiprocessing.get_context("fork").Process(target=recent.keep, args=("a", 0))).start()
    child.join(30), child.kill(), thread.join()
    assert child.exitcode == 0


def test_threads_that_ask_a_new_model_at_once_count_each_factor_once(monkeypatch):
    model = b8.FactorGraph()
    model.add_factor("x", [2, 1])

    def slowly(function):
        return lambda *given: time.sleep(0.02) or function(*given)

    monkeypatch.setattr(draft, "_together", slowly(draft._together))
    monkeypatch.setattr(draft.Factors, "joined", slowly(draft.Factors.joined))
    with ThreadPoolExecutor(3) as pool:
        answers = [each.marginals["x"][0] for each in pool.map(b8.infer, [model] * 3)]
    assert [*answers, b8.infer(model).marginals["x"][0]] == pytest.approx([2 / 3] * 4)


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_model_is_copied_whole_when_a_snapshot_is_made_meanwhile(monkeypatch, is_edited):
    model = b8.FactorGraph()
    model.add_factor("gone", [0.5, 0.5])
    if is_edited:
        model.remove_variable("gone")
    model.add_factor("x", [2, 1])

    def interrupted(reals, memo):
        model.flat()  # as another thread could, halfway through the copying
        return reals

    monkeypatch.setattr(draft.Reals, "__deepcopy__", interrupted, raising=False)
    other = copy.deepcopy(model)
    other.add_factor("x", [1, 1])
    assert b8.infer(other).marginals["x"][0] == pytest.approx(2 / 3)
