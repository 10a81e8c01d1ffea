"""What one core of this machine can do at best, to stand beside the rates that the benchmarks reach."""

import time
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits


def _least_seconds(job):
    times = []
    for _ in range(7):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


@cache
def multiplications_a_second():
    """Of doubles, each with its addition, in a matrix product by BLAS."""
    side = 1000
    matrix, product = np.random.default_rng(0).random((2, side, side))
    with threadpool_limits(1):
        return side**3 / _least_seconds(lambda: np.matmul(matrix, matrix, out=product))


@cache
def bytes_a_second():
    """Read and written, in copying an array that is too large for the caches."""
    source, copy = np.ones((2, 1 << 25))
    return 2 * source.nbytes / _least_seconds(lambda: np.copyto(copy, source))


def with_share(rate, limit):
    """Billions a second, and their share of what one core can do."""
    return f"{rate / 1e9:.1f} ({rate / limit:.0%})"


def print_limits():
    print(
        f"One core does at best {multiplications_a_second() / 1e9:.1f} billion multiplications a second, "
        f"and moves {bytes_a_second() / 1e9:.1f} GB a second.\n"
    )
