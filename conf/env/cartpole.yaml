kind: cartpole  # which implementation reads these keys
gravity: 9.8  # m/s²
cart_mass: 1.0  # kg
pole_mass: 0.1  # kg
half_length: 0.5  # of the pole, in m; Gymnasium calls it length
force: 10.0  # N, left or right
time_step: 0.02  # s
position_limit: 2.4  # m from the centre at which the episode ends
angle_limit_degrees: 12  # from upright at which the episode ends
max_steps: 500  # time limit
finite_horizon: false  # true: the time left is observed, and the limit is terminal
success:  # every condition that is set must hold
  terminated: false  # here, termination is failure
  min_return: auto  # at least this return; auto is 95% of the time limit
  max_length: null  # within this many steps
