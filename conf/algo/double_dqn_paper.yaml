# Van Hasselt et al. 2016, the tuned version. Add eval.epsilon=0.001.
defaults: [dqn_paper, _self_]
double: true  # Double targets
target_every: 30_000  # steps between target copies
epsilon_end: 0.01  # final chance of a random action
