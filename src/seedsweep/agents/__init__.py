"""The algorithms, and the parts for writing another. `build` makes the one that a config names."""

from dataclasses import replace

import torch

from seedsweep import usercode
from seedsweep.agents.a2c import A2c
from seedsweep.agents.base import Agent, Random
from seedsweep.agents.dqn import Dqn
from seedsweep.agents.ppo import Ppo
from seedsweep.agents.pqn import Pqn
from seedsweep.agents.reinforce import Reinforce
from seedsweep.agents.sac import Sac
from seedsweep.agents.tabular import TabularQ
from seedsweep.agents.td3 import Td3
from seedsweep.config.run import Config
from seedsweep.core import generators
from seedsweep.core.exploration import Exploration, epsilon_greedy
from seedsweep.core.streams import Purpose, key
from seedsweep.core.task import Task
from seedsweep.learning.buffers import Batch, Replay, Rollout
from seedsweep.learning.minibatches import ShuffledRollout
from seedsweep.learning.optimiser import Optimiser
from seedsweep.learning.setup import Setup
from seedsweep.tracing.tracer import Tracer

__all__ = ["A2c", "Agent", "Batch", "Dqn", "Exploration", "Optimiser", "Ppo", "Pqn", "Reinforce"]
__all__ += ["Replay", "Rollout", "Sac", "Setup", "ShuffledRollout", "TabularQ", "Td3", "build"]
__all__ += ["epsilon_greedy"]

AGENTS: dict[str, type[Agent]] = {
    "random": Random,
    "own": Agent,
    "tabular_q": TabularQ,
    "dqn": Dqn,
    "reinforce": Reinforce,
    "a2c": A2c,
    "ppo": Ppo,
    "pqn": Pqn,
    "sac": Sac,
    "td3": Td3,
}


def build(config: Config, task: Task, seed: int) -> Agent:
    """It seeds the process's generators, from which the first weights are drawn."""
    if config.device == "cuda":
        torch.cuda.init()  # which makes its generators
        torch.backends.cudnn.deterministic = True
    generators.seed(key(seed, Purpose.AGENT))
    agent = AGENTS[config.algo.kind]
    if path := getattr(config.algo, "agent", None):
        agent = usercode.import_class(path, agent)
    task = replace(task, memory=agent.memory_size(config.algo))
    tracer = Tracer(watched=bool(config.own_modules), rechecks=False)
    made = agent(Setup(config, task, seed, tracer))
    has_own_env = ":" in getattr(config.env, "id", "")
    tracer.rechecks |= tracer.watched and (has_own_env or _runs_untraced(made))
    return made


def _runs_untraced(agent: Agent) -> bool:
    """Whether any of the user's code runs between the traces."""
    calls = agent.learn, agent.take_diagnostics, type(agent.buffer), *map(type, agent.optimisers())
    return not all(call.__module__.startswith("seedsweep.") for call in calls)
