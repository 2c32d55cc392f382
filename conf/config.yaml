# Later layers win: these presets, then conf/tuned/, an experiment file, and the command line.
defaults:
  - _self_
  - env: line_world  # a file in conf/env/
  - algo: dqn  # a file in conf/algo/
  - eval: greedy  # a file in conf/eval/; Atari defaults to epsilon

seeds: 10  # a count from first_seed, or a list such as [3, 7]
first_seed: 0  # where a count of seeds starts
steps: 100_000  # training budget per seed, over all copies; replaces episodes
episodes: null  # or a budget in episodes; replaces steps
tuned: true  # false applies no file from conf/tuned/
out: null  # output folder; null finds or makes one under outputs/
workers: null  # processes; null is the usable cores divided by threads
threads: 1  # torch threads per process; it changes rounding, so it is part of the result
device: auto  # cpu, cuda, or auto: a GPU for large pictures if there is one
executor: local  # local or slurm
checkpoint_seconds: 300  # how often unfinished seeds are saved
dry_run: false  # validate and print the plan, but train nothing
smoke: false  # a few seconds' budget that checks execution, not convergence
tensorboard: false  # log evaluations under <out>/tensorboard
wandb: false  # log each seed as a Weights & Biases run
reuse: true  # copy finished seeds of the same identity from other folders under outputs/
keep_checkpoint: false  # keep each seed's last checkpoint, so that a larger budget can continue it
reference: null  # check or update an experiment's reference table

slurm:  # for executor=slurm
  partition: null  # null is the cluster's default
  minutes: 240  # time limit per job; a job that reaches it is requeued
  memory_gb: 4  # per job
  cpus: 1  # per job; at least threads are asked for
  gpus: 0  # per job
  max_jobs: 16  # jobs in the array, which share the seeds
  max_requeues: 100  # per seed, for running out of time
  extra: {}  # more sbatch options, such as {account: lab}
