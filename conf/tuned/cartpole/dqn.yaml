algo:
  lr: 3.17e-3  # falling linearly to 0
  gamma: 0.995  # far enough ahead to notice the cart drifting
  scale_inputs: true  # angles are tiny beside velocities
  buffer_size: 100_000  # so that early failures are not forgotten
  batch_size: 128  # transitions per update
  target_every: 500  # steps between target copies
  epsilon_end: 0.2  # keeps some failures in the replay
  epsilon_fraction: 0.1  # share of the budget over which it falls
