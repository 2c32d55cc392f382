steps: 20_000  # training budget
algo:
  hidden: [64, 64]  # enough here, and far quicker
  batch_size: 64  # transitions per update
  lr: 1e-3  # learning rate
