"""A pool of threads that lend a hand to kernels.

Kernels release the GIL, so plain threads use every core. Unlike numba's `parallel=True`, this is safe when
called from several threads at once and in forked processes.
"""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from . import container

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Result = TypeVar("Result")

# In numbers read: a job below the first is not worth waking a thread, and a part below the second allows Ctrl-C.
WORTH_SHARING = 200_000
_LARGEST_PART = 1 << 24


def thread_count() -> int:
    """The environment's NUMBA_NUM_THREADS, or else the usable cores, within a container's quota."""
    given = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(int(given), 1) if given.isdecimal() else int(min(_usable_cores(), container.cores()))


@cache
def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor  # a small job never asks

    return ThreadPoolExecutor(max(thread_count() - 1, 1), thread_name_prefix="bishop8")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # the child has none of the pool's threads


def share(work: Callable[[], None], threads: int, stop: Callable[[], None]) -> None:
    """Run `work` here and on up to `threads - 1` idle helpers. Any one call can finish the whole job.

    If this thread is interrupted, `stop` must make the other calls return.
    """
    # A cancelled call stays in the pool's queue until a helper is free, and must not keep the job's arrays alive.
    helpers, job = [], [work]
    with suppress(RuntimeError):  # no thread can start, as when the interpreter is shutting down
        for _ in range(min(threads, thread_count()) - 1):
            helpers.append(_pool().submit(lambda: job[0]()))
    try:
        work()
    except BaseException:
        stop()
        raise
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        job.clear()


def map_ranges(job: Callable[[int, int], Result], start: int, stop: int, size: float) -> list[Result]:
    """Call `job(first, end)` on consecutive parts of a range, on all cores if `size` numbers are worth that."""
    if size < WORTH_SHARING or stop - start < 2:
        return [job(start, stop)]
    count = min(stop - start, max(2 * thread_count(), int(size) // _LARGEST_PART))
    bounds = [start + (stop - start) * part // count for part in range(count + 1)]
    waiting, results = deque(range(count)), {}

    def work() -> None:
        while True:
            try:
                part = waiting.popleft()
            except IndexError:
                return
            results[part] = job(bounds[part], bounds[part + 1])

    share(work, count, waiting.clear)
    return [results[part] for part in range(count)]
