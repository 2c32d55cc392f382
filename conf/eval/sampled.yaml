defaults: [greedy, _self_]
policy: sampled  # drawn from the policy; for reinforce and a2c
