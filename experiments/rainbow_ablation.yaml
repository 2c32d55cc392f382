# After Obando-Ceron and Castro 2021. Every variant has the tuned values of plain DQN.
question: What does each part of Rainbow add to DQN, and what does Rainbow lose without it?
seeds: 30
baseline: dqn
environments:
  cartpole:
    steps: 30_000
    algo: {gamma: 0.96, lr: 8e-3, train_every: 4, batch_size: 64, target_every: 250}
  acrobot: {steps: 30_000}
  mountain_car: {steps: 50_000}
base:
  algo.atoms: 21  # where 51 would take nearly twice as long
  eval.episodes: 5
  eval.final_episodes: 32
variants:
  dqn: {algo: dqn}
  dqn + double: {algo: dqn, algo.double: true}
  dqn + dueling: {algo: dqn, algo.dueling: true}
  dqn + 3 steps: {algo: dqn, algo.n_step: 3}
  dqn + priorities: {algo: dqn, algo.prioritised: true}
  dqn + noise: {algo: dqn, algo.noisy: true}
  dqn + categorical: {algo: dqn, algo.distribution: categorical}
  rainbow: {algo: rainbow}
  rainbow - double: {algo: rainbow, algo.double: false}
  rainbow - dueling: {algo: rainbow, algo.dueling: false}
  rainbow - 3 steps: {algo: rainbow, algo.n_step: 1}
  rainbow - priorities: {algo: rainbow, algo.prioritised: false}
  rainbow - noise: {algo: rainbow, algo.noisy: false}
  rainbow - categorical: {algo: rainbow, algo.distribution: none}
