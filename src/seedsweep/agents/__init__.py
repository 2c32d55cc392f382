"""The algorithms. `build` makes the one that a config names, for a group of seeds."""

from seedsweep.agents.a2c import A2c
from seedsweep.agents.base import Agent
from seedsweep.agents.dqn import Dqn
from seedsweep.agents.neural import Batch
from seedsweep.agents.reinforce import Reinforce
from seedsweep.agents.tabular import TabularQ
from seedsweep.config.algos import NeuralConfig
from seedsweep.core.group import Group
from seedsweep.usercode import import_class

__all__ = ["A2c", "Agent", "Batch", "Dqn", "Reinforce", "TabularQ", "build"]

AGENTS: dict[str, type[Agent]] = {
    "random": Agent,
    "tabular_q": TabularQ,
    "dqn": Dqn,
    "reinforce": Reinforce,
    "a2c": A2c,
}


def build(group: Group) -> Agent:
    config = group.config.algo
    agent = AGENTS[config.kind]
    if isinstance(config, NeuralConfig) and config.agent:
        agent = import_class(config.agent, agent)
    return agent(group)
