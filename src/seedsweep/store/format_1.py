"""Reading a folder of format 1. Its files are left as they are."""

from typing import Any

from seedsweep.config.run import merged


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """With what later manifests say of each variant's task, as far as its config tells."""
    for variant in manifest["variants"]:
        config = variant["config"]
        env = merged(config["env"], config["eval"]["env"])
        cut = config["eval"]["max_steps"] or env.get("max_steps")
        possible = {"mean_length": (1, cut)} if cut else {}
        if cut and env["kind"] == "cartpole":
            possible |= {"reward": (0, 1), "mean_return": (0, cut)}
        facts = {"min_return": env["success"]["min_return"], "possible": possible, "at_edge": []}
        variant |= facts | {"score_range": possible.get("mean_return")} | variant
    return manifest
