defaults: [shared/learner, shared/neural, shared/replay, shared/twin_critics, _self_]
kind: sac  # which implementation reads these keys
lr: 3e-4  # of the actor, the critics and the temperature
temperature: 1.0  # α, the weight of the entropy, at first
learn_temperature: true  # move α until the entropy meets its target
target_entropy: null  # null is minus the number of dimensions of an action
