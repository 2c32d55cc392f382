"""How much memory a seed needs, estimated before anything is allocated."""

from dataclasses import replace
from itertools import pairwise

from seedsweep.config.algos import (
    DqnConfig,
    NeuralConfig,
    OwnConfig,
    PpoConfig,
    ReinforceConfig,
    ReplayConfig,
    RolloutConfig,
    TabularConfig,
    TwinCriticConfig,
)
from seedsweep.config.run import Config
from seedsweep.core.binning import Binning
from seedsweep.core.records import EPISODE
from seedsweep.core.task import UNLIMITED, Task, num_envs
from seedsweep.envs.mdp import Mdp
from seedsweep.envs.world import World

WORKER_BYTES = 500e6  # Python, torch and Numba
SEED_BYTES = 1e6  # logs and buffered rows
PYTHON_ENV_BYTES = 1e6  # one copy; an emulator is the largest that we ship
CUDA_BYTES = 1e9  # a worker's context and cuDNN's workspace
TREE_BYTES = 32  # per transition, at most, for its priority
FLOAT = 4
USABLE_SHARE = 0.9  # of the memory that is free


def per_seed(config: Config, world: World, training: bool = True) -> float:
    config = config if training else config.without_replay()
    task, algo = _with_memory(config, world.task), config.algo
    copies, kept = num_envs(config), _kept_per_copy(config, task)
    total = SEED_BYTES + copies * kept * task.row_size * FLOAT
    if isinstance(algo, DqnConfig) and algo.prioritised:
        total += copies * kept * TREE_BYTES
    if world.make:
        total += (copies + 5) * PYTHON_ENV_BYTES
    episodes = max(config.eval.episodes or 0, config.eval.final_episodes or 0)
    if config.eval.starts == "all" and isinstance(world.dynamics, Mdp):
        episodes *= len(world.dynamics.starts)
    total += episodes * 3 * EPISODE.itemsize
    if isinstance(algo, TabularConfig):
        total += Binning(algo, task).rows * ((1 + algo.double) * task.actions + 1) * 8
    return total + _frames_and_network(config, task)  # a checkpoint brings a GPU's share here too


def on_gpu(config: Config, world: World) -> float:
    return CUDA_BYTES + _frames_and_network(config, _with_memory(config, world.task))


def _with_memory(config: Config, task: Task) -> Task:
    return replace(task, memory=config.algo.memory) if isinstance(config.algo, PpoConfig) else task


def _frames_and_network(config: Config, task: Task) -> float:
    copies, kept, algo = num_envs(config), _kept_per_copy(config, task), config.algo
    frames = task.picture.slots(copies, kept) * task.picture.frame_bytes if task.picture else 0
    return frames + (_network(algo, task, copies * kept) if isinstance(algo, NeuralConfig) else 0)


def _kept_per_copy(config: Config, task: Task) -> int:
    match algo := config.algo:
        case ReplayConfig(buffer_and_batch=(size, _)) | OwnConfig(buffer_size=size):
            return -(-min(size, config.steps or UNLIMITED) // algo.num_envs)
        case RolloutConfig():
            return algo.rollout_steps
        case ReinforceConfig():
            return min(algo.max_rollout, task.time_limit or UNLIMITED)
    return 0


def _network(algo: NeuralConfig, task: Task, kept: int) -> float:
    inputs, convolved = task.input_shape[0], 0
    if task.picture:
        channels, height, width = task.input_shape
        maps, patches = (0.5, 4) if task.picture.is_large else (16, 9 * channels + 16)
        inputs, convolved = int(height * width * maps), height * width * (channels + patches)
    gru = [3 * task.memory] * 2 if task.memory else []
    widths = [inputs, *algo.hidden, *gru, task.actions * algo.outputs_per_action]
    towers = 3 if isinstance(algo, TwinCriticConfig) else 2 if algo.value_head else 1
    if isinstance(algo, DqnConfig) and algo.noisy:
        towers *= 2
    parameters = towers * sum((a + 16) * (b + 16) for a, b in pairwise(widths))
    rows = kept
    if isinstance(algo, ReplayConfig):
        rows = algo.buffer_and_batch[1]
    elif isinstance(algo, OwnConfig):
        rows = algo.batch_size
    pairs = 0
    if isinstance(algo, DqnConfig) and algo.distribution == "quantile":
        pairs = algo.quantiles**2
    activations = max(rows, 64) * (towers * sum(width + 16 for width in widths) + convolved + pairs)
    # Weights, gradients, moments, a target and activations, and more copies while it is traced.
    return FLOAT * (14 * parameters + 8 * activations)
