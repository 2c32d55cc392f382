"""Turning Ctrl-C, SIGTERM and a lost terminal into a request to stop at the next safe moment."""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Iterator

# Windows has no SIGHUP.
STOP_SIGNALS = tuple(s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP"))
ECHO_SECONDS = 0.1  # a closing terminal, like `timeout`, sends its signal twice in a row


@contextlib.contextmanager
def catching(*numbers: int) -> Iterator[list[int]]:
    """Collect these signals in a list, in place of their usual effect."""
    received: list[int] = []
    latest = -math.inf

    def receive(number: int, frame: object) -> None:
        nonlocal latest
        if number not in received or time.monotonic() > latest + ECHO_SECONDS:
            received.append(number)
            latest = time.monotonic()

    if threading.current_thread() is not threading.main_thread():
        numbers = ()  # Python delivers signals to the main thread alone
    previous = {n: signal.signal(n, receive) for n in numbers if not _is_under_nohup(n)}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _is_under_nohup(number: int) -> bool:
    return signal.Signals(number).name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN


def _default_handlers_in_child() -> None:
    """An environment's own processes must end when it tells them to."""
    for number in signal.valid_signals():
        if getattr(signal.getsignal(number), "__module__", "").startswith("seedsweep."):
            default = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
            signal.signal(number, default)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_default_handlers_in_child)
