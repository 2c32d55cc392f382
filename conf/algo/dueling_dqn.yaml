defaults: [dqn, _self_]
dueling: true  # the only change from dqn
