"""Means of numbers over the time between two evaluations. Traced code can add to them."""

import torch
from torch import Tensor

MOST_NAMES = 32
TAKEN = {  # the columns that evaluations.csv has anyway
    *("env", "variant", "seed", "eval_at", "env_steps", "updates", "mean_return", "success_rate"),
    *("mean_length", "predicted_value", "discounted_return", "frames", "human_normalised"),
    *("training_return", "loss", "states_met"),
}


class Mean:
    """A mean of many float32 values, by Kahan's sum, kept in a tensor of [2, 2]."""

    def __init__(self, tally: Tensor) -> None:
        self.sums, self.errors = tally  # each holds the values' and the count's

    def add(self, value: Tensor) -> None:
        terms = torch.stack([value, torch.ones_like(value)]) - self.errors
        sums = self.sums + terms
        self.errors.copy_(sums - self.sums - terms)
        self.sums.copy_(sums)

    def take(self) -> float:
        """The mean since the last call."""
        mean = float(self.sums[0] / self.sums[1])
        self.sums.zero_()
        self.errors.zero_()
        return mean


class Log:
    """A mean for each name."""

    # The tracer does not look into slots, so logging a new name leaves the traces valid.
    __slots__ = ("__dict__", "_places")

    def __init__(self, device: str) -> None:
        self._tallies = torch.zeros(MOST_NAMES, 2, 2, device=device)
        self._places: dict[str, int] = {}

    def _tally(self, name: str) -> Tensor:
        if name not in self._places:
            if name in TAKEN or not (name[:1].isalpha() and name.isprintable()):
                raise ValueError(f"Cannot log {name!r}: give a word that is not yet a column.")
            if len(self._places) == MOST_NAMES:
                raise ValueError(f"Cannot log {name!r}: an agent logs up to {MOST_NAMES} names.")
            self._places[name] = len(self._places)
        return self._tallies[self._places[name]]

    def add(self, name: str, value: Tensor | float) -> None:
        if not isinstance(value, Tensor):
            value = torch.scalar_tensor(value)
        Mean(self._tally(name)).add(value.detach().float().mean().to(self._tallies.device))

    def take(self) -> dict[str, float]:
        """The names that were logged since the last call, with their means."""
        return {name: Mean(tally).take() for name, tally in self.get_state().items()}

    def get_state(self) -> dict[str, Tensor]:
        tallies = {name: self._tally(name) for name in sorted(self._places)}
        return {name: tally for name, tally in tallies.items() if tally[0, 1]}

    def set_state(self, state: dict[str, Tensor]) -> None:
        self._tallies.zero_()
        for name, tally in state.items():
            self._tally(name).copy_(tally)
