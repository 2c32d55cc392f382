"""One seed's policy, or its whole training state, as named arrays."""

import hashlib
import uuid
import zipfile
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import nn

from seedsweep import agents, usercode
from seedsweep.agents import Agent
from seedsweep.core import generators
from seedsweep.core.records import Array
from seedsweep.envs import isolation
from seedsweep.errors import UserError
from seedsweep.store import format_1
from seedsweep.store.folder import FORMAT
from seedsweep.store.seeds import SeedFolder
from seedsweep.training import serialise
from seedsweep.training.trainer import Trainer

AGENT = "agent"  # the name of an outline, and the start of the names of its arrays
RING_ROWS = f"{AGENT}..0.buffer.ring.0"


def _own_variables(agent: Agent) -> list[dict[str, Any]]:
    return [usercode.variables(owner) for owner in usercode.owners(agent.setup.config.own_modules)]


def _set_own_variables(agent: Agent, saved: list[dict[str, Any]]) -> None:
    for owner, values in zip(usercode.owners(agent.setup.config.own_modules), saved, strict=False):
        for name, value in values.items():
            setattr(owner, name, value)


def _weights(agent: Agent, format: int = FORMAT) -> dict[str, Any]:
    """Its network's, and those of any other modules that it holds, under their names."""
    others = nn.Module()
    for name, part in vars(agent).items() if format > 1 else ():
        is_other = all(part is not known for known in (agent.network, *agent.for_training_only()))
        if isinstance(part, nn.Module | nn.Parameter) and is_other and not hasattr(others, name):
            setattr(others, name, part)
    return others.state_dict(keep_vars=True) | agent.weights()


def policy(agent: Agent) -> dict[str, Array]:
    """The network's `state_dict`. Own code may act on more, so its other state goes with it."""
    weights = _weights(agent)
    arrays = {name: serialise.host(array) for name, array in weights.items()}
    if not agent.setup.config.own_modules:
        return arrays
    leave_out = (*weights.values(), *agent.for_training_only())
    return arrays | serialise.save([agent, _own_variables(agent)], AGENT, leave_out, strict=False)


def _load(agent: Agent, folder: SeedFolder, format: int, with_state: bool) -> None:
    try:
        saved = folder.load_policy()
        if format == 1:
            saved = format_1.named_weights(saved, agent.weights(), agent.setup.config)
        elif with_state and AGENT in saved:
            parts = [agent, _own_variables(agent)]
            _, variables = serialise.load(parts, AGENT, saved, strict=False)
            _set_own_variables(agent, variables)
        for name, array in _weights(agent, format).items():
            serialise.fill(array, saved[name])
    except (ValueError, KeyError, zipfile.BadZipFile, serialise.Unsavable) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{folder.policy} is not a policy for this config: {cause}") from None


def start_from(agent: Agent, folder: SeedFolder, format: int) -> None:
    """Only the weights are taken: optimisers, buffers, counters and schedules start afresh."""
    _load(agent, folder, format, with_state=False)
    agent.adopt_weights()


def restore_policy(agent: Agent, folder: SeedFolder, format: int = FORMAT) -> None:
    """The agent then stands at the end of its training."""
    _load(agent, folder, format, with_state=True)
    agent.setup.agent_steps[0] = folder.result().evaluations[-1]["env_steps"]
    agent.progress.fill_(1)


def _digest(env: Any) -> str:
    """Of an environment's attributes, and those of its classes. A false alarm costs only time."""
    shared = [usercode.variables(kind) for kind in isolation.foreign_classes(env)]
    try:
        arrays = serialise.save([env, shared], "env", strict=False).values()
    except Exception:
        return str(uuid.uuid4())
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def _parts(trainer: Trainer) -> list[Any]:
    agent, loop = trainer.agent, trainer.loop.state
    arrays = [loop.clock, loop.progress, loop.envs, loop.states, loop.observations, loop.noise]
    return [agent, arrays, agent.setup.tracer, _own_variables(agent)]


def checkpoint(trainer: Trainer) -> dict[str, Array]:
    """Raises `Unsavable` if the agent holds something whose state cannot be read."""
    trainer.undo_evaluation()
    trainer.check_weights()
    extras = [trainer.evaluations_done, trainer.generators_before or generators.get_state()]
    saved = serialise.save(_parts(trainer), AGENT) | serialise.save(extras, "trainer")
    for number, copy in enumerate(trainer.loop.python_envs.copies):
        saved |= {f"copy{number}.{name}": array for name, array in copy.save(_digest).items()}
    if frames := trainer.agent.setup.frames:
        saved |= {name: serialise.host(block) for name, block in frames.save().items()}
    return saved


def _with_room(trainer: Trainer, saved: Mapping[str, Array]) -> dict[str, Array]:
    """A replay is no larger than its budget, so that of a shorter run needs more rows."""
    rows = trainer.agent.buffer.ring.rows
    if RING_ROWS not in saved or (missing := rows.shape[1] - saved[RING_ROWS].shape[1]) <= 0:
        return {}
    return {RING_ROWS: np.pad(saved[RING_ROWS], [(0, 0), (0, missing), (0, 0)])}


def restore(trainer: Trainer, saved: Mapping[str, Array]) -> int:
    """Return how many episodes could not be returned to, and were replaced by new ones."""
    saved = ChainMap(_with_room(trainer, saved), saved)  # type: ignore[arg-type]
    _set_own_variables(trainer.agent, serialise.load(_parts(trainer), AGENT, saved)[-1])
    loop, copies = trainer.loop, trainer.loop.python_envs.copies
    if frames := trainer.agent.setup.frames:
        held = np.concatenate([saved[f"copy{number}.held"] for number in range(len(copies))])
        frames.restore(saved, held.tolist())
    episodes = np.full(len(loop.envs), -1)
    for index, copy in enumerate(copies):
        prefix, env = f"copy{index}.", loop.envs[index]
        own = {name.removeprefix(prefix): saved[name] for name in saved if name.startswith(prefix)}
        in_episode = not env["needs_reset"]
        if not copy.restore(own, in_episode, _digest) and in_episode:
            copy.has_unread_info = False
            episodes[index] = env["episode"] + len(copies)
            trainer.agent.buffer.end_episode(index)
    loop.begin_episodes(episodes)
    trainer.evaluations_done, generator_states = serialise.load(None, "trainer", saved)
    generators.set_state(generator_states)
    return int((episodes >= 0).sum())


def reuse(trainer: Trainer, seed: int) -> None:
    """Turn a trainer that has finished into a new seed's, and so spare tracing it again."""
    fresh = agents.build(trainer.config, trainer.agent.task, seed)
    serialise.load(trainer.agent, AGENT, serialise.save(fresh, AGENT))
    trainer.evaluations_done, trainer.seed, trainer.agent.setup.seed = 0, seed, seed
    trainer.loop.start(seed)
    trainer.evaluator.loop.start(seed)
