# Kaiser et al. 2020: about two hours of play.
steps: 100_000  # 400,000 frames
env:
  sticky_probability: 0.0  # chance per frame that the previous action repeats
  noop_max: 30  # most idle frames at the start
  life_loss_terminal: true  # whether a lost life ends the bootstrap
  full_action_space: false  # the minimal action set
eval:
  epsilon: 0.001  # as in Dopamine
