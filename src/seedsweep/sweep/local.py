"""Jobs on this machine's cores. Each worker is a pool of its own, so one death costs one job."""

import importlib
import os
import re
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent import futures
from typing import Any

import loky
import psutil

from seedsweep.errors import UserError
from seedsweep.store.work import WorkFolder
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.signals import STOP_SIGNALS
from seedsweep.sweep.start import WORKER_ENVIRONMENT

POLL_SECONDS = 0.2


def _adopt(parent: int) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()


def _leave_with(parent: int) -> None:
    try:
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    finally:
        os._exit(1)


def _run(job: Job) -> bool:
    return bool(importlib.import_module("seedsweep.sweep.worker").run_job(job))


def run_local(
    jobs: list[Job], workers: int, context: Any, signals: list[int], on_poll: Callable[[], None]
) -> None:
    def new_pool() -> Any:
        start = {"context": context} if context else {"env": WORKER_ENVIRONMENT}
        return loky.ProcessPoolExecutor(1, initializer=_adopt, initargs=(os.getpid(),), **start)

    work, waiting = WorkFolder(jobs[0].root), deque(jobs)
    idle: list[Any] = []
    running: dict[futures.Future[bool], tuple[Job, Any]] = {}
    try:
        while running or (waiting and not signals):
            while waiting and len(running) < workers and not signals:
                job, pool = waiting.popleft(), idle.pop() if idle else new_pool()
                running[pool.submit(_run, job)] = job, pool
            on_poll()
            if signals:
                work.ask_to_stop()
            if signals.count(signal.SIGINT) > 1:
                return  # a second Ctrl-C does not wait for the checkpoints
            for future in futures.wait(running, POLL_SECONDS, futures.FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                if (error := future.exception()) is None:
                    idle.append(pool)
                    if not future.result() and not signals:
                        signals.append(signal.SIGTERM)  # sent to a worker alone
                    continue
                pool.shutdown(kill_workers=True)
                if isinstance(error, UserError | OSError):
                    raise error
                if not signals:
                    waiting.extendleft(job.after_crash(_cause(error)))
    finally:
        for pool in [*idle, *(pool for _, pool in running.values())]:
            pool.shutdown(kill_workers=pool not in idle)


def _cause(error: BaseException) -> str:
    if isinstance(error, futures.BrokenExecutor):
        codes = re.search(r"\{(.*?)\}", str(error))
        return f"its process died ({codes[1]})" if codes else "its process died"
    places = re.findall(r'File "(.*?)", line (\d+)', str(error.__cause__))
    return f"{type(error).__name__}: {error}" + (" ({}:{})".format(*places[-1]) if places else "")
