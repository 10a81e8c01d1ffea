"""Times every call on a tiny, a middling and a large input, drawn afresh, and prints the worst ratio first."""

import argparse
import cProfile
import importlib
import logging
import pstats
import secrets
import tempfile
import time
import warnings
from contextlib import chdir
from statistics import geometric_mean

import numpy as np
from peers import gum

from ..timing import milliseconds, print_header, print_row
from .inputs import SIZES

TOPICS = [
    "questions", "rows", "graphs", "files", "learning", "numbers", "sequences", "others", "commands", "models",
    "chapter",
]  # fmt: skip
# A peer that is quicker than this is not raced. Our call must then be as quick, on one of our own models.
INSTANT = 50e-6
TURN = 0.003


def best_times(jobs, budget):
    """The jobs take turns, so that a busy spell slows all alike. A short one runs several times in its turn."""
    best, start = [np.inf] * len(jobs), time.perf_counter()
    for turn in range(1000):
        for at, job in enumerate(jobs):
            now = time.perf_counter()
            end = now + TURN
            while (before := now) < end:
                job()
                best[at] = min(best[at], (now := time.perf_counter()) - before)
        if time.perf_counter() - start > budget * (1 if turn >= 2 else 10):
            break
    return best


def measure(call, budget):
    """Our time and the peer's, once a first call has shown that both give the same answer."""
    ours, *theirs = (job() for job in (call.ours, *call.theirs))
    for answer in theirs if call.within else ():
        np.testing.assert_allclose(
            np.asarray(ours, float), np.asarray(answer, float), atol=call.within, err_msg=call.name
        )
    own, *others = best_times([call.ours, *call.theirs], budget)
    return own, min(others)


def profile(job, seconds=1):
    with cProfile.Profile() as profiler:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            job()
    pstats.Stats(profiler).strip_dirs().sort_stats("cumulative").print_stats(45)


def timed_calls(given):
    for topic in given.topics:
        for size in given.sizes:
            rng = np.random.default_rng([given.seed, TOPICS.index(topic), SIZES.index(size)])
            for call in importlib.import_module(f".{topic}", __package__).calls(SIZES.index(size), rng):
                if given.only not in call.name:
                    continue
                try:
                    yield call, size, *measure(call, given.budget)
                except gum.GumException as error:  # its most probable explanation fails on some networks
                    print(f"pyAgrum gave no answer for {call.name}, {size}: {error}")
                if given.profile:
                    profile(call.ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", default=TOPICS, help=", ".join(TOPICS))
    parser.add_argument("--sizes", nargs="+", default=SIZES, choices=SIZES)
    parser.add_argument("--only", default="", help="time only the calls whose names hold this text")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--budget", type=float, default=0.2, help="seconds for each call")
    parser.add_argument("--profile", action="store_true", help="also show where each of our calls spends its time")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = sorted(timed_calls(given), key=lambda row: row[3] / row[2])
    print(f"Seed {given.seed}.", end=" ")
    print_header(
        ["pandas", "pyagrum", "scikit-learn"], "Call", "Input", "Peer", "Ours, ms", "Peer's", "Ratio", "Missed"
    )
    misses = 0
    for call, size, own, other in rows:
        is_missed = own > other if other > INSTANT else own > INSTANT and not call.on_pgmpy
        misses += is_missed
        times = milliseconds(own), milliseconds(other)
        print_row(call.name, size, call.peer, *times, f"{other / own:.3g}", "missed" * is_missed)
    raced = [other / own for _, _, own, other in rows if other > INSTANT]
    print(f"\n{misses} of {len(rows)} calls miss. {len(raced)} take the peer over 50 microseconds.")
    if raced:
        print(f"Their ratios have a geometric mean of {geometric_mean(raced):.2f}.")


if __name__ == "__main__":
    main()
