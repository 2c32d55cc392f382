algo:  # Dopamine's settings, with a replay a tenth the size
  hidden: [512]  # after the convolutions
  lr: 6.25e-5  # for Adam
  final_lr_scale: 1.0  # constant
  optimiser_epsilon: 1.5e-4  # for Adam
  buffer_size: 100_000  # 0.72 GB per seed
  batch_size: 32  # transitions per update
  learning_starts: 20_000  # step of the first update
  target_every: 8000  # steps between target copies
  epsilon_end: 0.01  # final chance of a random action
  epsilon_steps: 250_000  # over which it falls
  epsilon_waits: true  # counted from the first update
