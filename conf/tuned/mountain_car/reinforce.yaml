algo:
  scale_inputs: true  # velocities are tiny beside positions
