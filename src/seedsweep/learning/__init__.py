"""The parts that an algorithm is built from, besides its networks and losses."""
