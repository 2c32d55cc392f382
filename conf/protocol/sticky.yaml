# As in Dopamine and ALE/*-v5. Machado et al. 2018, who proposed sticky actions, also use all 18 actions.
env:
  sticky_probability: 0.25  # chance per frame that the previous action repeats
  noop_max: 0  # most idle frames at the start
  life_loss_terminal: false  # whether a lost life ends the bootstrap
  full_action_space: false  # the minimal action set
eval:
  epsilon: 0.001  # as in Dopamine
