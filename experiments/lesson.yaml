question: How does the lesson's DQN compare with random and optimal play?
seeds: 100
baseline: random
base:
  env: line_world
  episodes: 250
  eval: all_starts
  eval.every: 25
variants:
  dqn: {algo: dqn}
  random: {algo: random}
