algo:  # as in a2c_paper
  hidden: [512]  # after the convolutions
  activation: relu  # throughout
  num_envs: 16  # copies of the game per seed
  optimiser: rmsprop  # with decay 0.99
  lr: 7e-4  # falling linearly to 0
  optimiser_epsilon: 1e-5  # inside the root
