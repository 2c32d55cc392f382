"""Other ways to write our keys and presets: some are accepted, and the rest get a hint."""

import re
from collections.abc import Iterable

from seedsweep.errors import UserError, suggestion

# What Stable-Baselines3, its Zoo, CleanRL and the papers call our keys and algorithms.
OTHER_KEYS = {
    "learning_rate": "algo.lr",
    "alpha": "algo.lr",
    "discount": "algo.gamma",
    "discount_factor": "algo.gamma",
    "total_timesteps": "steps",
    "n_timesteps": "steps",
    "timesteps": "steps",
    "num_seeds": "seeds",
    "n_seeds": "seeds",
    "env_id": "env=gym env.id",
    "max_episode_steps": "env.max_steps",
    "n_envs": "algo.num_envs",
    "num_steps": "algo.rollout_steps",
    "n_steps": "algo.rollout_steps (A2C, PPO) or algo.n_step (DQN)",
    "net_arch": "algo.hidden",
    "policy_kwargs": "algo.hidden or algo.activation",
    "activation_fn": "algo.activation",
    "optimizer": "algo.optimiser",
    "rms_prop_eps": "algo.optimiser_epsilon",
    "anneal_lr": "algo.final_lr_scale",
    "train_freq": "algo.train_every",
    "train_frequency": "algo.train_every",
    "target_update_interval": "algo.target_every",
    "target_network_frequency": "algo.target_every",
    "tau": "algo.target_tau",
    "exploration_fraction": "algo.epsilon_fraction",
    "exploration_initial_eps": "algo.epsilon_start",
    "exploration_final_eps": "algo.epsilon_end",
    "start_e": "algo.epsilon_start",
    "end_e": "algo.epsilon_end",
    "ent_coef": "algo.entropy_weight",
    "vf_coef": "algo.value_weight",
    "n_epochs": "algo.epochs",
    "update_epochs": "algo.epochs",
    "num_minibatches": "algo.batch_size, which counts the rows in each",
    "clip_coef": "algo.clip_range",
    "clip_range_vf": "algo.value_clip_range",
    "clip_vloss": "algo.value_clip_range",
    "normalise_advantage": "algo.standardise_advantages",
    "normalise_advantages": "algo.standardise_advantages",
    "norm_adv": "algo.standardise_advantages",
    "normalise": "algo.normalise_observations and algo.normalise_rewards",
    "ortho_init": "algo.orthogonal",
    "log_std_init": "algo.initial_std, which is its exponential",
    "target_policy_noise": "algo.target_noise",
    "policy_noise": "algo.target_noise",
    "noise_std": "algo.exploration_noise",
    "policy_frequency": "algo.policy_delay",
    "noise_type": "algo.noise_correlation",
    "env_wrapper": "env.wrappers",
    "eval_freq": "eval.every",
    "n_eval_episodes": "eval.episodes",
    "tensorboard_log": "tensorboard",
    "cuda": "device",
}
OTHER_ALGOS = {
    "ddqn": "double_dqn",
    "doubleq": "double_dqn (or tabular_q algo.double=true)",
    "d3qn": "dueling_dqn algo.double=true",
    "duelingddqn": "dueling_dqn algo.double=true",
    "duelingdoubledqn": "dueling_dqn algo.double=true",
    "c51": "dqn algo.distribution=categorical",
    "qrdqn": "dqn algo.distribution=quantile",
    "ddpg": "td3 algo.twin_critics=false algo.policy_delay=1 algo.target_noise=0",
    "recurrentppo": "ppo algo.recurrent=true",
    "ppolstm": "ppo algo.recurrent=true",
    "q": "tabular_q",
    "qlearning": "tabular_q",
    "pg": "reinforce",
    "vpg": "reinforce",
    "actorcritic": "a2c",
}


def respelled(key: str) -> str:
    """`algo.optimizer` is `algo.optimiser`. The names of users' own parameters stay."""
    return re.sub(r"^(algo\.(?:normal|optim|priorit|standard))iz", r"\1is", key)


def choose(key: str, value: object, choices: Iterable[str]) -> str:
    """The choice that matches in any letter case, and with hyphens or spaces for underscores."""
    names = list(choices)
    if value in names:
        return str(value)
    for name in names:
        if _plain(name) == _plain(value):
            return name
    ours = OTHER_ALGOS.get(_plain(value)) if key == "algo" else None
    remedy = f"Did you mean {ours}?" if ours else suggestion(str(value), names)
    raise UserError(f"{key}={value} is not a choice. {remedy}")


def _plain(word: object) -> str:
    return re.sub("[-_ ]", "", str(word).lower())
