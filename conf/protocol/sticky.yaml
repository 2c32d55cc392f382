# Machado et al. 2018, as in ALE/*-v5.
env:
  sticky_probability: 0.25  # chance per frame that the previous action repeats
  noop_max: 0  # most idle frames at the start
  life_loss_terminal: false  # whether a lost life ends the bootstrap
  full_action_space: false  # the minimal action set
