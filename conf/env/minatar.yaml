defaults: [gym, _self_]
kind: minatar  # which implementation reads these keys
id: null  # it follows the game
game: breakout  # asterix, breakout, freeway, seaquest or space_invaders
max_steps: 100_000  # time limit; the games have none
