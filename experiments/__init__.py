"""The shipped experiments, installed as seedsweep.experiments."""
