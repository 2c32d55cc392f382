"""What the packages above share: records, random streams, exploration, frames and signals."""
