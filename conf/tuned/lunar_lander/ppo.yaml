steps: 1_000_000  # training budget
algo:
  gamma: 0.999  # the landing comes late
  entropy_weight: 0.01  # of the entropy bonus
  num_envs: 8  # copies of the environment
  rollout_steps: 256  # steps per copy between rounds of updates
