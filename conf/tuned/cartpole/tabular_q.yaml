steps: 1_000_000  # training budget
algo:
  bounds: [[-2.4, 2.4], [-2, 2], [-0.21, 0.21], [-2, 2]]  # position, velocity, angle, spin
  bins: [4, 6, 8, 8]  # in the same order
  lr: 0.1  # falling linearly to 0
  epsilon_end: 0.2  # keeps visiting the edges
