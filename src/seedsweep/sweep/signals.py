"""Turning Ctrl-C and SIGTERM into a request to stop at the next safe moment."""

import contextlib
import signal
import threading
from collections.abc import Iterator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def catching(*numbers: int) -> Iterator[list[int]]:
    """Collect these signals in a list, in place of their usual effect."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        numbers = ()  # Python delivers signals to the main thread alone
    previous = [signal.signal(n, lambda number, _: received.append(number)) for n in numbers]
    try:
        yield received
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
