policy: greedy  # greedy, epsilon, or sampled from the policy
epsilon: null  # chance of a random action, for policy: epsilon
starts: null  # held_out reset seeds, or all start states; null is all where it can be, if no count is given
every: null  # period in the budget's unit; null is a tenth of the budget
episodes: null  # per evaluation; null is 10 in compiled environments and 2 in others
final_episodes: null  # null follows episodes, or else is 100 in compiled environments and 20 in others
max_steps: null  # cuts episodes; null is the time limit, or 10,000 where there is none
env: {}  # changes to env for evaluation only, such as {half_length: 1.0}
