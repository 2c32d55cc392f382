defaults: [gym, _self_]
id: CliffWalking-v1  # it has no time limit
success:
  terminated: true  # reaching the goal
  min_return: null  # whatever it cost
