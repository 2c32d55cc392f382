"""From a request to a plan: each variant settled and checked, and the workers that fit."""
