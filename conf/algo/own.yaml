defaults: [shared/learner, shared/epsilon, shared/neural, _self_]
kind: own  # algo.agent names the whole algorithm, which reads these keys as self.config
lr: 1e-3  # learning rate
buffer_size: 50_000  # transitions kept, over all copies
batch_size: 64  # transitions per update
