# DDPG is twin_critics=false policy_delay=1 target_noise=0. Noise of 1 is half an action's range.
defaults: [shared/learner, shared/neural, shared/replay, shared/twin_critics, _self_]
kind: td3  # which implementation reads these keys
lr: 3e-4  # of the actor and the critics
policy_delay: 2  # updates of the critics per update of the actor and the targets
target_noise: 0.2  # deviation of the noise on the target's action
target_noise_clip: 0.5  # its limit
exploration_noise: 0.1  # deviation of the noise on the actions taken
noise_correlation: 0.0  # with the step before; above 0 it is an Ornstein-Uhlenbeck process
