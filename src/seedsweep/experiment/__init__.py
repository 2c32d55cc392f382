"""From validated configs to a finished folder: checks, plan, sweep, search and report."""
