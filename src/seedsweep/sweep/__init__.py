"""Running seeds on local processes or Slurm, and surviving what goes wrong."""
