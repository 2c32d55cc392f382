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


def rate(steps: int, work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return steps / (time.perf_counter() - start)


def sb3(algorithm: str, pictures: bool, copies: int, steps: int, **settings: Any) -> float:
    import ale_py
    import stable_baselines3
    import torch
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack

    torch.set_num_threads(1)
    gymnasium.register_envs(ale_py)
    if pictures:
        env = VecFrameStack(make_atari_env("PongNoFrameskip-v4", copies, seed=0), 4)
    else:
        env = make_vec_env("CartPole-v1", copies, seed=0)
        settings["policy_kwargs"] = {"net_arch": [64, 64]}
    policy = "CnnPolicy" if pictures else "MlpPolicy"
    model = getattr(stable_baselines3, algorithm)(policy, env, device="cpu", seed=0, **settings)
    model.learn(160)
    return rate(steps, lambda: model.learn(steps, reset_num_timesteps=False))


def rejax_dqn(seeds: int, env: str = "CartPole-v1") -> float:
    import jax
    import rejax

    steps = 200_000 // seeds // 4 * 4
    algorithm = rejax.DQN.create(
        env=env,
        agent_kwargs={"activation": "relu"},
        num_envs=4,  # it updates once per step of all copies
        buffer_size=2000,
        fill_buffer=64,
        batch_size=64,
        ddqn=False,
        polyak=0,
        target_update_freq=250,
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: ())
    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    train = jax.jit(jax.vmap(algorithm.train)).lower(keys).compile()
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
PEERS = {
    "sb3_dqn": partial(
        sb3,
        "DQN",
        False,
        1,
        10_000,
        batch_size=64,
        buffer_size=50_000,
        target_update_interval=250,
        **DQN,
    ),
    "sb3_a2c": partial(sb3, "A2C", False, 8, 40_000, ent_coef=0.01),
    "sb3_dqn_pong": partial(sb3, "DQN", True, 1, 800, batch_size=32, buffer_size=10_000, **DQN),
    "sb3_a2c_pong": partial(sb3, "A2C", True, 16, 4000, ent_coef=0.01),
    **{f"rejax_dqn_{seeds}": partial(rejax_dqn, seeds) for seeds in (1, 3, 16)},
    "rejax_dqn_acrobot": partial(rejax_dqn, 3, "Acrobot-v1"),
    "plain_q_learning": plain_q_learning,
    "acrobot_alone": acrobot_alone,
}

if __name__ == "__main__":
    print(PEERS[sys.argv[1]]())
