algo:  # as in Schulman et al. 2017, with CleanRL's four epochs
  hidden: [512]  # after the convolutions
  activation: relu  # throughout
  num_envs: 8  # copies of the game per seed
  batch_size: 256  # rows per minibatch
  lr: 2.5e-4  # falling linearly to 0
  clip_range: 0.1  # of the probability ratio
  entropy_weight: 0.01  # of the entropy bonus
  normalise_rewards: false  # they are clipped
