question: Which neural algorithm does best across classic control?
seeds: 10
baseline: dqn
environments: [cartpole, acrobot, mountain_car]
base:
  steps: 100_000
variants:
  dqn: {algo: dqn}
  double_dqn: {algo: double_dqn}
  dueling_dqn: {algo: dueling_dqn}
  reinforce: {algo: reinforce}
  a2c: {algo: a2c}
