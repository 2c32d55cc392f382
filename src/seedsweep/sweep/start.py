"""How worker processes start."""

import multiprocessing
import multiprocessing.forkserver
import os
import signal
import sys
from multiprocessing.context import BaseContext

# For workers, which read these as they start. One thread each, and freed memory is kept:
# returning it to the system makes every CNN update fault its pages in again.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
}


def start_fork_server() -> BaseContext | None:
    """Import torch once, in the background, for all workers to fork from.

    Only the command can use this: such workers import the main script again.
    """
    os.environ.update(WORKER_ENVIRONMENT)
    if sys.platform != "linux":  # Windows cannot fork, and macOS's libraries may crash after it
        return None
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["seedsweep.sweep.preload"])
    # It inherits these, and so outlasts its workers.
    previous = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGTERM, signal.SIGHUP)}
    multiprocessing.forkserver.ensure_running()
    for number, handler in previous.items():
        signal.signal(number, handler)
    return context
