# Example 6.7 of Sutton and Barto (2018).
kind: maximisation_bias  # which implementation reads these keys
gambles: 10  # actions in state B
reward_mean: -0.1  # of each gamble
reward_std: 1.0  # of each gamble
legal_actions: true  # state A allows 2 actions; false makes the spare ones go right
max_steps: 2  # time limit, which no episode passes
finite_horizon: false  # true: the time left is observed, and the limit is terminal
success:  # every condition that is set must hold
  terminated: true  # the task itself ended the episode
  min_return: null  # at least this return
  max_length: 1  # going right ends in one step
