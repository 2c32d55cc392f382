# The 26 games of Kaiser et al. 2020. On a cluster: executor=slurm slurm.max_jobs=130
question: How well does Data-Efficient Rainbow play after two hours of each game?
seeds: 5
slurm:
  minutes: 120
  memory_gb: 4
base:
  env.protocol: 100k
  eval.every: 20_000
  eval.episodes: 2
  eval.final_episodes: 100  # as in Dopamine
variants:
  der: {algo: der}
environments:
  alien: {env: atari, env.game: alien}
  amidar: {env: atari, env.game: amidar}
  assault: {env: atari, env.game: assault}
  asterix: {env: atari, env.game: asterix}
  bank_heist: {env: atari, env.game: bank_heist}
  battle_zone: {env: atari, env.game: battle_zone}
  boxing: {env: atari, env.game: boxing}
  breakout: {env: atari, env.game: breakout}
  chopper_command: {env: atari, env.game: chopper_command}
  crazy_climber: {env: atari, env.game: crazy_climber}
  demon_attack: {env: atari, env.game: demon_attack}
  freeway: {env: atari, env.game: freeway}
  frostbite: {env: atari, env.game: frostbite}
  gopher: {env: atari, env.game: gopher}
  hero: {env: atari, env.game: hero}
  jamesbond: {env: atari, env.game: jamesbond}
  kangaroo: {env: atari, env.game: kangaroo}
  krull: {env: atari, env.game: krull}
  kung_fu_master: {env: atari, env.game: kung_fu_master}
  ms_pacman: {env: atari, env.game: ms_pacman}
  pong: {env: atari, env.game: pong}
  private_eye: {env: atari, env.game: private_eye}
  qbert: {env: atari, env.game: qbert}
  road_runner: {env: atari, env.game: road_runner}
  seaquest: {env: atari, env.game: seaquest}
  up_n_down: {env: atari, env.game: up_n_down}
