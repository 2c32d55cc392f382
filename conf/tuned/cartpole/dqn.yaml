algo:
  lr: 8e-3  # falling linearly to 0
  gamma: 0.96  # a longer horizon makes one-step targets unstable
  scale_inputs: true  # angles are tiny beside velocities
  buffer_size: 100_000  # so that early failures are not forgotten
  epsilon_fraction: 0.3  # share of the budget over which ε falls
