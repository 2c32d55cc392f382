"""Statistics, tables and plots, made from a saved folder alone."""
