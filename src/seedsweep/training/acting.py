"""An agent's `act` and `values`, on the observations that a loop holds."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Normal

from seedsweep.agents import Agent
from seedsweep.agents.tabular import state_values
from seedsweep.core.generators import TRACE_STREAM
from seedsweep.core.records import Array, Record
from seedsweep.jit import address_of, bind, call, compiled
from seedsweep.networks import noisy
from seedsweep.tracing import machine
from seedsweep.tracing.program import storage
from seedsweep.tracing.tracer import Traced


@compiled
class TracedPolicy(NamedTuple):
    """It has the same methods as `QTable`, so that the loop can call either."""

    machine: int  # the address of the kernel that runs traces
    trace: Array  # the address of the trace of `act`, or 0 while there is none
    preferences: Array  # [copies, actions], or the means and then the deviations

    def fill_preferences(self, envs: Array, observations: Array) -> bool:
        """Run the trace of the agent's `act`. Return False if Python must run it."""
        if self.trace[0]:
            call(self.machine, (self.trace[0],))
        return bool(self.trace[0])

    def learn_from_step(self, clock: Record, env: Record, step: Any) -> None:
        """Networks learn between rounds of play, not within them."""


def _means_and_deviations(policy: Normal | Tensor) -> list[Tensor]:
    return [policy.mean, policy.stddev] if isinstance(policy, Normal) else [policy]


class Actor:
    def __init__(
        self,
        agent: Agent,
        observations: Tensor,
        next_observations: Tensor,
        envs: Array,
        training: bool,
    ) -> None:
        self._agent, self._observations, self._envs = agent, observations, envs
        setup, task = agent.setup, agent.task
        outputs = torch.zeros(len(observations), task.actions * (2 if task.is_continuous else 1))
        if agent.table is not None:
            self.policy = agent.table._replace(preferences=np.zeros(outputs.shape))
            return

        def encoded(rows: Any) -> Tensor:
            inputs: Any = setup.encode(observations[rows])
            inputs.training = training
            return inputs  # type: ignore[no-any-return]

        @torch.no_grad()
        def act(rows: Any = slice(None)) -> None:
            with noisy.quiet(not training):
                preferences = agent.act(encoded(rows))
            if task.memory:
                preferences, memory = preferences
                next_observations[rows, task.memory_columns] = memory.cpu()
            parts = _means_and_deviations(preferences) if task.is_continuous else [preferences]
            for part, out in zip(parts, outputs.split(task.actions, 1), strict=False):
                if part.shape[1:] != out.shape[1:]:
                    raise ValueError(f"act() must return [rows, actions], not {list(part.shape)}.")
                out[rows] = part.float().cpu()

        @torch.no_grad()
        def values(rows: Any = slice(None)) -> Tensor:
            with noisy.quiet():
                return agent.values(encoded(rows)).flatten() / setup.reward_scale

        self._act, self._values = setup.trace(act), setup.trace(values)
        self._expected_writes = set(map(storage, (outputs, next_observations, TRACE_STREAM)))
        self._may_idle = len(envs) > 1 and (agent.buffer.ring.whole_episodes or not training)
        no_trace_yet = np.zeros(1, np.int64)
        self.policy = TracedPolicy(address_of(machine.run, 0), no_trace_yet, outputs.numpy())

    def _call(self, function: Traced) -> Any:
        """A trace serves every copy. Eager torch leaves out the ones that wait."""
        return function(self._envs["active"].nonzero()[0]) if function.is_eager else function()

    def act(self) -> None:
        self._call(self._act)
        if self._may_idle and self._act.written - self._expected_writes:
            self._act.give_up("it changes the agent's tensors, and waiting copies must not count")
        self.refresh()

    def refresh(self) -> None:
        """Let compiled code run the trace, for as long as it holds."""
        if self._agent.table is None:
            self.policy.trace[0] = self._act.address()

    def renew(self) -> None:
        """Before an evaluation, as training may have changed what the traces assume."""
        if self._agent.table is None:
            self._act.forget_stale()
            self._values.forget_stale()
            self.refresh()

    def preferences(self) -> Array:
        """What `act` gives for the active copies, with no action picked."""
        if self._agent.table is None:
            self.act()
        else:
            self.values()  # which fills them on the way
        return np.array(self.policy.preferences, float)

    def values(self) -> Array:
        """Of the active copies, which come first."""
        values = np.zeros(np.count_nonzero(self._envs["active"]))
        if self._agent.table is not None:
            bind(state_values, self.policy, self._envs, self._observations.numpy(), values)()
        else:
            values[:] = self._call(self._values)[: len(values)].cpu().numpy()
        return values
