"""The text of --help. The choices are read from the files that define them."""

import textwrap
from importlib import resources

ABOUT = "Reinforcement-learning experiments over many seeds, from YAML to a table."

RUN = """
main keys (`seedsweep run --cfg job` prints them all; conf/ describes each):
  seeds=30 or seeds=[3,7]   steps=1e5 or episodes=250   out=DIR   workers=2
  algo.lr=1e-3   algo.hidden=[64,64]   eval.every=1e4   eval.episodes=20
  device=cuda   executor=slurm   dry_run=true   smoke=true

examples:
  seedsweep run env=cartpole algo=double_dqn seeds=30 steps=1e5
  seedsweep run env=gym env.id=my_module:Maze-v0 algo=a2c
  seedsweep run env=atari env.game=pong algo=dueling_dqn seeds=[1,2]
  seedsweep run -m env=cartpole algo=dqn,a2c algo.lr=1e-3,3e-4 steps=1e5
  seedsweep run experiment=dqn_ablation
"""

REPORT = """examples:
  seedsweep report outputs/headline
  seedsweep report outputs/cartpole-dqn outputs/cartpole-dqn-2 --out outputs/comparison
"""

EVALUATE = """keys:
  eval=..., eval.*    the protocol, as for `run`
  env.*               a change to the environment; short for eval.env.*
  env, variant, seeds which of the folder's to evaluate; by default, all
  out                 a new folder for the results
  trajectories=true   write every step to trajectories.csv
  gif=true            draw each variant's first episode

examples:
  seedsweep evaluate outputs/cartpole-dqn env.half_length=1.0
  seedsweep evaluate outputs/line_world-dqn eval=all_starts trajectories=true gif=true
"""


def run_epilog() -> str:
    conf = resources.files("seedsweep.conf")
    folders = {group: conf / group for group in ("env", "algo", "eval")}
    lines = ["choices:"]
    for key, folder in (folders | {"experiment": resources.files("seedsweep.experiments")}).items():
        files = sorted(file.name for file in folder.iterdir() if file.name.endswith(".yaml"))
        names = ", ".join(name.removesuffix(".yaml") for name in files)
        lines += textwrap.wrap(names, 90, initial_indent=f"  {key:12}", subsequent_indent=" " * 14)
    return "\n".join([*lines, RUN])
