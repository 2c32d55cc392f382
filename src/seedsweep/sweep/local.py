"""Seeds on this machine's cores. Each worker takes the next that waits, and a death costs one."""

import re
import signal
import sysconfig
from collections import deque
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

from seedsweep.errors import UserError
from seedsweep.store import modules, provenance
from seedsweep.store.work import WorkFolder
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.processes import new_worker

POLL_SECONDS = 0.2


def _run(job: Job) -> bool:
    from seedsweep.sweep.worker import run_job  # only workers import torch

    return run_job(job)


def run_local(
    jobs: list[Job],
    gpus: Sequence[str | None],
    context: Any,
    signals: list[int],
    on_poll: Callable[[], None],
) -> None:
    """There is a worker for each entry of `gpus`, which names the one that it may see."""
    work, waiting, unused = WorkFolder(jobs[0].root), deque(jobs), deque(gpus)
    held: dict[Any, str | None] = {}  # by worker
    imported: dict[Any, list[str]] = {}  # the user's files that each has run
    idle: list[Any] = []
    running: dict[futures.Future[bool], tuple[Job, Any]] = {}
    try:
        while running or (waiting and not signals):
            while waiting and (idle or unused) and not signals:
                if not idle:
                    idle.append(new_worker(context, unused[0]))
                    held[idle[0]] = unused.popleft()
                pool, variant = idle.pop(), waiting[0].variant
                if (
                    variant.runs_other_code
                    and (imported.get(pool) or variant.sources) != variant.sources
                ):
                    # Or another variant's modules would count among this one's inputs.
                    pool.shutdown(kill_workers=True)
                    unused.append(held.pop(pool))
                    continue
                job, imported[pool] = waiting.popleft(), imported.get(pool) or variant.sources
                running[pool.submit(_run, job)] = job, pool
            on_poll()
            if signals:
                work.ask_to_stop()
            if len(signals) > 1:
                return  # a second signal does not wait for the checkpoints
            for future in futures.wait(running, POLL_SECONDS, futures.FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                if (error := future.exception()) is None:
                    idle.append(pool)
                    if not future.result() and not signals:
                        signals.append(signal.SIGTERM)  # sent to a worker alone
                    continue
                pool.shutdown(kill_workers=True)
                unused.append(held.pop(pool))
                if isinstance(error, UserError | OSError):
                    raise error
                if not signals:
                    job.fail(_cause(error))
    finally:
        for pool in [*idle, *(pool for _, pool in running.values())]:
            pool.shutdown(kill_workers=pool not in idle)


def _cause(error: BaseException) -> str:
    if isinstance(error, futures.BrokenExecutor):
        codes = re.search(r"\{(.*?)\}", str(error))
        return f"its process died ({codes[1]})" if codes else "its process died"
    places = re.findall(r'File "(.*?)", line (\d+)', str(error.__cause__))
    # The user's own line, if there is one, says more than the library's that it called.
    libraries = (str(provenance.PACKAGE), sysconfig.get_path("stdlib"), "<")
    own = [p for p in places if not (p[0].startswith(libraries) or modules.is_installed(p[0]))]
    places = own or places
    return f"{type(error).__name__}: {error}" + (" ({}:{})".format(*places[-1]) if places else "")
