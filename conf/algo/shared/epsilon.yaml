# @package algo
epsilon_start: 1.0  # chance of a random action at first
epsilon_end: 0.05  # and once it has fallen, linearly
epsilon_fraction: 0.2  # share of the budget over which it falls
epsilon_steps: null  # or a number of steps, which then takes the fraction's place
