"""Refusing keys that the user set and that can have no effect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from seedsweep.config.algos import (
    DqnConfig,
    EpochsConfig,
    EpsilonConfig,
    NeuralConfig,
    PolicyGradientConfig,
    PpoConfig,
    ReinforceConfig,
    ReplayConfig,
    RolloutConfig,
    SacConfig,
    TabularConfig,
    Td3Config,
)
from seedsweep.config.envs import GymConfig, MinAtarConfig
from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config
from seedsweep.envs.world import World
from seedsweep.errors import UserError

Reasons = Iterator[tuple[str, str]]  # keys, separated by spaces, and why they do nothing


def idle_keys(config: Config, world: World) -> dict[str, str]:
    """Each key that does nothing in this config, and why."""
    algo = config.algo
    found: dict[str, str] = {}
    if not (isinstance(algo, NeuralConfig) and algo.agent):  # an own agent may read any key
        for names, reason in _algorithm(config, world):
            found |= {f"algo.{name}": reason for name in names.split()}
    if not isinstance(algo, NeuralConfig) and config.device == "cuda":
        found["device"] = f"for {algo.name}, which has no network"
    if isinstance(config.env, GymConfig) and config.env.compiled and world.make:
        found["env.compiled"] = f"on {config.env.id}, which has no compiled form"
    if isinstance(config.env, MinAtarConfig):
        found["env.id"] = "on MinAtar, where env.game chooses"
    return found


def check(variants: Sequence[Variant], idle: Sequence[dict[str, str]]) -> None:
    """A key that several variants share need only do something in one of them."""
    reasons = defaultdict(list)
    for variant, own in zip(variants, idle, strict=True):
        for key, source in variant.given.items():
            reasons[source, key].append(own.get(key))
    for (source, key), found in reasons.items():
        if all(found):
            raise UserError(f"In {source}: {key} has no effect {found[0]}. Remove it.")


def _algorithm(config: Config, world: World) -> Reasons:
    algo = config.algo
    if isinstance(algo, EpsilonConfig):
        yield from _exploration(algo)
    if isinstance(algo, NeuralConfig):
        yield from _network(algo, world)
    if isinstance(algo, PolicyGradientConfig) and not world.task.is_continuous:
        yield "initial_std", "where actions are discrete"
    if isinstance(algo, RolloutConfig) and algo.rollout_steps == 1:
        yield "gae_lambda q_lambda", "with algo.rollout_steps=1"
    if isinstance(algo, EpochsConfig) and algo.batch_size > algo.rollout_size:
        yield "batch_size", f"above the {algo.rollout_size:,} rows of a rollout"
    if isinstance(algo, ReplayConfig) and not algo.learning_starts:
        yield "random_start", "with algo.learning_starts=0"
    match algo:
        case TabularConfig():
            if all(feature.categories or feature.levels for feature in world.task.features):
                yield "bins bounds", "where every observation is discrete"
            if not world.coarse_size:
                yield "frame_size", "where observations are not pictures"
        case DqnConfig():
            yield from _dqn(algo, config.steps)
        case ReinforceConfig():
            yield "truncation_is_terminal", "on REINFORCE, which never bootstraps"
            if algo.baseline == "none":
                yield "value_weight", "with algo.baseline=none"
        case PpoConfig(recurrent=False):
            yield "memory_size sequence_length", "with algo.recurrent=false"
        case SacConfig(learn_temperature=False):
            yield "target_entropy", "with algo.learn_temperature=false"
        case Td3Config():
            if not algo.target_noise:
                yield "target_noise_clip", "with algo.target_noise=0"
            if not algo.exploration_noise:
                yield "noise_correlation", "with algo.exploration_noise=0"


def _exploration(algo: EpsilonConfig) -> Reasons:
    if algo.epsilon_start == algo.epsilon_end:
        yield "epsilon_fraction epsilon_steps epsilon_waits", "where ε starts at its final value"
    if algo.epsilon_steps:
        yield "epsilon_fraction", "beside algo.epsilon_steps"
    elif algo.epsilon_fraction == 0:
        yield "epsilon_start", "with algo.epsilon_fraction=0"


def _network(algo: NeuralConfig, world: World) -> Reasons:
    if algo.optimiser == "adam":
        yield "rmsprop_decay", "with algo.optimiser=adam"
    if algo.network:
        yield "convolutions orthogonal", "on your own algo.network"
        if not _has_layers_besides(algo, world):
            yield "hidden activation layer_norm", "on your own algo.network"
    elif not (algo.hidden or _has_layers_besides(algo, world)):
        names = "activation" if world.task.picture else "activation layer_norm"
        yield names, "with no hidden layer"
    if not world.task.picture:
        yield "convolutions", "where observations are not pictures"
    if all(feature.categories for feature in world.task.features[world.task.slots :]):
        yield "normalise_observations", "where observations are discrete, or are pictures"
    if algo.normalise_observations:
        yield "scale_inputs", "with algo.normalise_observations=true"
    if not any(feature.is_bounded and not feature.categories for feature in world.task.features):
        yield "scale_inputs", "where no continuous feature has finite bounds"


def _has_layers_besides(algo: NeuralConfig, world: World) -> bool:
    """Whether the network only encodes observations, for layers of ours."""
    if isinstance(algo, PpoConfig):
        return algo.recurrent
    return isinstance(algo, SacConfig | Td3Config) and bool(world.task.picture)


def _dqn(algo: DqnConfig, steps: int | None) -> Reasons:
    if not algo.replay:
        yield "batch_size buffer_size", "with algo.replay=false"
    if not algo.prioritised:
        yield "priority_exponent importance_exponent", "with algo.prioritised=false"
    if algo.noisy:
        epsilon = "epsilon_start epsilon_end epsilon_fraction epsilon_steps epsilon_waits"
        yield epsilon, "with algo.noisy=true, which takes the place of ε"
    else:
        yield "noise_scale", "with algo.noisy=false"
    heads = {"none": "loss", "categorical": "atoms support", "quantile": "quantiles"}
    for distribution, names in heads.items():
        if distribution != algo.distribution:
            yield names, f"with algo.distribution={algo.distribution}"
    if not (steps or algo.epsilon_steps):
        yield "epsilon_waits", "where ε falls over a share of the episodes"
    if not algo.target_network:
        yield "target_every target_tau", "with algo.target_network=false"
    elif steps and algo.target_every >= steps:
        never = f"where algo.target_every={algo.target_every:,} is not within the {steps:,} steps"
        yield "target_every target_tau", never
