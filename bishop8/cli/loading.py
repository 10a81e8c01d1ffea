"""Imports are most of a short command's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from ..runtime.collector import without_cycle_collection


@contextmanager
def importing() -> Iterator[None]:
    """Modules last as long as the process, so the cycle collector is kept from searching them, now and later."""
    with without_cycle_collection():
        yield
        gc.freeze()
