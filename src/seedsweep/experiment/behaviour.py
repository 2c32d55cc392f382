"""Showing what saved policies do: trajectories, a GIF, and the line world's greedy path."""

import itertools
from pathlib import Path

import pandas as pd

from seedsweep.config.experiment import Variant
from seedsweep.core import generators
from seedsweep.core.streams import Purpose, key
from seedsweep.core.task import Task
from seedsweep.envs import drawing
from seedsweep.envs.mdp import Mdp
from seedsweep.store import atomic, snapshots
from seedsweep.store.folder import file_name
from seedsweep.store.rows import as_text
from seedsweep.store.seeds import SeedFolder
from seedsweep.training.trainer import Trainer

MOST_FRAMES = 2000
SLOW_MS, QUICK_MS = 400, 40  # per frame, for finite environments and for the others


def _loaded(root: Path, variant: Variant, seed: int, **protocol: object) -> Trainer:
    config = variant.config.without_replay()
    changed = config.eval.model_copy(update=protocol)
    trainer = Trainer(config.model_copy(update={"eval": changed}), seed)
    snapshots.restore_policy(trainer.agent, SeedFolder(root, variant.key, seed))
    generators.seed(key(seed, Purpose.EVAL))
    return trainer


def _action_columns(task: Task) -> list[str]:
    return [f"action_{at}" for at in range(task.actions)] if task.is_continuous else ["action"]


def _observation_columns(task: Task) -> list[str]:
    """Of the observation that the action answered."""
    return [] if task.picture else [f"observation_{at}" for at in range(len(task.features))]


def write_trajectories(root: Path, seeds: list[tuple[Variant, int]], tasks: list[Task]) -> None:
    """One row per step, with the columns that any of the tasks needs."""
    actions = [name for task in tasks for name in _action_columns(task)]
    observations = [name for task in tasks for name in _observation_columns(task)]
    names = ["env", "variant", "seed", "episode", "step"]
    columns = list(dict.fromkeys([*names, *actions, "reward", *observations]))
    with atomic.replacing(root / "trajectories.csv") as out:
        out.write(",".join(columns).encode() + b"\n")
        for variant, seed in seeds:
            trainer = _loaded(root, variant, seed)
            task, count = trainer.agent.task, variant.config.eval.final_episodes or 1
            own_columns = [*names, "reward", *_action_columns(task), *_observation_columns(task)]
            parts = []
            for episode, path in enumerate(trainer.evaluator.trajectories(count)):
                labels = [as_text(variant.env), as_text(variant.name), seed, episode]
                taken = path.actions if task.is_continuous else path.actions.astype(int)
                steps = [range(len(taken)), path.rewards, *taken.T, *path.observations[:-1].T]
                parts.append(pd.DataFrame(dict(zip(own_columns, [*labels, *steps], strict=False))))
            rows = pd.concat(parts).reindex(columns=columns)
            rows.to_csv(out, header=False, index=False, lineterminator="\n")
            trainer.close()


def write_gif(root: Path, variant: Variant, seed: int) -> Path:
    trainer = _loaded(root, variant, seed)
    episode = next(trainer.evaluator.trajectories(1))
    trainer.close()
    drawn = drawing.frames(variant.config.eval_env, episode, key(seed, Purpose.LAYOUT))
    first, *rest = itertools.islice(drawn, MOST_FRAMES)
    duration = SLOW_MS if isinstance(trainer.eval_world.dynamics, Mdp) else QUICK_MS
    path = root / f"{file_name(f'{variant.env}-{variant.name}')}-{variant.key[:6]}-seed{seed}.gif"
    with atomic.replacing(path) as out:
        first.save(out, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    return path


def greedy_path(root: Path, variant: Variant, seed: int) -> str:
    """From position 0, which is the first of all the starts."""
    trainer = _loaded(root, variant, seed, policy="greedy", epsilon=None, starts="all")
    positions = next(trainer.evaluator.trajectories(1)).observations[:, 0].astype(int)
    return f"Greedy path of {variant.name}, seed {seed}: {', '.join(map(str, positions))}"
