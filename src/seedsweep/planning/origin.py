"""Finding the saved policies that `algo.init_from` names, and checking that they fit."""

from pathlib import Path
from typing import Any

from seedsweep.config.experiment import Variant
from seedsweep.config.run import Config
from seedsweep.envs.world import World
from seedsweep.errors import UserError
from seedsweep.store import folder
from seedsweep.store.seeds import SeedFolder

# Weights of the same shape mean something else if one of these differs.
MEANING = (
    *("hidden", "activation", "layer_norm", "scale_inputs", "normalise_observations", "dueling"),
    *("distribution", "support", "bins", "bounds", "max_states"),
)


def find(variant: Variant, world: World, seeds: list[int]) -> str:
    """The key of the variant that holds them."""
    root = variant.origin_folder
    manifest = folder.read_manifest(root)
    saved = _counterpart(variant, manifest["variants"], root)
    theirs = Config.model_validate(saved["config"]).algo
    for name in MEANING:
        before, now = getattr(theirs, name, ...), getattr(variant.config.algo, name, ...)
        if ... not in (before, now) and before != now:
            raise UserError(f"algo.init_from={root} has algo.{name}={before}, and this has {now}.")
    for seed in seeds:
        if not SeedFolder(root, saved["key"], seed).policy.exists():
            raise UserError(
                f"algo.init_from={root} has no policy for seed {seed} of {saved['name']}."
            )

    from seedsweep import agents  # needs torch
    from seedsweep.core import generators
    from seedsweep.store import snapshots

    config = variant.config.without_replay().model_copy(update={"device": "cpu"})
    with generators.kept():
        agent = agents.build(config, world.task, seeds[0])
    first = SeedFolder(root, saved["key"], seeds[0])
    snapshots.start_from(agent, first, manifest[folder.FORMAT_KEY])  # which refuses other shapes
    return str(saved["key"])


def _counterpart(variant: Variant, candidates: list[Any], root: Path) -> Any:
    """The only one, once the environment and then the name have narrowed them down."""
    wanted = [
        ("env", variant.env),
        ("name", variant.candidate_of or variant.name),
        ("name", variant.family),
    ]
    for field, value in wanted:
        candidates = [saved for saved in candidates if saved[field] == value] or candidates
    if len(candidates) > 1:
        names = ", ".join(f"{saved['name']} in {saved['env']}" for saved in candidates)
        raise UserError(
            f"algo.init_from={root} holds {names}. Take one of those names, as with algo.name."
        )
    return candidates[0]
