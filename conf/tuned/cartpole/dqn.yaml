algo:
  lr: 2e-3  # falling linearly to 0
  gamma: 0.995  # far enough ahead to notice the cart drifting
  n_step: 10  # with 1, most seeds are still unstable at 100,000 steps
  buffer_size: 100_000  # so that early failures are not forgotten
  epsilon_end: 0.1  # keeps some failures in the replay
