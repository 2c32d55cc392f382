"""From YAML files and command-line overrides to a validated experiment. Only this uses Hydra."""
