"""Example 6.7 of Sutton and Barto (2018): a gamble that looks better than it is."""

import numpy as np

from seedsweep.config.envs import MaximisationBiasConfig
from seedsweep.envs.mdp import Mdp, from_table

A, B, END = range(3)
LEFT, RIGHT = range(2)


def maximisation_bias(config: MaximisationBiasConfig) -> Mdp:
    """From A, left leads to B and any other action ends with 0. B's actions end with noise."""
    actions = range(max(config.gambles, 2))
    stop = [(1.0, END, 0.0, True)]
    gamble = [(1.0, END, config.reward_mean, True, config.reward_std)]
    table: dict[int, dict[int, list[tuple[float, ...]]]] = {
        A: {action: [(1.0, B, 0.0, False)] if action == LEFT else [*stop] for action in actions},
        B: {action: [*gamble] for action in actions},
        END: {action: [*stop] for action in actions},
    }
    choices = {A: 2, B: config.gambles, END: len(actions)}
    legal = np.array([[action < choices[state] for action in actions] for state in table])
    return from_table(table, np.array([1.0, 0, 0]), legal if config.legal_actions else None)
