algo:  # as in the book
  lr: 0.1  # step size
  final_lr_scale: 1.0  # constant
  gamma: 1.0  # no discount
  epsilon_start: 0.1  # constant...
  epsilon_end: 0.1  # ...throughout
