"""What an agent is built from: its settings, its task, and what it shares with the loop."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from seedsweep.config.algos import NeuralConfig
from seedsweep.config.run import Config
from seedsweep.core.frames import FrameStore
from seedsweep.core.normaliser import REWARDS, SCALE, new_normaliser
from seedsweep.core.records import CLOCK
from seedsweep.core.task import Task, num_envs
from seedsweep.learning.observations import Encoder
from seedsweep.tracing.tracer import Traced, Tracer


class Setup:
    def __init__(self, config: Config, task: Task, seed: int, tracer: Tracer) -> None:
        self.config, self.task, self.seed, self.tracer = config, task, seed, tracer
        self.device, self.num_envs = config.device, num_envs(config)
        self.clock = np.zeros(1, CLOCK)
        self.agent_steps = self.clock["agent_steps"]
        # The share of the budget spent, in tensors so that traces can read it.
        self.progresses = torch.zeros(2)
        self.progress, self.progress_before_rollout = self.progresses
        self.frames = FrameStore(task.picture, self.device) if task.picture else None
        algo = config.algo if isinstance(config.algo, NeuralConfig) else None
        self.running_statistics = statistics = new_normaliser(algo, task)
        scaling, clips = torch.from_numpy(statistics.scaling), len(statistics.features) > 0
        is_scaled = clips or (algo and algo.scale_inputs)
        self.encode = Encoder(task, scaling if is_scaled else None, clips, self.frames, self.device)
        self.reward_scale = scaling[SCALE, REWARDS]
        self._scales_rewards = len(statistics.returns) > 0
        causes = {
            "with algo.backend=torch": algo and algo.backend == "torch",
            f"with device={self.device}": self.device != "cpu",
            "with algo.precision=bfloat16": algo and algo.precision != "float32",
            "on large pictures": task.picture and task.picture.is_large,
        }
        self.eager_reason = next((cause for cause, holds in causes.items() if holds), None)

    def encode_rewards(self, rewards: torch.Tensor) -> torch.Tensor:
        return rewards * self.reward_scale if self._scales_rewards else rewards.clone()

    def trace(self, function: Callable[..., Any], name: str | None = None) -> Traced:
        """The same function, traced where that is faithful and the config allows it."""
        return self.tracer(function, name or function.__name__, self.eager_reason)

    def why_eager(self) -> str | None:
        """What runs in eager torch and why, if anything does."""
        causes = (
            f"in {name.partition(' ')[2]}, as {why}" for name, why in self.tracer.eager.items()
        )
        return self.eager_reason or next(causes, None)
