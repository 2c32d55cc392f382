"""What agents and environments share: records, random streams, replay and losses."""
