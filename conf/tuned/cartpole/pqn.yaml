steps: 300_000  # training budget
algo:
  lr: 3e-3  # falling linearly to 0
