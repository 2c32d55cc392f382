question: With a positive step reward in the line world, does return rise while success falls?
seeds: 30
baseline: dqn env.step_reward=-0.02
base:
  env: line_world
  steps: 10_000
  eval: all_starts
variants:
  dqn:
    grid:
      env.step_reward: [-0.02, 0.02, 0.1, 0.2]
