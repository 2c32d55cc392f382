defaults: [greedy, _self_]
policy: epsilon  # greedy, but sometimes random
epsilon: 0.05  # chance of a random action
