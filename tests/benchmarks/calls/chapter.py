"""The chapter's own operations on graphs and models."""

from functools import partial

import networkx as nx
import numpy as np
from hmmlearn.hmm import CategoricalHMM
from peers import gum

import bishop8 as b8

from ..timing import unplanned
from .inputs import Network, call


def graphs(size, rng):
    network = Network(size, rng)
    own, theirs, given, (a, b) = network.own, network.agrum, network.observed, (network.target, network.hidden[0])
    moral = nx.moral_graph(dag := nx.DiGraph(own.edges))

    def their_separation():
        return not nx.has_path(nx.restricted_view(moral, given, ()), a, b)

    def their_ancestors():
        """pgmpy's own call gives a view that has no tables."""
        view, part = network.pgmpy.get_ancestral_graph([a]), type(network.pgmpy)()
        part.add_nodes_from(view), part.add_edges_from(view.edges)
        part.add_cpds(*(cpd.copy() for cpd in network.pgmpy.cpds if cpd.variable in view))

    def their_kind():
        return nx.is_directed_acyclic_graph(dag) and nx.is_forest(dag)

    for name, peer, ours, other in [
        ("moralize", "networkx", lambda: b8.moralize(own).number_of_edges(),
            lambda: nx.moral_graph(dag).number_of_edges()),
        ("to_undirected", "pgmpy", partial(unplanned(b8.to_undirected), network.pgmpy), network.pgmpy.to_markov_model),
        ("separation", "networkx", lambda: bool(b8.separation(moral, a, b, given)), their_separation),
        ("maximal_cliques", "networkx", partial(b8.maximal_cliques, moral), lambda: list(nx.find_cliques(moral))),
        ("ancestral_graph", "pgmpy", partial(b8.ancestral_graph, network.pgmpy, [a]),
            their_ancestors),
        ("graph_kind", "networkx", partial(b8.graph_kind, dag), their_kind),
        ("random_model", "pyAgrum", partial(b8.random_model, dag, 3, 0), lambda: gum.BayesNet(theirs).generateCPTs()),
        ("reverse_arc", "pyAgrum", partial(b8.reverse_arc, own, *network.names[:2]),
            lambda: gum.BayesNet(theirs).reverseArc(*network.names[:2])),
    ]:  # fmt: skip
        yield call(name, peer, ours, other)

    case = b8.sample(own, 1, seed=rng).iloc[0].drop(a).to_dict()

    def their_conditional():
        (engine := network.engine(targets=[a])).setEvidence(case)
        return engine.posterior(a).tolist()

    ours = partial(b8.blanket_conditional, own, a, case)
    yield call("blanket_conditional", "pyAgrum", ours, their_conditional, within=1e-9)

    def their_gibbs():
        (engine := gum.GibbsSampling(theirs)).setEvidence(network.cases[0])
        engine.setBurnIn(10), engine.setNbrDrawnVar(len(network.hidden)), engine.setMaxIter(100)
        engine.setEpsilon(0), engine.setMinEpsilonRate(0), engine.makeInference()

    ours = partial(b8.sample, own, 100, network.cases[0], 0, method="gibbs", burn_in=10)
    yield call("sample, by Gibbs", "pyAgrum", ours, their_gibbs)


def chain(size, rng):
    states, steps = [(2, 20), (5, 2000), (16, 100_000)][size]
    peer, seen = CategoricalHMM(states, n_features=4, implementation="scaling"), rng.integers(4, size=(steps, 1))
    peer.startprob_, peer.transmat_ = np.full(states, 1 / states), rng.dirichlet(np.ones(states), states)
    peer.emissionprob_ = rng.dirichlet(np.ones(4), states)

    def ours():
        return b8.Chain(peer.emissionprob_.T[seen[:, 0]], peer.transmat_)

    answers = lambda: b8.infer(ours()).to_array()  # noqa: E731
    yield call("infer, a Chain", "hmmlearn", answers, partial(peer.predict_proba, seen), within=1e-8)
    yield call("most_probable, a Chain", "hmmlearn", lambda: b8.most_probable(ours()), partial(peer.predict, seen))


def calls(size, rng):
    for topic in graphs, chain:
        yield from topic(size, rng)
