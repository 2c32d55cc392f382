"""Time one peer on one piece of work: `python peers.py NAME`. Prints steps per second.

Each has the network, batch size and updates per step of its row in run.py. Start-up,
compilation and the first updates are left out of the rate.
"""

import random
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium

POLE, PONG = "CartPole-v1", "PongNoFrameskip-v4"


def rate(steps: int, work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return steps / (time.perf_counter() - start)


def sb3(algorithm: str, name: str, copies: int, steps: int, **settings: Any) -> float:
    import ale_py
    import stable_baselines3
    import torch
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack

    torch.set_num_threads(1)
    gymnasium.register_envs(ale_py)
    if pictures := name == PONG:
        env = VecFrameStack(make_atari_env(name, copies, seed=0), 4)
    else:
        env = make_vec_env(name, copies, seed=0)
        settings.setdefault("policy_kwargs", {"net_arch": [64, 64]})
    policy = "CnnPolicy" if pictures else "MlpPolicy"
    model = getattr(stable_baselines3, algorithm)(policy, env, device="cpu", seed=0, **settings)
    model.learn(160)
    return rate(steps, lambda: model.learn(steps, reset_num_timesteps=False))


def rejax(algorithm: str, env: str, seeds: int, all_steps: int, **settings: Any) -> float:
    import jax
    import rejax

    steps = all_steps // seeds // 4 * 4
    schedule = {"total_timesteps": steps, "eval_freq": steps, "skip_initial_evaluation": True}
    made = getattr(rejax, algorithm).create(env=env, **schedule, **settings)
    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    train = jax.jit(jax.vmap(made.replace(eval_callback=lambda *_: ()).train)).lower(keys).compile()
    return rate(seeds * steps, lambda: jax.block_until_ready(train(keys)))


def plain_q_learning(steps: int = 300_000) -> float:
    env = gymnasium.make("FrozenLake-v1")
    table = [[0.0] * 4 for _ in range(16)]

    def train() -> None:
        state, _ = env.reset(seed=0)
        for _ in range(steps):
            row = table[state]
            action = random.randrange(4) if random.random() < 0.1 else row.index(max(row))
            state, reward, terminated, truncated, _ = env.step(action)
            row[action] += 0.1 * (
                reward + 0.99 * max(table[state]) * (not terminated) - row[action]
            )
            if terminated or truncated:
                state, _ = env.reset()

    return rate(steps, train)


def acrobot_alone(steps: int = 100_000) -> float:
    env = gymnasium.make("Acrobot-v1")
    env.reset(seed=0)
    actions = random.choices(range(3), k=steps)

    def step() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return rate(steps, step)


DQN = {"train_freq": 4, "learning_starts": 64, "exploration_initial_eps": 0.05}
REJAX_REPLAY = {
    "agent_kwargs": {"activation": "relu"},
    "buffer_size": 2000,
    "fill_buffer": 64,
    "batch_size": 64,
}
# It updates once per step of all copies.
REJAX_DQN = REJAX_REPLAY | {"num_envs": 4, "ddqn": False, "polyak": 0, "target_update_freq": 250}
REJAX_ROLLOUT = {"num_envs": 4, "num_steps": 128, "num_epochs": 4, "num_minibatches": 4}
REJAX_PPO = REJAX_ROLLOUT | {"agent_kwargs": {"activation": "tanh"}, "max_grad_norm": 0.5}
REJAX_OTHERS = {
    "ppo": ("PPO", POLE, 512_000, REJAX_PPO),
    "ppo_pendulum": ("PPO", "Pendulum-v1", 512_000, REJAX_PPO),
    "pqn": ("PQN", POLE, 512_000, REJAX_ROLLOUT),
    "sac": ("SAC", "Pendulum-v1", 16_000, REJAX_REPLAY),
}
PEERS = {
    "sb3_dqn": partial(
        sb3,
        "DQN",
        POLE,
        1,
        10_000,
        batch_size=64,
        buffer_size=50_000,
        target_update_interval=250,
        **DQN,
    ),
    "sb3_a2c": partial(sb3, "A2C", POLE, 8, 40_000, ent_coef=0.01),
    "sb3_dqn_pong": partial(sb3, "DQN", PONG, 1, 800, batch_size=32, buffer_size=10_000, **DQN),
    "sb3_a2c_pong": partial(sb3, "A2C", PONG, 16, 4000, ent_coef=0.01),
    "sb3_ppo_pong": partial(sb3, "PPO", PONG, 8, 2048, n_steps=128, n_epochs=4, batch_size=256),
    "sb3_sac_hopper": partial(
        sb3, "SAC", "Hopper-v5", 1, 600, policy_kwargs={"net_arch": [256, 256]}
    ),
    **{f"rejax_dqn_{n}": partial(rejax, "DQN", POLE, n, 200_000, **REJAX_DQN) for n in (1, 3, 16)},
    "rejax_dqn_acrobot": partial(rejax, "DQN", "Acrobot-v1", 3, 200_000, **REJAX_DQN),
    **{
        f"rejax_{name}_{seeds}": partial(rejax, algorithm, env, seeds, steps, **settings)
        for name, (algorithm, env, steps, settings) in REJAX_OTHERS.items()
        for seeds in (1, 4)
    },
    "plain_q_learning": plain_q_learning,
    "acrobot_alone": acrobot_alone,
}

if __name__ == "__main__":
    print(PEERS[sys.argv[1]]())
