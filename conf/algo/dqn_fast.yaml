# For quick results on easy Atari games. experiments/pong.yaml uses it.
defaults: [dqn, _self_]
double: true  # Double targets
dueling: true  # with two streams...
hidden: [256]  # ...that together cost what the Nature network's one does
n_step: 3  # rewards reach earlier states sooner
lr: 2.5e-4  # for Adam
final_lr_scale: 0.2  # lr moves linearly to this multiple of itself
optimiser_epsilon: 1.5e-4  # for Adam
loss: huber  # on the TD error
num_envs: 4  # one pass chooses four actions
buffer_size: 100_000  # 0.72 GB per seed
batch_size: 32  # transitions per update
learning_starts: 10_000  # step of the first update
target_every: 1000  # steps between target copies
epsilon_end: 0.01  # final chance of a random action
epsilon_steps: 60_000  # over which it falls
epsilon_waits: false  # counted from the first step
