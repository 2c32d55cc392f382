defaults: [shared/learner, shared/epsilon, shared/neural, _self_]
kind: dqn  # which implementation reads these keys
lr: 1e-3  # learning rate
double: false  # the online network picks the next action, and the target network values it
dueling: false  # Q = V + A - mean(A)
replay: true  # false learns once from each transition, train_every at a time
buffer_size: 50_000  # transitions kept, over all copies
batch_size: 64  # transitions per update
learning_starts: 1000  # step of the first update
epsilon_waits: false  # true holds ε at its first value until learning_starts
train_every: 4  # steps per update
target_network: true  # false bootstraps from the online network
target_every: 250  # steps between target updates
target_tau: 1.0  # 1 copies the weights; less is a Polyak average
n_step: 1  # rewards in the return before bootstrapping
loss: mse  # huber or mse
