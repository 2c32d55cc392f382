"""What agents and environments share: records, random streams, exploration and frames."""
