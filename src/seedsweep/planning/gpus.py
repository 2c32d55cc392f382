"""Sharing the visible GPUs among workers. Only child processes open a CUDA context."""

import os
from multiprocessing.context import BaseContext

from seedsweep.errors import UserError
from seedsweep.planning.memory import USABLE_SHARE
from seedsweep.sweep.processes import new_worker


def _ask_torch() -> list[int]:
    import torch

    return [torch.cuda.mem_get_info(index)[0] for index in range(torch.cuda.device_count())]


def free_bytes(fork_server: BaseContext | None) -> dict[str, int]:
    """By the name that CUDA_VISIBLE_DEVICES knows each GPU by."""
    with new_worker(fork_server) as child:
        free = child.submit(_ask_torch).result()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else map(str, range(len(free)))
    return dict(zip(names, free, strict=False))


def share(free: dict[str, int], need: float, workers: int) -> list[str]:
    """A GPU for each worker that fits. They are dealt out in turn, so that all are used."""
    room = {name: int(USABLE_SHARE * size // need) for name, size in free.items()}
    if not any(room.values()):
        raise UserError(
            f"One seed needs {need / 1e9:,.1f} GB on a GPU, and the emptiest has "
            f"{max(free.values(), default=0) / 1e9:,.1f} GB free. "
            "Lower algo.buffer_size, or use device=cpu."
        )
    return [name for turn in range(workers) for name in free if room[name] > turn][:workers]
