kind: gym  # which implementation reads these keys
id: ???  # a Gymnasium id, or my_module:MyEnv-v0
kwargs: {}  # passed to gymnasium.make
wrappers: []  # innermost first; each is module:Class, or a mapping of that to its arguments
info_keys: []  # numbers from an episode's last info, as columns of episodes.csv
pictures: auto  # what gets a CNN: auto, large (one Box of bytes, 36 a side or more) or none
legal_actions: false  # true: honour info["action_mask"]
compiled: true  # use the compiled form, where there is one
max_steps: null  # time limit; null is the registered one
finite_horizon: false  # true: the time left is observed, and the limit is terminal
success:  # every condition that is set must hold; with none, success is left empty
  terminated: false  # the task itself ended the episode
  min_return: auto  # at least this return; auto is the registered threshold, if it suits the time limit
  max_length: null  # within this many steps
  is_success: null  # info["is_success"] is true; null asks for that where it is given, and no other rule is
