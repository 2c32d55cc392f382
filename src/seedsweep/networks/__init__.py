"""One network per seed, behind one interface. `build` picks the back end."""

from seedsweep.config.algos import NeuralConfig
from seedsweep.core.group import Group
from seedsweep.networks.base import Heads, Network
from seedsweep.networks.compiled import CompiledMlp
from seedsweep.networks.modules import ModuleNetwork
from seedsweep.networks.stacked import StackedMlp

__all__ = ["Heads", "Network", "build"]


def build(config: NeuralConfig, group: Group) -> Network:
    heads = Heads(group.task.actions, config.value_head)
    if config.network or group.task.picture:
        return ModuleNetwork(config, group, heads)
    if config.backend == "torch" or group.device.type != "cpu":
        return StackedMlp(config, group, heads)
    return CompiledMlp(config, group, heads)
