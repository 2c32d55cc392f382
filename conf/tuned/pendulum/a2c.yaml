steps: 1_000_000  # training budget
algo:
  lr: 3e-3  # falling linearly to 0
  gamma: 0.9  # a swing is short
  entropy_weight: 0.0  # the Gaussian explores enough
  initial_std: 1.0  # swinging up takes the full torque
  normalise_observations: true  # by their running mean and deviation
  normalise_rewards: true  # raw returns are in the hundreds
