algo:
  scale_inputs: true  # velocities are tiny beside positions
  lr: 1.5e-3  # falling linearly to 0
  buffer_size: 20_000  # transitions kept
  target_every: 300  # steps between target copies
  epsilon_fraction: 0.05  # random actions never reach the flag
