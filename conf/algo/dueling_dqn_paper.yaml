# Wang et al. 2016. Add eval.epsilon=0.001.
defaults: [double_dqn_paper, _self_]
dueling: true  # two streams of 512 units
lr: 6.25e-5  # lower than Double DQN's
max_grad_norm: 10  # clips each seed's gradient
