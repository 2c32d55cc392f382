algo:  # as in Young and Tian 2019
  hidden: [128]  # after the convolution
  optimiser: centred_rmsprop  # with no momentum
  rmsprop_decay: 0.95  # of both running averages
  optimiser_epsilon: 1e-4  # inside the root, for their 0.01 outside it
  lr: 2.5e-4  # learning rate
  final_lr_scale: 1.0  # constant
  max_grad_norm: null  # no clipping
  loss: huber  # on the TD error
  buffer_size: 100_000  # transitions kept
  batch_size: 32  # transitions per update
  learning_starts: 5000  # step of the first update
  train_every: 1  # one update per step
  target_every: 1000  # steps between target copies
  epsilon_end: 0.1  # final chance of a random action
  epsilon_steps: 100_000  # over which it falls
  epsilon_waits: true  # counted from the first update
