algo:
  lr: 3e-4  # falling linearly to 0
  gamma: 0.98  # a stride is short
  rollout_steps: 512  # 2,048 steps over the four copies
  epochs: 10  # passes over a rollout
  batch_size: 64  # rows per minibatch
