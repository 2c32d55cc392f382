kind: gym  # which implementation reads these keys
id: ???  # a Gymnasium id, or my_module:MyEnv-v0
kwargs: {}  # passed to gymnasium.make
legal_actions: false  # true: honour info["action_mask"]
compiled: true  # step FrozenLake, CliffWalking and Taxi from their tables
max_steps: null  # time limit; null is the registered one
finite_horizon: false  # true: the time left is observed, and the limit is terminal
success:  # every condition that is set must hold; with none, success is left empty
  terminated: false  # the task itself ended the episode
  min_return: auto  # at least this return; auto is the registered threshold, if it suits the time limit
  max_length: null  # within this many steps
