algo:
  gamma: 0.95  # as in the lesson
  hidden: [32]  # as in the lesson
  lr: 1e-2  # the budget is short
