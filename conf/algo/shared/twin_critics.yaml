# @package algo
hidden: [256, 256]  # layer widths of the actor, and of each critic
max_grad_norm: null  # clips each seed's gradient; null for none
final_lr_scale: 1.0  # lr moves linearly to this multiple of itself; 1 keeps it constant
buffer_size: 1_000_000  # transitions kept, over all copies
batch_size: 256  # transitions per update
random_start: true  # act uniformly at random until learning_starts
train_every: 1  # steps between rounds of updates
target_tau: 0.005  # of the targets' Polyak average
twin_critics: true  # bootstrap from the lower of two critics
