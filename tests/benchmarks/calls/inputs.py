"""What a topic yields, and the random inputs that several share. A `size` is 0, 1 or 2."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from peers import gum, leaf_evidence, to_agrum

import bishop8 as b8

SIZES = ["tiny", "middling", "large"]
CASES = 5
ENGINES = gum.LazyPropagation, gum.ShaferShenoyInference


class Call(NamedTuple):
    """The peer's time is the best of `theirs`. Their answers must agree with ours `within` this much, if it is set."""

    name: str
    peer: str
    ours: object
    theirs: list
    within: float = 0.0

    @property
    def on_pgmpy(self):
        return "pgmpy model" in self.name


def call(name, peer, ours, *theirs, within=0.0):
    return Call(name, peer, ours, list(theirs), within)


def random_tables(count, rng, most_parents=3):
    """(child, parents, states, table) for a network whose parents lie near their children, as in real ones."""
    names = [f"node_{at}" for at in range(count)]
    states = {name: [f"level_{at}" for at in range(rng.integers(2, 5))] for name in names}
    for at, name in enumerate(names):
        near = names[max(at - 10, 0) : at]
        parents = [near[each] for each in rng.permutation(len(near))[: rng.integers(1, most_parents + 1)]]
        shape = [len(states[parent]) for parent in parents]
        yield name, parents, states[name], rng.dirichlet(np.ones(len(states[name])), shape)


def built(tables):
    model = b8.FactorGraph()
    for name, parents, states, table in tables:
        model.add_variable(name, states)
        model.add_conditional(name, parents, table)
    return model


class Network:
    """One random network as each side holds it, with cases that observe the same variables."""

    def __init__(self, size, rng, counts=(7, 50, 600), most_findings=20):
        self.tables = list(random_tables(counts[size], rng))
        self.own = built(self.tables)
        self.pgmpy = b8.to_pgmpy(self.own)
        self.agrum, self.names = to_agrum(self.pgmpy), self.own.variables
        cases = leaf_evidence(self.pgmpy, CASES, int(rng.integers(1 << 30)))
        self.cases = [dict(itertools.islice(case.items(), most_findings)) for case in cases]
        self.observed = list(self.cases[0])
        self.hidden = [name for name in self.names if name not in self.observed]
        self.target = self.hidden[len(self.hidden) // 2]
        self.models = {"own model": self.own, "pgmpy model": self.pgmpy}

    def on_cases(self, job, *arguments):
        """A job that takes the next case each time, so that no side can answer from its last run."""
        cases = itertools.cycle(self.cases)
        return lambda: job(*arguments, next(cases))

    def engine(self, kind=gum.LazyPropagation, targets=()):
        engine = kind(self.agrum)
        engine.setNumberOfThreads(1)  # more are slower on networks as narrow as these
        for target in targets:
            engine.addTarget(target)
        return engine


def measurements(rows, columns, rng):
    """Numbers that depend on a class and on each other; and the class."""
    kind = rng.integers(3, size=rows)
    mixing = np.eye(columns) + np.triu(rng.normal(size=(columns, columns)) * (rng.random((columns, columns)) < 0.3), 1)
    values = rng.normal(size=(rows, columns)) @ mixing + rng.normal(size=(3, columns))[kind]
    return pd.DataFrame(values).add_prefix("x"), pd.Series(np.array(["red", "green", "blue"])[kind], name="kind")
