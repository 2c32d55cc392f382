# Hessel et al. 2018: DQN with all six of its parts. Each can be turned off again.
defaults: [dqn, _self_]
double: true  # Double targets
dueling: true  # Q = V + A - mean(A)
n_step: 3  # rewards in the return before bootstrapping
prioritised: true  # by the loss
noisy: true  # in place of ε
distribution: categorical  # with 51 atoms
