"""What an agent makes of each state of a finite environment."""

from typing import Any

import numpy as np

from seedsweep.envs import exact
from seedsweep.envs.mdp import Mdp
from seedsweep.training.trainer import Trainer


def learned(trainer: Trainer) -> dict[str, list[Any]]:
    """Each state's value and greedy action, or nothing where those depend on more than it."""
    mdp, loop, task = trainer.eval_world.dynamics, trainer.evaluator.loop, trainer.agent.task
    if not (isinstance(mdp, Mdp) and exact.has_few_states(mdp, task)) or task.memory:
        return {}
    values, actions, legal = [], [], exact.legal_actions(mdp)
    for first in range(0, len(legal), len(loop.envs)):
        states = np.arange(len(legal))[first : first + len(loop.envs)]
        loop.envs["active"] = np.arange(len(loop.envs)) < len(states)
        loop.state.observations[: len(states)] = np.column_stack([states, mdp.legal[states]])
        values += loop.actor.values().round(6).tolist()
        preferences = loop.actor.preferences()[: len(states)]
        actions += np.where(legal[states], preferences, -np.inf).argmax(1).tolist()
    return {"values": values, "actions": actions}
