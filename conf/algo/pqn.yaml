defaults: [shared/learner, shared/epsilon, shared/neural, _self_]
kind: pqn  # which implementation reads these keys
lr: 1e-3  # learning rate
layer_norm: true  # which stands in for a target network
num_envs: 4  # copies of the environment per seed
rollout_steps: 128  # steps per copy between rounds of updates
epochs: 4  # passes over a rollout
batch_size: 128  # rows per minibatch, each of which is one update
q_lambda: 0.65  # 0 gives one-step targets, and 1 the rollout's own returns
