defaults: [shared/learner, shared/epsilon, shared/neural, shared/replay, _self_]
kind: dqn  # which implementation reads these keys
lr: 1e-3  # learning rate
double: false  # the online network picks the next action, and the target network values it
dueling: false  # Q = V + A - mean(A)
replay: true  # false learns once from each transition, train_every at a time
epsilon_waits: false  # true holds ε at its first value until learning_starts
target_network: true  # false bootstraps from the online network
target_every: 250  # steps between target updates
target_tau: 1.0  # 1 copies the weights; less is a Polyak average
loss: mse  # huber or mse
prioritised: false  # draw transitions in proportion to a power of their error
priority_exponent: 0.5  # that power, α
importance_exponent: 0.4  # β, which undoes the draw's bias; it rises to 1 over the budget
noisy: false  # explore by learned noise in the linear layers, in place of ε
noise_scale: 0.5  # σ₀, the noise's first size
distribution: none  # or categorical or quantile, to learn the distribution of the return
atoms: 51  # of a categorical head
support: null  # its lowest and highest return; null follows the environment's rewards
quantiles: 32  # of a quantile head
