"""Timing and reporting shared by the benchmarks."""

import multiprocessing
import platform
import resource
import statistics
import time
from importlib.metadata import version


def median_seconds(job, budget=0.5, fewest=3):
    """The median time of `job(repetition)`, after one untimed call, over about `budget` seconds."""
    job(0)
    times = []
    while len(times) < fewest or sum(times) < budget:
        start = time.perf_counter()
        job(len(times) + 1)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def unplanned(job):
    """The same job, made to convert and to plan afresh each time."""
    from bishop8.inference.exact.plan.planning import kept_trees
    from bishop8.interop.rereading import kept_snapshots

    def afresh(repetition):
        kept_trees.clear(), kept_snapshots.clear()
        return job(repetition)

    return afresh


def capped_seconds(job, seconds, memory=8 << 30):
    """The time of one call in a child process, or None if it passes either cap."""
    context = multiprocessing.get_context("fork")
    result = context.Value("d", -1.0)

    def timed():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        start = time.perf_counter()
        try:
            job()
        except (MemoryError, ValueError):  # numpy refuses the largest arrays with a ValueError
            return
        result.value = time.perf_counter() - start

    child = context.Process(target=timed)
    child.start()
    child.join(seconds)
    child.kill()
    child.join()
    return result.value if result.value >= 0 else None


def milliseconds(seconds):
    value = 1000 * seconds
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(packages, *columns):
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    print(f"Python {platform.python_version()}, {versions}; {multiprocessing.cpu_count()} cores\n")
    print_row(*columns)
    print_row("---", *["---:"] * (len(columns) - 1))
