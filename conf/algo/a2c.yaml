defaults: [shared/learner, shared/neural, _self_]
kind: a2c  # which implementation reads these keys
lr: 1e-3  # learning rate
activation: tanh  # relu or tanh
num_envs: 8  # copies of the environment per seed
max_grad_norm: 0.5  # clips each seed's gradient; null for none
rollout_steps: 5  # steps per copy between updates; 1 gives the TD advantage
gae_lambda: 1.0  # 1 gives n-step advantages; less gives GAE
value_weight: 0.5  # of the critic's squared error
entropy_weight: 0.01  # of the entropy bonus
initial_std: 0.5  # of a continuous action, where 1 is half of its range
