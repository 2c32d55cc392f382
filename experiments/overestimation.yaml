question: Does the max in Q-learning overestimate, and does a second estimator help?
seeds: 100
baseline: single
environments:
  maximisation_bias:  # Example 6.7 of Sutton and Barto. Success is going right.
    algo: tabular_q
    episodes: 300
    eval: epsilon  # act as in training, as the book's figure does
    eval.epsilon: 0.1
    eval.every: 10
    eval.episodes: 100
  cartpole:
    algo: dqn
    steps: 50_000
variants:
  single: {algo.double: false}
  double: {algo.double: true}
