steps: 1_000_000  # training budget
algo:
  bounds: [[-2.4, 2.4], [-2, 2], [-0.21, 0.21], [-2, 2]]  # position, velocity, angle, spin
  bins: [3, 3, 8, 12]  # in the same order
