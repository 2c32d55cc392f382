# Data-Efficient Rainbow (van Hasselt et al. 2019). Use with env=atari env.protocol=100k.
defaults: [rainbow, _self_]
convolutions: [[32, 5, 5], [64, 5, 5]]  # filters, size and stride
hidden: [256]  # in each of the two streams
n_step: 20  # rewards in the return before bootstrapping
lr: 1e-4  # for Adam
final_lr_scale: 1.0  # constant
optimiser_epsilon: 1.5e-4  # for Adam
max_grad_norm: 10  # clips each seed's gradient
buffer_size: 100_000  # everything, 0.72 GB per seed
batch_size: 32  # transitions per update
learning_starts: 1600  # step of the first update
train_every: 1  # one update per step
target_every: 2000  # steps between target copies
noise_scale: 0.1  # σ₀
support: [-10, 10]  # of the 51 atoms
