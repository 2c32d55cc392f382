algo:
  hidden: [64, 64]  # as for td3
  batch_size: 64  # transitions per update
  lr: 1e-3  # learning rate
  scale_inputs: true  # velocities are tiny beside positions
