defaults: [greedy, _self_]
policy: sampled  # drawn from the policy; for reinforce, a2c, ppo and sac
