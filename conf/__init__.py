"""The YAML presets, installed as seedsweep.conf."""
