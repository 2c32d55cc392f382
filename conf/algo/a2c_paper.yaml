# The synchronous form of Mnih et al. 2016. Use with env=atari env.protocol=nature.
defaults: [a2c, _self_]
gamma: 0.99  # discount
rollout_steps: 5  # steps per copy between updates
entropy_weight: 0.01  # of the entropy bonus
hidden: [512]  # after the convolutions
activation: relu  # throughout
num_envs: 16  # copies of the game per seed
optimiser: rmsprop  # with decay 0.99
lr: 7e-4  # falling linearly to 0
optimiser_epsilon: 1e-5  # inside the root
