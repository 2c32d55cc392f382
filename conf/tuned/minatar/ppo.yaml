algo:
  hidden: [128]  # after the convolution
  activation: relu  # throughout
