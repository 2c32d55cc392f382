question: Which of PPO's details matter?
seeds: 20
baseline: ppo
environments: [cartpole, acrobot, pendulum]
base:
  algo: ppo
  steps: 100_000
variants:
  ppo: {}
  no clipping: {algo.clip_range: null}
  no GAE: {algo.gae_lambda: 1}
  raw advantages: {algo.standardise_advantages: false}
  value clipping: {algo.value_clip_range: 0.2}
  default weights: {algo.orthogonal: false}
  no annealing: {algo.final_lr_scale: 1}
  raw observations: {algo.normalise_observations: false}
  raw rewards: {algo.normalise_rewards: false}
