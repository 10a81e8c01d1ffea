"""How time and memory grow from a large input to one ten times as large. Every job here should grow about ten times."""

import argparse
import tempfile
import time
import timeit
import tracemalloc
import warnings
from contextlib import chdir
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd

import bishop8 as b8

from .calls.inputs import built, measurements, random_tables
from .timing import milliseconds, print_header, print_row, unplanned

NODES, ROWS = 1000, 30_000


def by_nodes(count, rng):
    tables = list(random_tables(count, rng, most_parents=2))
    model, target = built(tables), f"node_{count // 2}"
    network, rows = b8.to_pgmpy(model), b8.sample(model, 200, seed=rng)
    case = {name: rows[name][0] for name in model.variables[5::10]}
    few = dict(list(case.items())[:: count // 50])
    yield "Building a network", lambda: built(tables).flat()
    yield "to_pgmpy", partial(b8.to_pgmpy, model)
    yield "infer, pgmpy model", lambda: b8.infer(network, case).to_frame()
    yield "prepare and infer", lambda: b8.prepare(model, list(case)).infer(case)
    yield "most_probable", partial(b8.most_probable, model, case)
    yield "loopy_bp", partial(b8.loopy_bp, model, case, max_iterations=10)
    yield "sample, given findings", partial(b8.sample, model, 100, case)
    yield "predict_proba", lambda: b8.prepare(model, targets=target).predict_proba(rows[list(case)])
    yield "fit", partial(b8.fit, nx.DiGraph(network.edges), rows)
    yield "d_separation", partial(b8.d_separation, network, "node_0", target, few)
    yield "triangulate", partial(b8.triangulate, model)
    yield "explain", lambda: b8.explain(model, few, target).findings
    yield "sensitivity", lambda: b8.sensitivity(model, few, target).to_frame()
    yield "rank_tests", partial(b8.rank_tests, model, few, target)
    yield "compare", partial(b8.compare, model, {"all": case, "few": few}, target)
    for kind in "bif", "xdsl", "net", "dne", "b8":
        yield f"write {kind}", partial(b8.write, model, f"{count}.{kind}")
        yield f"read {kind}", partial(b8.read, f"{count}.{kind}")
    gaussian = b8.GaussianNetwork()
    for name, parents, _, _ in tables:
        gaussian.add_node(name, {parent: rng.uniform(-0.6, 0.6) for parent in parents})
    yield "infer, Gaussian", lambda: b8.infer(b8.to_pgmpy(gaussian), dict.fromkeys(case, 1.0)).mean
    yield "sample, Gaussian, given findings", partial(b8.sample, gaussian, 100, dict.fromkeys(case, 1.0))


def by_rows(count, rng):
    model = built(random_tables(20, np.random.default_rng(0)))
    states, (numbers, kind) = b8.sample(model, count, seed=rng).astype(str), measurements(count, 6, rng)
    gapped, graph = numbers.mask(rng.random(numbers.shape) < 0.1), b8.to_pgmpy(model)
    pd.concat([states, gapped], axis=1).to_csv(path := f"{count}.csv", index=False)
    yield "read_table", partial(b8.read_table, path)
    yield "sample", partial(b8.sample, model, count)
    yield "predict_proba", lambda: b8.prepare(model, targets="node_5").predict_proba(states)
    yield "validate", lambda: b8.validate(model, states, "node_5").scores
    yield "fit, 3 steps of EM", partial(b8.fit, graph, states.mask(rng.random(states.shape) < 0.1), max_iterations=3)
    yield "learn_structure", partial(b8.learn_structure, states)
    yield "learn", partial(b8.learn, numbers.assign(kind=kind))
    yield "Classifier", lambda: b8.Classifier().fit(numbers, kind).predict_proba(numbers)
    yield "Regressor", lambda: b8.Regressor().fit(numbers.iloc[:, 1:], numbers["x0"]).predict(numbers.iloc[:, 1:])
    yield "Imputer", lambda: b8.Imputer().fit_transform(gapped)
    yield "Temporal.hmm and decode", lambda: b8.Temporal.hmm(numbers, 4, restarts=0, max_iterations=5).decode(numbers)
    level = pd.DataFrame({"y": rng.normal(size=count).cumsum() + rng.normal(size=count)})
    yield "Temporal.kalman and smooth", lambda: b8.Temporal.kalman(level, 1).smooth(level)


def cost(job):
    """The processor's seconds, without Python's collector, and the peak of Python's and NumPy's memory."""
    job = partial(unplanned(lambda _, own=job: own()), 0)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(timeit.repeat(job, timer=time.process_time, repeat=2, number=1)), peak


def rows_for(only):
    for jobs, count, what in (by_nodes, NODES, "nodes"), (by_rows, ROWS, "rows"):
        sizes = (jobs(times * count, np.random.default_rng(1)) for times in (1, 10))
        for (name, small), (_, large) in zip(*sizes, strict=True):
            if only in f"{name} {what}":
                small()  # loads the modules
                (time_before, peak_before), (seconds, peak) = cost(small), cost(large)
                yield seconds / time_before, f"{name}, {10 * count:,} {what}", seconds, peak, peak / peak_before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run only the jobs whose names hold this text")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = sorted(rows_for(parser.parse_args().only), reverse=True)
    print_header(["pandas"], "Job", "Time, ms", "Growth", "Peak, MB", "Growth")
    for growth, name, seconds, peak, peak_growth in rows:
        print_row(name, milliseconds(seconds), f"{growth:.1f}", f"{peak / 1e6:.0f}", f"{peak_growth:.1f}")


if __name__ == "__main__":
    main()
