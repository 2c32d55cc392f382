kind: atari  # which implementation reads these keys
game: pong  # pong, Pong or ALE/Pong-v5
protocol: sticky  # a file in conf/protocol/, which fills the null keys below
sticky_probability: null  # chance per frame that the previous action repeats
noop_max: null  # a game starts with 1 to this many idle frames
life_loss_terminal: null  # a lost life ends the bootstrap, but not the game
full_action_space: null  # all 18 actions, not the game's minimal set
fire_reset: false  # the game itself presses FIRE at the start and after a lost life
frame_skip: 4  # frames per step
frame_stack: 4  # frames per observation
screen_size: 84  # pixels a side
max_frames: 108_000  # a game is cut here
success:  # every condition that is set must hold
  terminated: false  # the game itself ended the episode
  min_return: auto  # at least this score; auto is 75% of the human-normalised score
  max_length: null  # within this many steps
