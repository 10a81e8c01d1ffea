import itertools
import re
import tracemalloc

import numpy as np
import pytest
from choosing import agrum_utility, chain, random_network, to_agrum, wildcatter
from peers import gum

import bishop8 as b8

pytestmark = pytest.mark.kernels


def test_the_oil_wildcatter():
    best = b8.decide(wildcatter())
    assert best.expected_utility == pytest.approx(22.5)
    assert best.policy["test"].item() == "yes"
    assert best.policy["drill"].to_dict() == {
        ("yes", "closed"): "yes", ("yes", "open"): "yes", ("yes", "diffuse"): "no", ("no", "none"): "yes",
    }  # fmt: skip
    assert best.utilities("test").loc["always"].tolist() == pytest.approx([22.5, 20])
    assert best.utilities("drill").loc["yes", "closed"].tolist() == pytest.approx([77.5, -10])
    assert best.value_of_information("oil", "drill") == pytest.approx(55 - 22.5)
    assert best.value_of_information("result", "drill") == best.value_of_information("test", "drill") == 0


def test_findings_and_decisions_already_made():
    best = b8.decide(wildcatter(), {"test": "yes", "result": "diffuse"})
    assert (best.expected_utility, list(best.policy), best.policy["drill"].item()) == (-10, ["drill"], "no")
    assert b8.decide(wildcatter(), {"drill": "yes"}).policy["test"].item() == "no"
    assert b8.decide(wildcatter(), {"oil": b8.OneOf("wet", "soaking")}).expected_utility == pytest.approx(110)


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"result": "open"}, "'result' cannot be known yet: the decision 'test' is still open"),
        ({"result": b8.OneOf("open", "closed")}, "'result' cannot be known yet"),
        ({"test": b8.OneOf("yes", "no")}, "'test' is a decision"),
        ({"test": "no", "result": "open"}, "impossible.*'result' = 'open'"),
        ({"fee": 0}, "no variable 'fee'"),
    ],
)
def test_evidence_that_is_refused(evidence, message):
    with pytest.raises(b8.EvidenceError, match=message):
        b8.decide(wildcatter(), evidence)


def test_questions_that_are_refused():
    best = b8.decide(wildcatter())
    for question, message in (
        (lambda: best.value_of_information("result", "test"), "'test' could affect it"),
        (lambda: best.value_of_information("drill", "test"), "not decided by then"),
        (lambda: best.utilities("oil"), "'oil' is a chance variable"),
        (lambda: b8.decide(wildcatter(), {"test": "no"}).utilities("test"), "already made"),
        (lambda: b8.decide(b8.example("asia")), "no utility"),
        (lambda: b8.decide(wildcatter(), memory_limit=-1), "memory_limit"),
        (lambda: b8.infer(wildcatter(), {"test": "no"}), "still open: 'drill'.*decide"),
        (lambda: b8.sample(wildcatter(), 1), "still open: 'test', 'drill'"),
    ):
        with pytest.raises(b8.ModelError, match=message):
            question()


def test_decisions_need_an_order_while_both_are_open():
    n = wildcatter()
    n.add_decision("insure", ["yes", "no"], knows=["test", "oil"])
    with pytest.raises(b8.ModelError, match="whether 'insure' or 'drill' is decided first"):
        b8.decide(n)
    # What is already made comes first, and what it knew is remembered.
    assert b8.decide(n, {"insure": "no"}).expected_utility == pytest.approx(55)


def test_pyagrum_agrees():
    for seed in range(40):
        n = random_network(seed)
        theirs = agrum_utility(gum, to_agrum(gum, n), list(n.decisions))
        assert b8.decide(n).expected_utility == pytest.approx(theirs), seed


@pytest.mark.parametrize("length", [30, 400])
def test_a_long_chain_needs_only_the_last_state(length):
    n, value = chain(length)
    best = b8.decide(n)
    assert best.expected_utility == pytest.approx(value, rel=1e-12)
    assert [table.index.names for table in best.policy.values()] == [[f"s{t}"] for t in range(length)]


def signals(count, seen):
    n = b8.DecisionNetwork()
    n.add_decision("act", ["go", "stay"], knows=[f"x{at}" for at in range(count) if seen])
    for at in range(count):
        n.add_conditional(f"x{at}", [], [0.25, 0.75])
        n.add_utility(f"u{at}", ["act", f"x{at}"], [[-2, 1], [0, 0]])
    return n


def test_many_utilities_stay_apart():
    assert b8.decide(signals(80, seen=False), memory_limit=1e6).expected_utility == pytest.approx(20)


def test_a_policy_too_large_is_refused_before_it_is_built():
    wide, modest = signals(80, seen=True), signals(22, seen=True)
    with pytest.raises(b8.TooLargeError, match=r"The policy for 'act' depends on 'x0'.* 1.21e\+24 rows"):
        b8.decide(wide)
    tracemalloc.start()
    try:
        with pytest.raises(b8.TooLargeError, match="4,194,304 rows"):
            b8.decide(modest, memory_limit=1e7)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_a_noisy_or_with_many_causes_is_not_expanded():
    n, causes = b8.DecisionNetwork(), [f"c{at}" for at in range(200)]
    for cause in causes:
        n.add_conditional(cause, [], [0.99, 0.01])
    n.add_decision("risk", 2)
    n.add_conditional("fault", [*causes, "risk"], b8.NoisyOr([0.5] * 201))
    n.add_utility("gain", "fault", [1, 0])
    assert b8.decide(n).utilities("risk").iloc[0].tolist() == pytest.approx([0.995**200, 0.5 * 0.995**200])


