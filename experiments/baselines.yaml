question: How much do a baseline and a critic help a policy gradient?
seeds: 30
baseline: reinforce
base:
  env: cartpole
  steps: 200_000
  eval.every: 10_000
variants:
  reinforce: {algo: reinforce, algo.baseline: none}
  reinforce with baseline: {algo: reinforce, algo.baseline: learned}
  a2c: {algo: a2c}
