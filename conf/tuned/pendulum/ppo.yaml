steps: 200_000  # training budget
algo:
  lr: 2e-3  # falling linearly to 0
  gamma: 0.95  # a swing is short
  rollout_steps: 512  # ten episodes in all, so that one bad start does not sway an update
  epochs: 10  # passes over a rollout
  initial_std: 1.0  # swinging up takes the full torque
