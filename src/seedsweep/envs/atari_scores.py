"""Random and human scores for no-op starts, from Wang et al. 2016 and Mnih et al. 2015."""

import csv
from importlib import resources


def reference_scores(game: str) -> tuple[float, float] | None:
    """The (random, human) scores, for the 57 games that have them."""
    table = resources.files(__package__).joinpath("atari57_reference_scores.csv")
    for row in csv.DictReader(table.read_text("utf-8").splitlines()):
        if row["game"] == game:
            return float(row["random"]), float(row["human"])
    return None
