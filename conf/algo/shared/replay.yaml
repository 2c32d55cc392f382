# @package algo
buffer_size: 50_000  # transitions kept, over all copies
batch_size: 64  # transitions per update
learning_starts: 1000  # step of the first update
random_start: false  # true acts uniformly at random until then
train_every: 4  # steps between rounds of updates
gradient_steps: 1  # updates per round
n_step: 1  # rewards in the return before bootstrapping
