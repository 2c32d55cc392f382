"""The records that compiled code and Python both read."""

from typing import Any

import numpy as np
import numpy.typing as npt

type Array = npt.NDArray[Any]
type Record = Any  # one element of an array with a dtype below

CLOCK = np.dtype(
    [
        ("key", "u8"),  # root of the streams of this seed's episodes
        ("steps", "i8"),
        ("agent_steps", "i8"),  # the same, or the step on which the current update fell due
        ("episodes", "i8"),
        ("updates", "i8"),
        ("progress", "f8"),  # share of the budget spent
        ("recent_returns", "f8"),  # the sum over the episodes since the last evaluation...
        ("recent_episodes", "i8"),  # ...and their number
        ("stop", "i8"),  # the next evaluation, in the budget's unit
        ("logged", "i8"),  # episodes waiting in the log
        ("rounds_left", "i8"),  # before the loop pauses
    ]
)

# One copy of the environment, and the episode in progress there.
ENV = np.dtype(
    [
        ("random", "u8"),  # stream for this episode's dynamics and actions
        ("episode", "i8"),
        ("start", "i8"),  # which start state to take, or -1 to draw one
        ("length", "i8"),
        ("episode_return", "f8"),
        ("discounted_return", "f8"),  # as the learner defines it
        ("discount", "f8"),
        ("reward", "f8"),
        ("terminated", "?"),
        ("truncated", "?"),
        ("life_lost", "?"),
        ("needs_reset", "?"),
        ("active", "?"),  # false while it waits for an update, or for the other copies
    ],
    align=True,
)

_COUNTS = [(name, "i8") for name in ("env_steps", "episode", "env_index", "length")]
_RETURNS = [("episode_return", "f8"), ("discounted_return", "f8")]
EPISODE = np.dtype([*_COUNTS, *_RETURNS, ("terminated", "?"), ("truncated", "?")], align=True)
