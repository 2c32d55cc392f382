"""Refusing an evaluation that a trained policy could not take, or could never pass."""

from typing import Any

from seedsweep.config.run import Config
from seedsweep.core.task import Task, evaluation_cut
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World
from seedsweep.errors import UserError


def check(config: Config, trained: World, world: World) -> None:
    if (cut := config.eval.max_steps) and cut > evaluation_cut(config, world.task):
        raise UserError(
            f"eval.max_steps={cut} is past the time limit of {world.task.time_limit}, and can only "
            f"cut episodes shorter. To let them run longer, set eval.env.max_steps={cut}."
        )
    if config.eval.starts == "all" and not isinstance(world.dynamics, Mdp):
        raise UserError(
            "eval=all_starts needs a finite environment, such as line_world, frozen_lake or taxi. "
            "Use eval=greedy."
        )
    if _interface(world.task) != _interface(trained.task):
        raise UserError(
            f"eval.env changes the observations or actions ({', '.join(config.eval.env)}), "
            "so a policy trained without that change cannot act there."
        )
    if "info_keys" in config.eval.env:
        raise UserError("Training and evaluation share their columns: set env.info_keys.")
    if "protocol" in config.eval.env or "name" in config.eval.env:
        raise UserError("eval.env changes single keys, such as eval.env.sticky_probability.")


def _interface(task: Task) -> tuple[Any, ...]:
    categories = [feature.categories for feature in task.features]
    return task.actions, task.bounds, task.masked, task.picture, task.finite_horizon, categories


def check_threshold(config: Config, world: World) -> None:
    wanted, cut = config.eval_env.success.min_return, evaluation_cut(config, world.task)
    if isinstance(wanted, float) and wanted > (most := world.possible_returns(cut)[1]) + 1e-9:
        raise UserError(
            f"No episode can succeed: env.success.min_return is {wanted:g}, and the most that "
            f"{cut} steps can earn is {most:g}. Lower it, or set it to auto."
        )
