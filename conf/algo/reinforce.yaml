defaults: [shared/learner, shared/neural, _self_]
kind: reinforce  # which implementation reads these keys
lr: 3e-3  # learning rate
activation: tanh  # relu or tanh
num_envs: 1  # copies, each of which plays one episode per update
baseline: learned  # none, or a learned state value
value_weight: 0.5  # of the baseline's squared error
entropy_weight: 0.0  # of the entropy bonus
max_rollout: 2000  # a longer episode is learned from in pieces of this many steps
initial_std: 0.5  # of a continuous action, where 1 is half of its range
