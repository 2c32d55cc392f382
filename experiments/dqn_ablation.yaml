question: What do replay, the target network, Double and Dueling each add?
seeds: 30
baseline: dqn  # the variant that the others are compared with
base:  # shared by every variant
  env: cartpole
  algo: dqn
  steps: 100_000
variants:  # each is a name, and what it changes
  dqn: {}
  no replay:
    algo.replay: false
  no target network:
    algo.target_network: false
  double:
    algo.double: true
  dueling:
    algo.dueling: true
