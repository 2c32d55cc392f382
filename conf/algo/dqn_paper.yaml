# Mnih et al. 2015. Use with env=atari env.protocol=nature. docs/atari.md lists the departures.
defaults: [dqn, _self_]
gamma: 0.99  # discount
train_every: 4  # steps per update
hidden: [512]  # after the convolutions
optimiser: centred_rmsprop  # as in the paper's code
lr: 2.5e-4  # learning rate
final_lr_scale: 1.0  # constant
rmsprop_decay: 0.95  # of both running averages
optimiser_epsilon: 9.765625e-6  # inside the root: the paper's 0.01 / 32², as our loss is a mean
max_grad_norm: null  # only the error is clipped
loss: huber  # which is what clipping the error amounts to
buffer_size: 1_000_000  # 7.2 GB per seed
batch_size: 32  # transitions per update
learning_starts: 50_000  # step of the first update
target_every: 10_000  # steps between target copies
epsilon_end: 0.1  # final chance of a random action
epsilon_steps: 1_000_000  # over which it falls
epsilon_waits: true  # counted from the first update
