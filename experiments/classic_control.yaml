question: Which neural algorithm does best across classic control?
seeds: 10
baseline: dqn
environments: [cartpole, acrobot, mountain_car]
score_ranges:  # from the worst possible return to about the best
  cartpole: [0, 500]
  acrobot: [-500, -70]
  mountain_car: [-200, -100]
base:
  steps: 100_000
variants:
  dqn: {algo: dqn}
  double_dqn: {algo: double_dqn}
  dueling_dqn: {algo: dueling_dqn}
  reinforce: {algo: reinforce}
  a2c: {algo: a2c}
