"""Removing temporary files when the process is told to end, which by default skips every `finally`."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]
_pending: list[tuple[int, Callable[[], object]]] = []


def _end(number: int, _frame: object) -> None:
    for process, clean_up in _pending[::-1]:
        if process == os.getpid():  # a forked child leaves its parent's files alone
            with suppress(OSError):
                clean_up()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process survives its own signal


@contextmanager
def if_terminated(clean_up: Callable[[], object]) -> Iterator[None]:
    """Call `clean_up` before a signal ends the process within this block.

    A signal that the program handles or ignores is left to it. Python lets only the main thread catch one.
    """
    is_main = threading.current_thread() is threading.main_thread()
    caught = [number for number in _SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    _pending.append(entry := (os.getpid(), clean_up))
    try:
        for number in caught:
            signal.signal(number, _end)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
        _pending.remove(entry)
