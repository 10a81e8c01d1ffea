"""Message passing: grids beside PGMax, chains beside hmmlearn, scaling, and an LDPC code beside AFF3CT."""

import argparse
import multiprocessing
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from ldpc import frame_errors
from scipy.stats import binomtest

import bishop8 as b8

from . import machine
from .timing import median_seconds, milliseconds, print_header, print_row

ITERATIONS = 50
DAMPINGS = 0.0, 0.5
PEER_ITERATIONS = {2: 10, 8: 5}  # by the number of states
RATES = "Billion multiplications a second", "GB a second"
AFF3CT = {1.4: 0.498, 1.5: 0.188, 1.6: 0.0557, 1.7: 0.0106}


def grid_arrays(side, states):
    rng, index = np.random.default_rng(0), np.arange(side * side).reshape(side, side)
    links = np.r_[np.c_[index[:, :-1].ravel(), index[:, 1:].ravel()], np.c_[index[:-1].ravel(), index[1:].ravel()]]
    return rng.uniform(0.5, 2, (side * side, states)), links, rng.uniform(0.5, 2, (len(links), states, states))


def grid_graph(unary, links, tables):
    graph = b8.FactorGraph()
    graph.add_factors(np.arange(len(unary))[:, None], unary)
    graph.add_factors(links, tables)
    return graph


def flood(graph, damping=0.0):
    return b8.loopy_bp(graph, damping=damping, max_iterations=ITERATIONS, tolerance=0).to_array()


def flooding_work(unary, links, tables):
    """An iteration's multiplications, and the bytes that it cannot avoid reading or writing.

    A table's entry is used once each way. An entry of a link's two messages takes three running products and
    two scalings. The tables are read once, and each message is written once and read once.
    """
    entries = (len(unary) + links.size) * unary.shape[1]
    return 2 * tables.size + 5 * entries, 8 * (unary.size + tables.size + 4 * entries)


def rates(work, seconds):
    """Multiplications and bytes a second, each also as a share of what one core does at best."""
    limits = machine.multiplications_a_second(), machine.bytes_a_second()
    return [machine.with_share(n / seconds, limit) for n, limit in zip(work, limits, strict=True)]


