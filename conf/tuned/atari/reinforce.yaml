algo:
  hidden: [512]  # after the convolutions
  activation: relu  # throughout
  lr: 2.5e-4  # for Adam
  entropy_weight: 0.01  # of the entropy bonus
  max_rollout: 1000  # bounds the memory of an update
