"""The output folder. docs/outputs.md describes its format."""
