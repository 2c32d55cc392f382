"""All that a worker needs. A fork server imports it once, so that no worker has to."""

import gc

gc.disable()  # nothing made during imports is garbage

from numba.core.registry import cpu_target  # noqa: E402

from seedsweep.sweep.worker import run_job  # noqa: E402

__all__ = ["run_job"]

cpu_target.target_context.refresh()
gc.freeze()
gc.enable()
