algo:
  n_step: 3  # the goal is far from the start