def pgmax_seconds(python, unary, links, tables):
    """PGMax's time for an iteration with each damping, after checking that its answers are ours."""
    iterations = PEER_ITERATIONS[unary.shape[1]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "grid.npz"
        np.savez(path, unary=unary, links=links, tables=tables)
        script = Path(__file__).with_name("pgmax_peer.py")
        subprocess.run([python, script, path, *map(str, [iterations, *DAMPINGS])], check=True)
        with np.load(path) as answer:
            marginals, seconds = answer["marginals"], answer["seconds"]
    # PGMax holds the unary tables as evidence. Given so, ours takes the same steps, and need not converge to agree.
    pairs = b8.FactorGraph()
    for variable in range(len(unary)):
        pairs.add_variable(variable, unary.shape[1])
    pairs.add_factors(links, tables)
    evidence = {variable: b8.Likelihood(dict(enumerate(row))) for variable, row in enumerate(unary.tolist())}
    for damping, theirs in zip(DAMPINGS, marginals, strict=True):
        early, late = (
            b8.loopy_bp(pairs, evidence, damping=damping, max_iterations=most, tolerance=0).to_array()
            for most in (iterations, ITERATIONS)
        )
        np.testing.assert_allclose(early, theirs, atol=1e-5)
        np.testing.assert_allclose(flood(grid_graph(unary, links, tables), damping), late, atol=1e-5)
    return seconds / iterations


def grids(arguments):
    print_header(["numba"], "States", "Damping", "PGMax, ms an iteration", "bishop8", "Ratio", *RATES)
    for states in arguments.states:
        arrays = grid_arrays(300, states)
        graph = grid_graph(*arrays)
        peer = pgmax_seconds(arguments.pgmax_python, *arrays) if arguments.pgmax_python else [None] * len(DAMPINGS)
        for damping, theirs in zip(DAMPINGS, peer, strict=True):
            ours = median_seconds(lambda _, graph=graph, damping=damping: flood(graph, damping), 2) / ITERATIONS
            shown, ratio = (milliseconds(theirs), f"**{theirs / ours:.0f}**") if theirs else ("not run", "")
            print_row(states, damping, shown, milliseconds(ours), ratio, *rates(flooding_work(*arrays), ours))


def chains(_):
    """Both sides start from the symbols and the HMM's tables."""
    rng, peer = np.random.default_rng(0), CategoricalHMM(8, implementation="scaling")
    peer.startprob_, peer.transmat_ = rng.dirichlet(np.ones(8)), rng.dirichlet(np.ones(8), 8)
    peer.emissionprob_, symbols = rng.dirichlet(np.ones(10), 8), rng.integers(10, size=(1_000_000, 1))

    def chain():
        unary = peer.emissionprob_.T.take(symbols[:, 0], axis=0)
        unary[0] *= peer.startprob_
        return b8.Chain(unary, peer.transmat_)

    np.testing.assert_allclose(b8.sum_product(chain()).to_array(), peer.predict_proba(symbols), atol=1e-9)
    np.testing.assert_allclose(b8.max_sum(chain()).log_value, peer.decode(symbols)[0], rtol=1e-10)
    print_header(["numba", "hmmlearn"], "Task", "hmmlearn, ms", "bishop8", "Ratio", *RATES)
    # A pass is one read or write of an array with an entry for each state of each step. Looking up the symbols takes
    # one and the chain's copy two. Then the potentials are read twice, and messages written and read.
    entries = len(symbols) * peer.n_components
    for task, theirs, ours, products, passes in [
        ("All marginals", peer.predict_proba, b8.sum_product, 2 * peer.n_components + 4, 8),
        ("Viterbi", peer.decode, b8.max_sum, peer.n_components + 3, 7),
    ]:
        peer_time = median_seconds(lambda _, theirs=theirs: theirs(symbols), 2)
        our_time = median_seconds(lambda _, ours=ours: ours(chain()).to_array(), 2)
        achieved = rates((products * entries, 8 * passes * entries), our_time)
        print_row(task, milliseconds(peer_time), milliseconds(our_time), f"**{peer_time / our_time:.1f}**", *achieved)


def measure_grid(side):
    arrays = grid_arrays(side, 2)
    start = time.perf_counter()
    graph = grid_graph(*arrays)
    built = time.perf_counter() - start
    per_link = median_seconds(lambda _: flood(graph)) / ITERATIONS / len(arrays[1])
    return f"{built:.2f}", f"{1e9 * per_link:.1f}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f}"


def scaling(_):
    print_header(["numba"], "Binary grid", "Build, s", "ns a link and iteration", "Peak memory, GB")
    for side in 300, 1000:
        with multiprocessing.get_context("forkserver").Pool(1) as pool:  # a fresh process, for its peak memory
            print_row(f"{side} x {side}", *pool.apply(measure_grid, [side]))
    schedules = "flooding", "serial", "pending", "residual"
    print()
    print_header(["numba"], "Neighbours of a hub", *(f"{schedule}, ms" for schedule in schedules))
    for degree in 10_000, 100_000:
        star = b8.FactorGraph()
        star.add_factors(
            np.c_[np.full(degree, -1), np.arange(degree)], np.random.default_rng(0).uniform(1, 2, (degree, 2, 2))
        )
        times = [median_seconds(lambda _, s=s, star=star: b8.loopy_bp(star, schedule=s)) for s in schedules]
        print_row(f"{degree:,}", *map(milliseconds, times))


def ldpc(arguments):
    path = Path(os.environ["BISHOP8_CORPUS"]) / "alist" / "MACKAY_4000_8000.alist"
    print_header(["numba"], "Eb/N0, dB", "Frames", "Frame error rate", "95% interval", "AFF3CT")
    for seed, (decibels, published) in enumerate(AFF3CT.items()):
        test = binomtest(int(frame_errors(path, decibels, arguments.frames, seed)), arguments.frames)
        print_row(
            decibels,
            arguments.frames,
            f"{test.statistic:.4f}",
            "{:.4f} to {:.4f}".format(*test.proportion_ci()),
            published,
        )


def main():
    parts = {part.__name__: part for part in (scaling, grids, chains, ldpc)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--pgmax-python", help="the interpreter of an environment with pgmax==0.6.1 and jax==0.4.38")
    parser.add_argument("--states", type=int, nargs="+", choices=list(PEER_ITERATIONS), default=list(PEER_ITERATIONS))
    parser.add_argument("--frames", type=int, default=500)
    arguments = parser.parse_args()
    machine.print_limits()
    for name in arguments.parts:
        parts[name](arguments)
        print()


if __name__ == "__main__":
    main()