def test_evidence_rarer_than_any_float():
    n = b8.DecisionNetwork()
    n.add_conditional("h", [], [0.5, 0.5])
    for at in range(120):
        n.add_conditional(at, "h", [[0.001, 0.999], [0.00101, 0.99899]])
    n.add_decision("bet", 2)
    n.add_utility("gain", ["bet", "h"], [[1, -1], [-1, 1]])
    odds = 1.01**120
    assert b8.decide(n, dict.fromkeys(range(120), 0)).expected_utility == pytest.approx((odds - 1) / (odds + 1))


def test_a_huge_penalty_costs_the_other_options_no_digits():
    n = b8.DecisionNetwork()
    n.add_conditional("x", [], [0.5, 0.5])
    n.add_decision("d", ["forbidden", "fair", "good"])
    n.add_utility("u", ["d", "x"], [[-1e200, -1e200], [1e-9, 2e-9], [1e-9, 3e-9]])
    best = b8.decide(n)
    assert (best.policy["d"].item(), best.expected_utility) == ("good", pytest.approx(2e-9, rel=1e-14, abs=0))


def test_just_one_rule_fits_each_situation_and_it_gives_the_policy():
    for seed in range(25):
        best = b8.decide(random_network(seed))
        for decision, table in best.policy.items():
            rules = [(re.findall(r"(x\d+) = (\d|\(.*?\))", rule), int(rule[-1])) for rule in best.rules(decision)]
            for key, option in table.items():
                given = dict(zip(table.index.names, np.atleast_1d(key), strict=True))
                fitting = [then for terms, then in rules if all(str(given[name]) in states for name, states in terms)]
                assert fitting == [option]


def test_a_long_policy_prints_briefly_and_names_stay_text():
    n = b8.DecisionNetwork()
    for at in range(6):
        n.add_conditional(at, [], [0.5, 0.5])
    n.add_decision("<b>", 2, knows=range(6))
    parity = [sum(states) % 2 for states in itertools.product(range(2), repeat=7)]
    n.add_utility("u", [*range(6), "<b>"], np.reshape(parity, [2] * 7))
    best = b8.decide(n)
    assert (repr(best).count("if "), repr(best)[-3:], best.text().count("if ")) == (20, "...", 64)
    assert "<b>" not in best._repr_html_()


def bet(chance, stakes, fee=0):
    n = b8.DecisionNetwork()
    n.add_conditional("x", [], [chance / 100, (100 - chance) / 100])
    n.add_conditional("noise", "x", [[0.3, 0.7]] * 2)
    n.add_decision("d", ["pass", "bet"])
    n.add_utility("stakes", ["d", "x"], [[0, 0], stakes])
    n.add_utility("fee", "d", [0, -fee])
    return n


def test_an_even_bet_ties_with_passing():
    for chance in range(1, 100):
        for n in bet(chance, [100 - chance, -chance]), bet(chance, [100, 0], fee=chance):
            best = b8.decide(n)
            assert (best.expected_utility, best.policy["d"].item()) == (0, "pass"), chance


def test_noise_is_worth_exactly_nothing():
    for chance in range(1, 100):
        assert b8.decide(bet(chance, [70, 3])).value_of_information("noise", "d") == 0, chance


def test_the_rewards_of_a_markov_model_are_added_up_in_one_pass():
    rng, n, length = np.random.default_rng(0), b8.DecisionNetwork(), 300
    moves, rewards = rng.dirichlet(np.ones(3), (2, 3)), rng.normal(0, 10, (length, 2, 3))
    n.add_conditional(0, [], [0.2, 0.3, 0.5])
    n.add_decision("d", 2)
    value = np.zeros((2, 3))
    for t in range(length):
        n.add_conditional(t + 1, ["d", t], moves)
        n.add_utility(f"u{t}", ["d", t + 1], rewards[t])
        value = np.einsum("dij,dj->di", moves, rewards[-1 - t] + value)
    best, blind = b8.decide(n), value @ [0.2, 0.3, 0.5]
    assert best.utilities("d").iloc[0].tolist() == pytest.approx(blind)
    assert best.value_of_information(0, "d") == pytest.approx(value.max(axis=0) @ [0.2, 0.3, 0.5] - blind.max())
    assert len(best.problem.beliefs.folded(best.problem.utilities)) == 1


def test_breeding_pigs():
    """Lauritzen and Nilsson's (2001) problem, for a breeder who forgets nothing."""
    n = b8.DecisionNetwork()
    n.add_conditional("ill1", [], [0.1, 0.9])
    moves = [[[0.5, 0.5], [0.9, 0.1]], [[0.1, 0.9], [0.2, 0.8]]]
    for t in 1, 2, 3:
        n.add_conditional(f"test{t}", f"ill{t}", [[0.8, 0.2], [0.1, 0.9]])
        n.add_decision(f"treat{t}", ["yes", "no"], knows=f"test{t}")
        n.add_conditional(f"ill{t + 1}", [f"ill{t}", f"treat{t}"], moves)
        n.add_utility(f"cost{t}", f"treat{t}", [-100, 0])
    n.add_utility("price", "ill4", [300, 1000])
    assert b8.decide(n).expected_utility == pytest.approx(729.225)


def test_rounded_rows_give_the_expectation_that_infer_implies():
    n = b8.DecisionNetwork()
    n.add_conditional("a", [], [0.5, 0.5])
    n.add_conditional("b", "a", [[0.3333333] * 3, [0.2, 0.3, 0.5]])
    n.add_utility("u", "b", [0, 100, 200])
    assert b8.decide(n).expected_utility == pytest.approx(b8.infer(n)["b"] @ [0, 100, 200], rel=1e-13)


def test_an_intervention_leaves_the_other_decisions_open():
    with pytest.raises(b8.Bishop8Error, match=r"still open: 'drill'.*decide"):
        b8.infer(wildcatter(), do={"test": "no"})
