defaults: [greedy, _self_]
starts: all  # every start state, equally often
episodes: 20  # from each start
