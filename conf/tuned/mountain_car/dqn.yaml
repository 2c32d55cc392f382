algo:
  scale_inputs: true  # velocities are tiny beside positions
  lr: 3e-3  # falling linearly to 0
  buffer_size: 20_000  # transitions kept
  target_every: 1000  # slow targets keep the first values optimistic, which is what explores
  epsilon_fraction: 0.05  # random actions never reach the flag
