# On the lesson's seven positions every variant soon finds "always right", so this line is longer.
question: What do the lesson's replay, target network and discount each do?
seeds: 50
baseline: dqn
base:
  env: line_world
  env.size: 16
  env.max_steps: 40
  algo: dqn
  steps: 4000
  eval: all_starts
  eval.every: 100
  eval.episodes: 1
variants:
  dqn: {}
  no replay: {algo.replay: false}
  no target network: {algo.target_network: false}
  γ = 0.5: {algo.gamma: 0.5}
