"""What the fork server does once, so that no worker has to."""

import gc

gc.disable()  # nothing made during imports is garbage

from numba.core.registry import cpu_target  # noqa: E402

import seedsweep.sweep.worker  # noqa: E402, F401

cpu_target.target_context.refresh()
gc.freeze()
gc.enable()
