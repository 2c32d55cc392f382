# The lesson: the worked DQN example of a deep-learning course.
algo:
  hidden: [32]  # 7-32-2
  lr: 3e-3  # for Adam
  final_lr_scale: 1.0  # constant
  gamma: 0.95  # discount
  loss: huber  # on the TD error
  max_grad_norm: 5  # clips each seed's gradient
  buffer_size: 4000  # transitions kept
  batch_size: 32  # transitions per update
  learning_starts: 32  # once a batch is stored
  train_every: 1  # one update per step
  target_every: 50  # which is 50 updates
  epsilon_end: 0.08  # ε = max(0.08, 1 - episode / 170)...
  epsilon_fraction: 0.6256  # ...which arrives at episode 156.4 of 250
