# Mnih et al. 2015.
env:
  sticky_probability: 0.0  # chance per frame that the previous action repeats
  noop_max: 30  # most idle frames at the start
  life_loss_terminal: true  # whether a lost life ends the bootstrap
  full_action_space: false  # the minimal action set
