"""What the loop needs of an agent, and the random baseline."""

import copy
import math
from typing import Any

from torch import Tensor, nn

from seedsweep.core.exploration import UNIFORM, Exploration
from seedsweep.core.records import Array
from seedsweep.learning.buffers import Buffer
from seedsweep.learning.log import Log
from seedsweep.learning.optimiser import Optimiser
from seedsweep.learning.setup import Setup
from seedsweep.tracing.tracer import cannot_trace


class Agent:
    """One seed's algorithm. Its attributes are found by their types, and saved in checkpoints."""

    exploration = Exploration()  # how training picks an action from what `act` returns
    network: Any = None
    table: Any = None  # for an agent that acts and learns inside the compiled loop

    def __init__(self, setup: Setup) -> None:
        self.setup, self.task, self.buffer = setup, setup.task, Buffer(setup)
        self.config: Any = setup.config.algo
        self.params = copy.deepcopy(getattr(self.config, "params", {}))
        self._running_statistics = setup.running_statistics  # here, so that they are saved
        self.progress = setup.progress  # the share of the budget spent, as a tensor
        self._log = Log(setup.device)

    @classmethod
    def memory_size(cls, config: Any) -> int:
        """How many numbers `act` carries from step to step. They start each episode at zero."""
        return 0

    @property
    def steps(self) -> int:
        """Environment steps so far. In `learn`, the step on which the update fell due."""
        cannot_trace("it reads self.steps: use self.progress, which is a tensor")
        return int(self.setup.agent_steps.item())

    def act(self, observations: Tensor) -> Any:
        """A preference for each action, such as Q or a logit. With a memory, also the new one.

        For continuous actions it is the action, or a `Normal` over them. The bounds are -1 and 1.
        """
        return observations.new_zeros(len(observations), self.task.actions)

    def learn(self) -> None:
        """Called whenever `self.buffer` says that an update is due."""

    def values(self, observations: Tensor) -> Tensor:
        """The predicted return from each observation, or NaN if the agent predicts none."""
        return observations.new_full((len(observations),), math.nan)

    def legal(self, observations: Any) -> Tensor | None:
        """Which actions are legal, or None if all always are."""
        return observations.legal if self.task.masked else None

    def log(self, name: str, value: Tensor | float) -> None:
        """Its mean between evaluations becomes a column of evaluations.csv."""
        self._log.add(name, value)

    def optimisers(self) -> list[Optimiser]:
        return [part for part in vars(self).values() if isinstance(part, Optimiser)]

    def for_training_only(self) -> list[Any]:
        """The parts that acting does not need, which a saved policy leaves out."""
        target = getattr(self, "target", None)
        return [self.buffer, *self.optimisers(), *([] if target is self.network else [target])]

    def take_diagnostics(self) -> dict[str, float]:
        """Columns for evaluations.csv, covering the time since the last call."""
        losses = [part.mean_loss.take() for part in self.optimisers()]
        return ({"loss": sum(losses)} if losses else {}) | self._log.take()

    def weights(self) -> dict[str, Array | Tensor]:
        """The named arrays of a saved policy."""
        weights = {} if self.network is None else dict(self.network.state_dict(keep_vars=True))
        statistics = self._running_statistics
        is_used = len(statistics.features) or len(statistics.returns)
        moments = {"normaliser": statistics.scaling, "normaliser_moments": statistics.moments}
        return weights | (moments if is_used else {})

    def adopt_weights(self) -> None:
        """Called once saved weights have taken the place of the first ones."""
        target = getattr(self, "target", None)
        if isinstance(target, nn.Module) and self.network is not None:
            target.load_state_dict(self.network.state_dict(), strict=False)


class Random(Agent):
    exploration = UNIFORM
