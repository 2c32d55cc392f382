question: What does treating a time limit as the end cost?
seeds: 30
baseline: bootstrap
environments:  # trained under a short limit, and evaluated under the usual one
  frozen_lake:
    algo: tabular_q
    steps: 200_000
    env.max_steps: 10
    eval.env.max_steps: 100
  cartpole:
    algo: a2c
    steps: 200_000
    env.max_steps: 50
    eval.env.max_steps: 500
variants:
  bootstrap: {}
  limit is terminal:
    algo.truncation_is_terminal: true
