steps: 50_000  # training budget
algo:
  gamma: 0.99  # three-step targets bear the longer horizon
  lr: 6e-3  # falling linearly to 0
  train_every: 2  # twice the updates...
  batch_size: 32  # ...of half the size
  target_every: 100  # steps between target copies
