defaults: [gym, _self_]
id: FrozenLake-v1  # 4x4 and slippery
success:
  min_return: 1  # reaching the goal
