algo:
  hidden: [512]  # after the convolutions
  num_envs: 8  # copies of the game per seed
  batch_size: 256  # rows per minibatch
  lr: 2.5e-4  # falling linearly to 0
  epsilon_end: 0.01  # final chance of a random action
  epsilon_fraction: 0.1  # share of the budget over which it falls
