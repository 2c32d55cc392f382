# @package algo
gamma: 0.99  # discount
final_lr_scale: 0.0  # lr moves linearly to this multiple of itself; 1 keeps it constant
init_from: null  # an output folder; each seed starts from the saved policy of the same seed
clip_rewards: null  # the learner sees rewards in [-1, 1]; null is true on Atari only
truncation_is_terminal: false  # true is the common mistake of not bootstrapping at a time limit
