algo:
  gamma: 0.95  # as in the lesson
  lr: 0.5  # the task is deterministic
  final_lr_scale: 1.0  # constant
