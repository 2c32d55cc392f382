algo:
  gamma: 0.95  # as in the lesson
  hidden: [32]  # as in the lesson
  lr: 1e-2  # the budget is short
  rollout_steps: 16  # more updates from few episodes
  batch_size: 32  # rows per minibatch
