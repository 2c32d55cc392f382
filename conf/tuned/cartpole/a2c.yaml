steps: 200_000  # training budget
algo:
  lr: 3e-3  # falling linearly to 0
  num_envs: 2  # copies of the environment
  rollout_steps: 32  # with 5, some seeds settle for drifting off the track
  entropy_weight: 0.0  # not needed here
