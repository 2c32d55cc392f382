defaults: [dqn, _self_]
double: true  # the only change from dqn
