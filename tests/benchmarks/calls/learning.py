"""Fitting and searching on tables of states."""

import networkx as nx
from peers import gum
from pgmpy.structure_score import BDeu
from sklearn.naive_bayes import CategoricalNB

import bishop8 as b8

from .inputs import Network, call


def calls(size, rng):
    network = Network(size, rng, (6, 25, 60))
    table = b8.sample(network.own, (100, 2000, 20_000)[size], seed=rng).astype(str)
    graph = nx.DiGraph(network.pgmpy.edges)
    gapped = table[:2000].mask(rng.random(table[:2000].shape) < 0.1)
    table.to_csv("whole.csv", index=False)
    gapped.to_csv("gapped.csv", index=False, na_rep="?")

    def learner(path):
        """pyAgrum would write a DataFrame to a file first, so it is spared that."""
        found = gum.BNLearner(path, network.agrum)
        found.useBDeuPrior(1)
        return found

    def their_em():
        (found := learner("gapped.csv")).useEM(1e-12)
        found.EMsetMaxIter(5)
        return found.learnParameters(network.agrum.dag())

    def their_search():
        (found := gum.BNLearner("whole.csv")).useGreedyHillClimbing()
        found.useScoreBDeu()
        return found.learnDAG()

    def their_fit():
        return learner("whole.csv").learnParameters(network.agrum.dag())

    for kind, model in {"a graph": graph, **network.models}.items():
        yield call(f"fit, {kind}", "pyAgrum", lambda model=model: b8.fit(model, table), their_fit)
    yield call("fit, 5 steps of EM", "pyAgrum", lambda: b8.fit(graph, gapped, max_iterations=5, restarts=0), their_em)
    yield call("learn_structure", "pyAgrum's hill climb", lambda: b8.learn_structure(table), their_search)
    yield call("learn", "pyAgrum's MIIC", lambda: b8.learn(table), lambda: gum.BNLearner("whole.csv").learnBN())

    # The rows above start the peer from a file, which is its quickest way. Here both start from the DataFrame.
    def their_fit_of_a_frame():
        (found := gum.BNLearner(table, network.agrum)).useBDeuPrior(1)
        return found.learnParameters(network.agrum.dag())

    yield call("fit, both from a DataFrame", "pyAgrum", lambda: b8.fit(graph, table), their_fit_of_a_frame)
    yield call(
        "learn, both from a DataFrame",
        "pyAgrum's MIIC",
        lambda: b8.learn(table),
        lambda: gum.BNLearner(table).learnBN(),
    )

    families = [(name, list(graph.pred[name])) for name in graph]

    def total_score(kind):
        score = kind(table, equivalent_sample_size=1)
        return sum(score.local_score(name, tuple(parents)) for name, parents in families)

    yield call("BDe", "pgmpy's BDeu", lambda: total_score(b8.BDe), lambda: total_score(BDeu))

    label, numbered = network.target, table.apply(lambda column: column.str[-1].astype(int))
    rest = numbered.drop(columns=label)
    ours, theirs = b8.NaiveBayes(numbered, label), CategoricalNB().fit(rest, numbered[label])
    yield call(
        "NaiveBayes", "CategoricalNB", lambda: b8.NaiveBayes(numbered, label),
        lambda: CategoricalNB().fit(rest, numbered[label]),
    )  # fmt: skip
    yield call(
        "NaiveBayes.predict_proba",
        "CategoricalNB",
        lambda: ours.predict_proba(rest),
        lambda: theirs.predict_proba(rest),
    )
