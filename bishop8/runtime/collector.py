"""Pausing Python's cycle collector, which scans a growing heap of small objects again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Only the call that paused it starts it again, so calls may nest, and overlap in threads."""
    was_running = gc.isenabled()
    try:
        if was_running:
            gc.disable()
        yield
    finally:
        if was_running:
            gc.enable()
