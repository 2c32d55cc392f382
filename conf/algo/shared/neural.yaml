# @package algo
hidden: [64, 64]  # layer widths; on pictures, those after the convolutions
convolutions: null  # [filters, size, stride] of each, on pictures; null suits the picture's size
activation: relu  # relu or tanh
layer_norm: false  # normalise each hidden layer, before its activation
scale_inputs: false  # map features with finite bounds to [-1, 1]
normalise_observations: false  # by their running mean and deviation
normalise_rewards: false  # by the running deviation of the discounted return
num_envs: 1  # copies of the environment per seed
optimiser: adam  # adam, rmsprop or centred_rmsprop
optimiser_epsilon: 1e-8  # outside the root for Adam, inside it for RMSProp
rmsprop_decay: 0.99  # of RMSProp's running averages
max_grad_norm: 10  # clips each seed's gradient; null for none
backend: auto  # auto traces acting and learning on the CPU; torch runs them eagerly
precision: float32  # or bfloat16, for the passes of a CNN or your own network
network: null  # your own nn.Module, as my_module:MyNetwork
agent: null  # your own subclass of this algorithm, as my_module:MyAgent
params: {}  # settings for your own agent, which reads self.params
