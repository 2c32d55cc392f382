defaults: [shared/learner, shared/neural, _self_]
kind: ppo  # which implementation reads these keys
lr: 1e-3  # learning rate; final_lr_scale: 1 turns its annealing off
activation: tanh  # relu or tanh
optimiser_epsilon: 1e-5  # for Adam
max_grad_norm: 0.5  # clips each seed's gradient; null for none
num_envs: 4  # copies of the environment per seed
rollout_steps: 128  # steps per copy between rounds of updates
epochs: 4  # passes over a rollout
batch_size: 128  # rows per minibatch, each of which is one update
clip_range: 0.2  # how far the probability ratio may profit from leaving 1; null for no limit
value_clip_range: null  # the same for how far a value moves; null for no limit
gae_lambda: 0.95  # 1 gives n-step advantages, and 0 the TD error
standardise_advantages: true  # within each minibatch
orthogonal: true  # first weights, with a small last layer for the policy
normalise_observations: true  # by their running mean and deviation
normalise_rewards: true  # by the running deviation of the discounted return
value_weight: 0.5  # of the critic's squared error
entropy_weight: 0.0  # of the entropy bonus
initial_std: 0.5  # of a continuous action, where 1 is half of its range
recurrent: false  # a GRU carries a memory through each episode
memory_size: 64  # the GRU's width
sequence_length: 16  # steps that its gradient reaches back
