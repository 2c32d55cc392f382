"""Refusing settings that this machine, or this config, cannot honour."""

import shutil

from seedsweep.config.run import Config, Settings
from seedsweep.errors import UserError, require_extra
from seedsweep.store.reuse import budget_dependence


def check_tools(settings: Settings) -> None:
    slurm = settings.executor == "slurm"
    if slurm:
        require_extra("slurm", "This run", "submitit")
    if settings.tensorboard:
        require_extra("tensorboard", "This run", "tensorboard")
    if settings.wandb:
        require_extra("wandb", "This run", "wandb")
    if slurm and not shutil.which("sbatch"):
        raise UserError("executor=slurm needs sbatch, which is not on this machine's PATH.")


def check_can_continue(config: Config) -> None:
    if needs := budget_dependence(config):
        raise UserError(
            "keep_checkpoint=true has no effect where a schedule depends on the budget, as a "
            f"larger one could not continue the run. It needs: {'; '.join(needs)}."
        )
