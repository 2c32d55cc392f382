"""Environments written as functions that Numba compiles into the training loop.

`register_compiled` is the public way in, and the built-in ones come the same way.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium
import numba
import numpy as np
from numba.extending import is_jitted

from seedsweep.core.elementary import cos, sin
from seedsweep.core.records import ENV, Array, Record
from seedsweep.core.streams import below, normal, uniform
from seedsweep.envs.spaces import is_row
from seedsweep.errors import UserError, suggestion
from seedsweep.jit import address_of, call, compiled, inline, kernel

__all__ = ["below", "cos", "normal", "register_compiled", "sin", "uniform"]


@inline
def _show_state(state: Array, observation: Array) -> None:
    for index in range(len(observation)):
        observation[index] = state[index]


@dataclass(frozen=True)
class Dynamics:
    reset: Callable[..., None]  # (state, settings, random)
    step: Callable[..., tuple[float, bool]]  # (state, action, settings, random)
    observation_space: gymnasium.spaces.Box
    actions: int | gymnasium.spaces.Box
    observe: Callable[..., None] = _show_state  # (state, observation)
    state_size: int = 0  # by default, the observation's
    settings: dict[str, float] = field(default_factory=dict)


def register_compiled(
    id: str,
    reset: Callable[..., None],
    step: Callable[..., tuple[float, bool]],
    observation_space: gymnasium.spaces.Box,
    actions: int | gymnasium.spaces.Box,
    *,
    observe: Callable[..., None] = _show_state,
    state_size: int = 0,
    settings: dict[str, float] | None = None,
    **registration: Any,
) -> None:
    """Register it with Gymnasium. Other keywords, such as `max_episode_steps`, go there too."""
    if not is_row(observation_space):
        raise ValueError("A compiled environment's observation_space is a Box of one dimension.")
    if not (isinstance(actions, int | np.integer) or is_row(actions)):
        raise ValueError("A compiled environment's actions are a count, or a Box of one dimension.")
    dynamics = Dynamics(
        reset, step, observation_space, actions, observe, state_size, settings or {}
    )
    gymnasium.register(id, functools.partial(CompiledEnv, dynamics), **registration)


class CompiledEnv(gymnasium.Env[Array, Any]):
    """The same functions as an ordinary environment. They run in Python, so a debugger works."""

    def __init__(self, dynamics: Dynamics, **settings: float) -> None:
        for name in settings:
            if name not in dynamics.settings:
                raise ValueError(f"it has no setting {name}. {suggestion(name, dynamics.settings)}")
        values = (dynamics.settings | settings) or {"unused": 0.0}  # a record needs a field
        self.dynamics, self.observation_space = dynamics, dynamics.observation_space
        actions: Any = dynamics.actions
        self.action_space = actions if is_row(actions) else gymnasium.spaces.Discrete(actions)
        self.settings = np.rec.array([tuple(values.values())], [(name, "f8") for name in values])
        self.state = np.zeros(dynamics.state_size or dynamics.observation_space.shape[0])
        self._random = np.zeros(1, ENV).view(np.recarray)[0]

    @np.errstate(over="ignore")  # the random stream wraps around
    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._random.random = self.np_random.integers(2**63)
        self.state[:] = 0
        self.dynamics.reset(self.state, self.settings[0], self._random)
        return self._observation(), {}

    @np.errstate(over="ignore")
    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        reward, terminated = self.dynamics.step(self.state, action, self.settings[0], self._random)
        return self._observation(), float(reward), bool(terminated), False, {}

    def _observation(self) -> Array:
        observation = np.zeros(self.dynamics.observation_space.shape, np.float32)
        self.dynamics.observe(self.state, observation)
        return observation


@compiled
class Simulator(NamedTuple):
    """It calls the functions by their addresses, so one compiled loop serves them all."""

    reset_address: int
    step_address: int
    settings: Array
    features: int

    def is_in_python(self) -> bool:
        return False

    def reset(self, env: Record, state: Array, observation: Array) -> None:
        state[:] = 0
        call(self.reset_address, (env, state, self.settings, observation[: self.features]))

    def step(self, env: Record, state: Array, control: Array, observation: Array) -> None:
        env.reward = np.nan  # so that an exception, which Numba can only print, fails the seed
        call(self.step_address, (env, state, self.settings, observation[: self.features], control))


def simulator(env: CompiledEnv) -> Simulator:
    """Settings travel as plain floats, so that their type is the same for every environment."""
    dynamics, settings = env.dynamics, np.array(env.settings.item(0))
    record = np.dtype(env.settings.dtype.descr)
    reset_env, step_env = _kernels(
        dynamics.reset, dynamics.step, dynamics.observe, record, is_row(env.action_space)
    )
    # Numba takes the arguments' types from these.
    examples = np.zeros(1, ENV)[0], env.state, settings, np.zeros(1, np.float32)
    control = np.zeros(1)
    try:
        reset, step = address_of(reset_env, *examples), address_of(step_env, *examples, control)
    except numba.core.errors.NumbaError as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        cause = "\n".join(line for line in lines if "Failed in nopython" not in line)
        cause = cause.partition("\nDuring:")[0][:600]  # the rest is the path through our own code
        raise UserError(f"Numba cannot compile the environment. It says:\n{cause}") from None
    return Simulator(reset, step, settings, dynamics.observation_space.shape[0])


@functools.cache
def _kernels(reset: Any, step: Any, observe: Any, dtype: Any, is_continuous: bool) -> list[Any]:
    """Users' functions are never cached on disk, as an edit to what they call would be missed."""
    is_ours = step.__module__.startswith("seedsweep.")
    jit: Any = kernel if is_ours else numba.njit(boundscheck=True, error_model="numpy")
    if not is_ours:
        reset, step, observe = (f if is_jitted(f) else jit(f) for f in (reset, step, observe))

    def reset_env(env: Record, state: Array, settings: Array, observation: Array) -> None:
        reset(state, settings.view(dtype)[0], env)
        observe(state, observation)

    def step_env(
        env: Record, state: Array, settings: Array, observation: Array, control: Array
    ) -> None:
        # Numba compiles only the branch that the constant chooses.
        action = control if is_continuous else int(control[0])
        env.reward, env.terminated = step(state, action, settings.view(dtype)[0], env)
        observe(state, observation)

    return [jit(reset_env), jit(step_env)]
