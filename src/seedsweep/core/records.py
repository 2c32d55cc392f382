"""The records that compiled code and Python both read. Every array leads with the seed axis."""

from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Record: TypeAlias = Any  # one element of an array with a dtype below

# One seed's counters.
CLOCK = np.dtype(
    [
        ("key", "u8"),  # root of the streams of this seed's episodes
        ("random", "u8"),  # stream for sampling replay
        ("steps", "i8"),
        ("episodes", "i8"),
        ("updates", "i8"),
        ("owed", "i8"),  # updates that are due before the next step
        ("progress", "f8"),  # share of the budget spent
        ("point", "i8"),  # index of the next evaluation
        ("stop", "i8"),  # that evaluation, in the budget's unit
        ("logged", "i8"),  # episodes waiting in the log
        ("live", "?"),  # neither finished nor failed
    ],
    align=True,
)

# One copy of the environment, and the episode in progress there.
LANE = np.dtype(
    [
        ("random", "u8"),  # stream for this episode's dynamics and actions
        ("episode", "i8"),
        ("start", "i8"),  # which start state to take, or -1 to draw one
        ("state", "f8", (4,)),  # a compiled environment's state
        ("length", "i8"),
        ("score", "f8"),  # the raw return
        ("discounted", "f8"),  # the return as the learner defines it
        ("discount", "f8"),
        ("action", "i8"),
        ("reward", "f8"),
        ("terminated", "?"),
        ("truncated", "?"),
        ("life_lost", "?"),
        ("fresh", "?"),  # needs a reset
        ("waiting", "?"),  # has played its share until the next update
        ("moving", "?"),  # takes part in this round
    ],
    align=True,
)

# One finished episode.
EPISODE = np.dtype(
    [
        ("env_steps", "i8"),
        ("episode", "i8"),
        ("copy", "i8"),
        ("score", "f8"),
        ("discounted", "f8"),
        ("length", "i8"),
        ("terminated", "?"),
        ("truncated", "?"),
    ],
    align=True,
)
