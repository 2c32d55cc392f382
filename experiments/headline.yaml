question: How do the algorithms compare on equal budgets?
seeds: 30
baseline: dqn
environments:
  line_world:
    steps: 10_000
    eval: all_starts
    eval.every: 100
    eval.episodes: 2
    eval.final_episodes: 20
  cartpole:
    steps: 200_000
    eval.every: 10_000
variants:
  tabular_q: {algo: tabular_q}
  dqn: {algo: dqn}
  double_dqn: {algo: double_dqn}
  dueling_dqn: {algo: dueling_dqn}
  reinforce: {algo: reinforce}
  a2c: {algo: a2c}
  ppo: {algo: ppo}
  random: {algo: random}
