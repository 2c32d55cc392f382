"""Time what users type, from start to finish: each default preset, and the quick commands."""

import statistics
import sys
import tempfile

import measure
from tabulate import tabulate

COMMAND = [sys.executable, "-m", "seedsweep"]
API = [sys.executable, "-c", "import sys, seedsweep; seedsweep.run(*sys.argv[1:])"]
DISCRETE = ["tabular_q", "dqn", "double_dqn", "dueling_dqn", "reinforce", "a2c", "ppo", "pqn"]
DISCRETE += ["rainbow"]
CONTINUOUS = ["sac", "td3"]
# Each kind of environment, its algorithms, and their steps.
TASKS = [
    ("env=cartpole", DISCRETE, 20_000),
    ("env=pendulum", CONTINUOUS, 5000),
    ("env=acrobot env.compiled=false", DISCRETE, 5000),
    ("env=pendulum env.compiled=false", CONTINUOUS, 5000),
    ("env=minatar", DISCRETE, 600),
    ("env=gym env.id=CarRacing-v3 eval.max_steps=5 eval.episodes=1", CONTINUOUS, 10),
]
SEEDS = 1, 4


def seconds(command: list[str], status: int = 0) -> float:
    return measure.run(command, cores=2, memory=False, expected_status=status)[1]


def training(program: list[str], keys: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        return seconds([*program, *keys.split(), f"out={out}"])


def presets() -> str:
    rows = []
    for env, algos, steps in TASKS:
        every = f"-m {env} algo={','.join(algos)} steps={steps} seeds=1"
        training([*COMMAND, "run"], every)  # to compile
        for algo in algos:
            print(f"Timing {algo} with {env}...", file=sys.stderr, flush=True)
            keys = [f"{env} algo={algo} steps={steps} seeds={seeds}" for seeds in SEEDS]
            times = [training(program, own) for program in ([*COMMAND, "run"], API) for own in keys]
            rows.append([env, algo, steps, *times])
    ways = [f"{way}, {seeds} seeds" for way in ("command", "API") for seeds in SEEDS]
    return tabulate(rows, ["seconds for", "algo", "steps", *ways], "pipe", floatfmt=".1f")


def quick_commands() -> str:
    with tempfile.TemporaryDirectory() as out:
        seconds([*COMMAND, "run", "env=cartpole", "steps=2e4", f"out={out}/run"])
        commands = {
            "--help": 0,
            "run algo.learning_rate=1": 2,
            "run dry_run=true": 0,
            "run experiment=headline dry_run=true": 0,
            "list DIR": 0,
            "report DIR/run": 0,
            "evaluate DIR/run out=DIR/NEW": 0,
        }
        rows = []
        for line, status in commands.items():
            typed = (line.replace("NEW", str(repeat)).replace("DIR", out) for repeat in range(3))
            rows.append(
                [line, statistics.median(seconds(COMMAND + t.split(), status) for t in typed)]
            )
    rows.append(["python -c 'import torch'", seconds([sys.executable, "-c", "import torch"])])
    return tabulate(rows, ["command", "seconds"], "pipe", floatfmt=".2f")


if __name__ == "__main__":
    print(quick_commands(), presets(), sep="\n\n")
