algo:
  hidden: [64, 64]  # enough here, and far quicker
  batch_size: 64  # transitions per update
  lr: 1e-3  # falling linearly...
  final_lr_scale: 0.0  # ...to 0
  scale_inputs: true  # velocities are tiny beside positions
  exploration_noise: 0.5  # only large...
  noise_correlation: 0.95  # ...and lasting pushes ever reach the flag
