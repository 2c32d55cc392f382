defaults: [gym, _self_]
id: FrozenLake-v1  # 4x4 and slippery; only an episode that reaches the goal meets its threshold
