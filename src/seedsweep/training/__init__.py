"""Playing, training and evaluating one seed, and saving where it stands."""
