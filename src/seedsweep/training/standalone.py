"""A trained network with all that stands around it, as one module that needs no agent."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from seedsweep.agents import Agent, Dqn
from seedsweep.core import bounds
from seedsweep.core.normaliser import CLIP, SCALE, SHIFT
from seedsweep.networks.critics import ActorAndCritics


class Standalone(nn.Module):
    """From raw inputs, with discrete features one-hot, to Q-values, logits or the greedy action.

    A picture's other `features` and a GRU's `memory` are further inputs. With a memory, the new one
    is returned too.
    """

    shift: Tensor
    scale: Tensor
    limit: Tensor
    axes: Tensor

    def __init__(self, agent: Agent, network: Any) -> None:
        super().__init__()
        task, statistics = agent.task, agent.setup.running_statistics
        has_critics = isinstance(network, ActorAndCritics)
        self._task, self._squashes = task, has_critics or agent.exploration.squashed
        self.layers: Any = copy.deepcopy(network.actor if has_critics else network)
        for module in self.layers.modules():
            for name in {"predict", "forward"} & vars(module).keys():  # which cannot be pickled
                delattr(module, name)
        self._q_values = None
        if isinstance(agent, Dqn):  # only an overridden method ties this copy to its agent
            is_overridden = type(agent).q_values is not Dqn.q_values
            self._q_values = agent.q_values if is_overridden else agent.head.q_values
        features = [at for at, f in enumerate(task.features) for _ in range(f.categories or 1)]
        inputs = features[task.slots :]  # the feature behind each
        self.register_buffer("shift", torch.tensor(statistics.scaling[SHIFT, inputs]))
        self.register_buffer("scale", torch.tensor(statistics.scaling[SCALE, inputs]))
        self.register_buffer("limit", torch.tensor(CLIP if len(statistics.features) else torch.inf))
        self.register_buffer("axes", torch.tensor(bounds.axes(task.bounds).tolist()))
        self.eval()

    def forward(
        self, observations: Tensor, features: Tensor | None = None, memory: Tensor | None = None
    ) -> Any:
        inputs: Any = observations.clone() if self._task.picture else self._scaled(observations)
        inputs.features = None if features is None else self._scaled(features)
        blank = inputs.new_zeros(inputs.shape[0], self._task.memory)
        inputs.memory = blank if memory is None else memory
        outputs = self.layers(inputs)
        result = self._q_values(outputs) if self._q_values else outputs[:, : self._task.actions]
        if self._task.is_continuous:
            low, high, centre, radius = self.axes.T
            result = result.tanh() if self._squashes else result
            result = (centre + radius * result).clamp(low, high)
        return (result, outputs.memory) if hasattr(outputs, "memory") else result

    def _scaled(self, features: Tensor) -> Tensor:
        return ((features - self.shift) * self.scale).clamp(-self.limit, self.limit)
