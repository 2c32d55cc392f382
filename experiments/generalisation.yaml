question: How do CartPole policies fare on pole lengths that they never saw?
seeds: 30
baseline: a2c eval.env.half_length=0.5
base:
  env: cartpole  # trained with a half-length of 0.5 m
  steps: 200_000
variants:
  a2c:
    algo: a2c
    grid:
      eval.env.half_length: [0.1, 0.25, 0.5, 1.0, 2.0, 4.0]
