question: Which algorithm makes the most of 50,000 steps of continuous control?
seeds: 10
baseline: td3
environments: [pendulum, mountain_car_continuous]
base:
  steps: 50_000
variants:
  td3: {algo: td3}
  ddpg: {algo: td3, algo.twin_critics: false, algo.policy_delay: 1, algo.target_noise: 0}
  sac: {algo: sac}
  ppo: {algo: ppo}
  a2c: {algo: a2c}
  random: {algo: random}
