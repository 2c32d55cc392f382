"""Seeds on this machine's cores. Each worker takes the next that waits, and a death costs one."""

import re
import signal
import sysconfig
from collections import deque
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from multiprocessing.context import BaseContext
from typing import Any

from seedsweep.errors import UserError
from seedsweep.store import provenance
from seedsweep.store.work import WorkFolder
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.processes import new_worker
from seedsweep.usercode import is_installed

POLL_SECONDS = 0.2


def _run(job: Job) -> bool:
    from seedsweep.sweep.preload import run_job  # only workers import torch

    return run_job(job)


@dataclass
class Slot:
    """The place of one worker, which is started when it is first needed."""

    gpu: str | None
    pool: Any = None
    sources: list[str] = field(default_factory=list)  # the user's files that it has run

    def submit(self, job: Job, fork_server: BaseContext | None) -> futures.Future[bool]:
        if job.variant.runs_other_code and self.sources not in ([], job.variant.sources):
            self.end(kill=True)  # or another variant's modules would count among this one's inputs
        self.pool = self.pool or new_worker(fork_server, self.gpu)
        self.sources = self.sources or job.variant.sources
        return self.pool.submit(_run, job)  # type: ignore[no-any-return]

    def end(self, kill: bool) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=kill)
        self.pool, self.sources = None, []


def run_local(
    jobs: list[Job],
    gpus: Sequence[str | None],
    fork_server: BaseContext | None,
    signals: list[int],
    on_poll: Callable[[], None],
) -> None:
    """There is a worker for each entry of `gpus`, which names the one that it may see."""
    work, waiting, idle = WorkFolder(jobs[0].root), deque(jobs), [Slot(gpu) for gpu in gpus[::-1]]
    running: dict[futures.Future[bool], tuple[Job, Slot]] = {}
    try:
        while running or (waiting and not signals):
            while waiting and idle and not signals:
                job, slot = waiting.popleft(), idle.pop()
                running[slot.submit(job, fork_server)] = job, slot
            on_poll()
            if signals:
                work.ask_to_stop()
            if len(signals) > 1:
                return  # a second signal does not wait for the checkpoints
            for future in futures.wait(running, POLL_SECONDS, futures.FIRST_COMPLETED).done:
                job, slot = running.pop(future)
                idle.append(slot)
                if (error := future.exception()) is None:
                    if not future.result() and not signals:
                        signals.append(signal.SIGTERM)  # sent to a worker alone
                    continue
                slot.end(kill=True)
                if isinstance(error, UserError | OSError):
                    raise error
                if not signals:
                    job.fail(_cause(error))
    finally:
        for slot in idle:
            slot.end(kill=False)
        for _, slot in running.values():
            slot.end(kill=True)


def _cause(error: BaseException) -> str:
    if isinstance(error, futures.BrokenExecutor):
        codes = re.search(r"\{(.*?)\}", str(error))
        return f"its process died ({codes[1]})" if codes else "its process died"
    places = re.findall(r'File "(.*?)", line (\d+)', str(error.__cause__))
    # The user's own line, if there is one, says more than the library's that it called.
    libraries = (str(provenance.PACKAGE), sysconfig.get_path("stdlib"), "<")
    own = [p for p in places if not (p[0].startswith(libraries) or is_installed(p[0]))]
    places = own or places
    return f"{type(error).__name__}: {error}" + (" ({}:{})".format(*places[-1]) if places else "")
