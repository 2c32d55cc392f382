"""Worker processes that never outlive the command. Each is a pool of one, so it dies alone."""

import contextlib
import os
import signal
import threading
import time
from multiprocessing.context import BaseContext
from typing import Any

import loky
import psutil

from seedsweep.core.signals import STOP_SIGNALS
from seedsweep.sweep.start import WORKER_ENVIRONMENT


def new_worker(fork_server: BaseContext | None, gpu: str | None = None) -> Any:
    start = {"context": fork_server} if fork_server else {"env": WORKER_ENVIRONMENT}
    return loky.ProcessPoolExecutor(1, initializer=_adopt, initargs=(os.getpid(), gpu), **start)


def _adopt(parent: int, gpu: str | None) -> None:
    if gpu is not None:  # CUDA reads this when it is first used, and not when torch is imported
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    for number in STOP_SIGNALS:  # the parent passes them on, at a safe moment
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()


def _leave_with(parent: int) -> None:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
    os._exit(1)
