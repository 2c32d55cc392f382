defaults: [shared/learner, shared/epsilon, _self_]
kind: tabular_q  # which implementation reads these keys
lr: 0.2  # step size
epsilon_fraction: 0.5  # share of the budget over which ε falls
double: false  # Double Q-learning, with two tables
initial_value: 0.0  # of every entry
bins: 8  # per continuous feature: one number, or a list
bounds: null  # [low, high] or null per continuous feature; null takes the space's own
max_states: 100_000  # most states that get a row; later ones are not learned
frame_size: 8  # pictures shrink to this many cells a side
