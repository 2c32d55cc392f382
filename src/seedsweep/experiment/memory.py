"""How much memory a seed needs, estimated before anything is allocated."""

from itertools import pairwise

from seedsweep.config.algos import DqnConfig, NeuralConfig, TabularConfig
from seedsweep.config.run import Config
from seedsweep.core.binning import Binning
from seedsweep.core.records import EPISODE
from seedsweep.core.task import Task, copies, frame_slots, history
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World

WORKER_BYTES = 500e6  # Python, torch and Numba
SEED_BYTES = 1e6  # logs and buffered rows
PYTHON_ENV_BYTES = 1e6  # one copy; an emulator is the largest that we ship
FLOAT = 4


def per_seed(config: Config, world: World, training: bool = True) -> float:
    config = config if training else without_replay(config)
    task, algo = world.task, config.algo
    total = SEED_BYTES + copies(config) * history(config, task) * (2 * task.width + 4) * FLOAT
    total += (copies(config) + 5) * PYTHON_ENV_BYTES if world.make else 0
    total += frame_slots(config, task) * task.picture.frame_bytes if task.picture else 0
    episodes = max(config.eval.episodes or 0, config.eval.final_episodes or 0)
    if config.eval.starts == "all" and isinstance(world.dynamics, Mdp):
        episodes *= len(world.dynamics.starts)
    total += episodes * 3 * EPISODE.itemsize
    if isinstance(algo, TabularConfig):
        total += Binning(algo, task).rows * ((1 + algo.double) * task.actions + 1) * 8
    if isinstance(algo, NeuralConfig):
        total += _network(algo, task, copies(config) * history(config, task))
    return total


def _network(algo: NeuralConfig, task: Task, kept: int) -> float:
    inputs, convolved = task.inputs, 0
    if task.picture:
        channels, height, width = task.picture.input_shape
        inputs, convolved = height * width // 2, height * width * (channels + 4)
    widths = [inputs, *algo.hidden, task.actions]
    towers = 2 if algo.value_head else 1
    parameters = towers * sum((a + 16) * (b + 16) for a, b in pairwise(widths))
    rows = kept
    if isinstance(algo, DqnConfig):
        rows = algo.batch_size if algo.replay else algo.train_every
    activations = max(rows, 64) * (towers * sum(width + 16 for width in widths) + convolved)
    # Weights, gradient, two moments and a target; activations and their gradients.
    return FLOAT * (6 * parameters + 2 * activations)


def without_replay(config: Config) -> Config:
    """For an agent that only acts."""
    if not isinstance(config.algo, DqnConfig):
        return config
    return config.model_copy(update={"algo": config.algo.model_copy(update={"buffer_size": 1})})
