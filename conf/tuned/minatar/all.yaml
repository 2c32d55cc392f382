steps: 5_000_000  # as in Young and Tian 2019
algo:
  hidden: [128]  # after the convolution
  activation: relu  # throughout
