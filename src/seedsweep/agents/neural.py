"""What the neural agents share: a network that acts, and batches as tensors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seedsweep import networks
from seedsweep.agents.base import Agent
from seedsweep.config.algos import NeuralConfig
from seedsweep.core.experience import Rows
from seedsweep.core.group import Group
from seedsweep.core.records import Array
from seedsweep.core.streams import Purpose
from seedsweep.networks import Network
from seedsweep.networks.compiled import CompiledMlp


class Batch(NamedTuple):
    """One update's transitions, [seeds, rows]. The arrays go to networks, the tensors to losses."""

    observations: Array
    next_observations: Array
    valid: Array
    continues: Array
    actions: Tensor
    rewards: Tensor
    discounts: Tensor


class NeuralAgent(Agent):
    def __init__(self, group: Group, config: NeuralConfig) -> None:
        super().__init__(group)
        self.params = config.params
        self._is_watched = bool(config.agent) and not config.network  # modules draw, per seed
        self.network = networks.build(config, group)
        if isinstance(self.network, CompiledMlp):
            self.policy = self.network.mlp
        else:
            self.scores_in_python = True

    def loss(self, batch: Batch) -> Tensor:
        """One loss per row. Override this to change the algorithm."""
        raise NotImplementedError

    def noise_like(self, tensor: Tensor, stream: int = 0) -> Tensor:
        """Standard normal noise for a loss, fixed by the seed, the update and `stream`."""
        counts = zip(self.group.seeds, self.group.clocks["updates"].tolist(), strict=True)
        generators = [np.random.default_rng([seed, Purpose.LOSS, n, stream]) for seed, n in counts]
        noise = [
            generator.standard_normal(tensor.shape[1:], np.float32) for generator in generators
        ]
        return self.group.tensor(np.stack(noise))

    def learn_from(self, batch: Batch) -> None:
        shared_stream = torch.get_rng_state().numpy().tobytes() if self._is_watched else None
        losses = self.loss(batch)
        if shared_stream and shared_stream != torch.get_rng_state().numpy().tobytes():
            raise ValueError(
                "loss() drew from torch's generator, which seeds share: use noise_like"
            )
        if losses.shape != batch.valid.shape:
            raise ValueError(f"loss() must return [seeds, rows], not {list(losses.shape)}")
        self.network.minimise(losses, batch.valid)

    def batch(self, rows: Rows) -> Batch:
        tensors = map(self.group.tensor, (rows.actions, rows.rewards, rows.discounts))
        arrays = rows.observations, rows.next_observations, rows.valid, rows.continues
        return Batch(*arrays, *tensors)

    def legal(self, observations: Array) -> Tensor | None:
        """Which actions are legal, or None if all always are."""
        task = self.group.task
        return self.group.tensor(observations[..., -task.actions :] > 0) if task.masked else None

    def score(self, observations: Array, moving: Array, scores: Array) -> None:
        outputs = self.network.predict(observations, moving)
        scores[...] = outputs.cpu().numpy()[..., : scores.shape[-1]]

    def take_diagnostics(self) -> dict[str, Array]:
        return {"loss": self.network.take_mean_losses()}

    def weights(self) -> dict[str, Array | Tensor]:
        return dict(self.network.weights())

    def state(self) -> dict[str, Array | Tensor]:
        """Networks and per-seed arrays are found by type, so a subclass's own are saved too."""
        state = {"rows": self.memory.rows, "stored": self.memory.stored}
        found: dict[str, Array | Tensor] = {}
        for name, value in vars(self).items():
            if isinstance(value, Network):
                found |= {f"{name}.{part}": array for part, array in value.state().items()}
            elif isinstance(value, np.ndarray | Tensor) and value.shape[:1] == (len(self.group),):
                found[name] = value
        return {**state, **found}
