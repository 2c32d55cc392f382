kind: line_world  # which implementation reads these keys
size: 7  # positions; the rightmost is the goal
goal_reward: 1.0  # for reaching the goal, which ends the episode
step_reward: -0.02  # for any other step
max_steps: 20  # time limit
finite_horizon: false  # true: the time left is observed, and the limit is terminal
success:  # every condition that is set must hold
  terminated: true  # the task itself ended the episode
  min_return: null  # at least this return
  max_length: null  # within this many steps
