question: Can DQN beat Pong's opponent within 400,000 steps?
seeds: 2
threshold: 0
environments:
  pong:
    env: atari
    env.game: pong
    env.protocol: nature  # no sticky actions
base:
  steps: 400_000
  eval: epsilon
  eval.epsilon: 0.01
  eval.every: 40_000
  eval.episodes: 2
  eval.final_episodes: 10
variants:
  fast_dqn:
    algo: dqn_fast
