"""Converting and editing models, and questions about those that are not plain Bayesian networks."""

from functools import partial

import numpy as np
import pandas as pd
from peers import gum, to_agrum

import bishop8 as b8

from ..timing import unplanned
from .inputs import ENGINES, Network, call


def conversions(size, rng):
    network = Network(size, rng)
    own, theirs, leaf = network.own, network.agrum, network.names[-1]
    # A network is converted once, so no snapshot of it is kept yet.
    yield call("from_pgmpy", "pgmpy's copy", partial(unplanned(b8.from_pgmpy), network.pgmpy), network.pgmpy.copy)
    yield call("to_pgmpy", "pgmpy's copy", partial(b8.to_pgmpy, own), network.pgmpy.copy)
    yield call("copy", "pyAgrum", own.copy, partial(gum.BayesNet, theirs))

    def our_removal():
        (model := own.copy()).remove_variable(leaf)
        return model.flat()

    yield call("A copy, then remove_variable", "pyAgrum", our_removal, lambda: gum.BayesNet(theirs).erase(leaf))

    labels = {
        "variable": [name for name in network.names for _ in own.states(name)],
        "state": [state for name in network.names for state in own.states(name)],
    }

    def their_frame(kind, case):
        """Joining what `topandas` gives takes over ten times as long."""
        (engine := network.engine(kind)).setEvidence(case)
        chances = [chance for name in network.names for chance in engine.posterior(name).tolist()]
        return pd.DataFrame({**labels, "probability": chances})

    ours = network.on_cases(lambda case: b8.infer(own, case).to_frame())
    yield call("infer, then to_frame", "pyAgrum", ours, *(network.on_cases(their_frame, kind) for kind in ENGINES))


def noisy(size, rng):
    count = (3, 10, 18)[size]
    priors, weights = rng.uniform(0.05, 0.3, count), rng.uniform(0.3, 0.9, count)
    ours, theirs, causes = b8.FactorGraph(), gum.BayesNet(), [f"cause_{at}" for at in range(count)]
    theirs.addNoisyORCompound(gum.LabelizedVariable("effect", "", 2), 0)
    for name, prior, weight in zip(causes, priors, weights, strict=True):
        ours.add_conditional(name, [], [1 - prior, prior])
        theirs.add(name, 2)
        theirs.cpt(name)[:] = [1 - prior, prior]
        theirs.addWeightedArc(name, "effect", weight)
    ours.add_conditional("effect", causes, b8.NoisyOr(weights))

    def their_answer():
        (engine := gum.LazyPropagation(theirs)).setNumberOfThreads(1)
        engine.addTarget(causes[0]), engine.setEvidence({"effect": 1})
        return engine.posterior(causes[0])[1]

    our_answer = lambda: b8.infer(ours, {"effect": 1}, causes[:1])[causes[0]][1]  # noqa: E731
    yield call("infer, a noisy-OR", "pyAgrum", our_answer, their_answer, within=1e-9)


def undirected(size, rng):
    width, length = (2, 4, 8)[size], (3, 12, 60)[size]
    ours, theirs, names = b8.FactorGraph(), gum.MarkovRandomField(), [f"x{at}" for at in range(width * length)]
    for name in names:
        theirs.add(name, 2)
    across = [(at, at + 1) for at in range(len(names)) if (at + 1) % width]
    for link in [*across, *((at, at + width) for at in range(len(names) - width))]:
        scope, table = [names[at] for at in link], rng.uniform(0.5, 1.5, (2, 2))
        ours.add_factor(scope, table)
        theirs.addFactor(scope)
        theirs.factor(scope)[:] = table.T.copy() if theirs.factor(scope).names == tuple(scope) else table

    def their_answers():
        (engine := gum.ShaferShenoyMRFInference(theirs)).setNumberOfThreads(1)
        engine.setEvidence({"x0": 1})
        return [engine.posterior(name)[1] for name in names]

    def our_answers(model):
        found = b8.infer(model, {"x0": 1}).marginals
        return [found[name][1] for name in names]

    for kind, model in {"own model": ours, "pgmpy model": b8.to_pgmpy(ours)}.items():
        yield call(f"infer, undirected, {kind}", "pyAgrum", partial(our_answers, model), their_answers, within=1e-9)


def trees(size, rng):
    """The chapter's own algorithms, which need a tree."""
    count, ours = (7, 50, 600)[size], b8.FactorGraph()
    for at in range(count):
        ours.add_variable(f"x{at}", list("abc"))
        parents = [f"x{rng.integers(at)}"] if at else []
        ours.add_conditional(f"x{at}", parents, rng.dirichlet(np.ones(3), [3] * len(parents)))
    theirs, case = to_agrum(b8.to_pgmpy(ours)), {f"x{count - 1}": "a"}

    def their_answers(kind):
        (engine := kind(theirs)).setNumberOfThreads(1)
        engine.setEvidence(case)
        return [engine.posterior(name)[0] for name in ours.variables]

    peers = [partial(their_answers, kind) for kind in ENGINES]
    our_answers = lambda: b8.sum_product(ours, case).to_array()[:, 0]  # noqa: E731
    yield call("sum_product", "pyAgrum", our_answers, *peers, within=1e-9)
    yield call("approximate, on a tree", "pyAgrum", lambda: b8.approximate(ours, case).marginals, *peers)
    # pyAgrum's most probable explanation fails on these trees, so its sums stand in for its maxima.
    for name, job in [
        ("max_sum", lambda: b8.max_sum(ours, case).assignment),
        ("best_found, on a tree", lambda: b8.best_found(ours, case).assignment),
        ("k_most_probable, two", lambda: [each.assignment for each in b8.k_most_probable(ours, case, 2)]),
    ]:
        yield call(name, "pyAgrum's posteriors", job, *peers)


def calls(size, rng):
    for topic in conversions, noisy, undirected, trees:
        yield from topic(size, rng)
