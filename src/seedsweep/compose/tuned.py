"""The values in `conf/tuned/`: which of them apply, and how they are fitted to the budget."""

from typing import Any

from seedsweep.compose.layers import REPLACES, Layer
from seedsweep.errors import UserError

# These say what the algorithm is, so only its preset or the user may set them.
DEFINING = (
    *("kind", "name", "agent", "network", "double", "dueling", "n_step", "replay"),
    *("target_network", "target_tau", "baseline", "gae_lambda", "truncation_is_terminal"),
    *("prioritised", "noisy", "distribution", "recurrent", "twin_critics", "policy_delay"),
    *("learn_temperature", "standardise_advantages"),
)
# The share of the budget that a schedule gets when it would not end within the budget.
SHARES = {"learning_starts": 0.2, "epsilon_steps": 0.4, "target_every": 0.05}


def inherited(tuned: Layer, descendants: list[Layer]) -> Layer:
    """A tuned file without the keys that the presets below its own set for themselves."""
    for key in tuned.values:
        if key in [f"algo.{name}" for name in DEFINING]:
            raise UserError(
                f"In {tuned.source}: {key} changes what the algorithm is, and a tuned file sets "
                "only rates, sizes and periods. Set it in a preset or a variant of its own."
            )
    own = {key for layer in descendants for key in layer.values}
    # A preset that sets one of such a pair has chosen between them.
    rivals = {key for pair in REPLACES.items() if own.intersection(pair) for key in pair}
    return tuned.without(own | rivals)


def fitted_schedules(algo: dict[str, Any], steps: int, fixed: set[str]) -> dict[str, int]:
    """Shorter lengths for the schedules that outlast the budget, apart from the `fixed` ones."""
    fitted: dict[str, int] = {}
    for name, share in SHARES.items():
        delayed = name == "epsilon_steps" and algo.get("epsilon_waits")
        start = (algo | fitted)["learning_starts"] if delayed else 0
        if algo.get(name) and start + algo[name] >= steps and f"algo.{name}" not in fixed:
            fitted[name] = max(1, int(share * steps))
    return fitted
