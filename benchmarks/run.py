"""Time seedsweep beside its peers, and print each ratio beside its target."""

import argparse
import os
import statistics
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import measure
from measure import Timing
from tabulate import tabulate

BARE = "eval.every=1e9 eval.episodes=1 eval.max_steps=1 device=cpu"  # the peers do not evaluate
LEARNING = "algo.learning_starts=64 algo.train_every=4 algo.epsilon_start=0.05 algo.n_step=1"
DQN = f"{BARE} {LEARNING} algo.epsilon_end=0.05 algo.batch_size=64 algo.buffer_size=50000"
POLE = f"env=cartpole tuned=false {DQN}"
A2C = "algo=a2c algo.num_envs=8 algo.rollout_steps=5 algo.entropy_weight=0.01"
PONG = f"env=atari env.protocol=nature seeds=1 {BARE}"
FEW = f"{POLE} seeds=3 steps=2e5"
ROLLOUT = (
    f"tuned=false {BARE} algo.num_envs=4 algo.rollout_steps=128 algo.epochs=4 algo.batch_size=128"
)
PPO = (
    f"algo=ppo {ROLLOUT} algo.value_clip_range=0.2 algo.entropy_weight=0.01 "
    "algo.normalise_observations=false algo.normalise_rewards=false"
)
SAC = f"algo=sac tuned=false {BARE} algo.learning_starts=64"
# Each is timed with 1 and 4 seeds, beside rejax.
FEW_SEEDS = {
    "ppo": f"env=cartpole {PPO} steps=1e6",
    "ppo_pendulum": f"env=pendulum {PPO} steps=1e6",
    "pqn": f"env=cartpole algo=pqn {ROLLOUT} steps=1e6",
    "sac": f"env=pendulum {SAC} algo.hidden=[64,64] algo.batch_size=64 steps=4e4",
}
WORK = {
    "dqn, 1 seed": f"{POLE} seeds=1 steps=5e5",
    "dqn, 3 seeds": FEW,
    "dqn, 32 seeds": f"{POLE} seeds=32 steps=5e4",
    "own network": f"{FEW} algo.network=brought:Mlp",
    "own loss": f"{FEW} algo.agent=brought:OwnLoss",
    "own learn": f"{FEW} algo.agent=brought:OwnLearn",
    "double": f"{FEW} algo=double_dqn",
    "dueling": f"{FEW} algo=dueling_dqn",
    "layer norm": f"{FEW} algo.layer_norm=true",
    "prioritised": f"{FEW} algo.prioritised=true",
    "rainbow": f"env=cartpole algo=rainbow {BARE} algo.learning_starts=64 seeds=3 steps=5e4",
    "eager": f"{POLE} algo.backend=torch seeds=1 steps=2e4",
    "a2c": f"env=cartpole {BARE} {A2C} seeds=1 steps=2e6",
    "reinforce": f"env=cartpole {BARE} algo=reinforce seeds=1 steps=2e6",
    "tabular_q": f"env=frozen_lake {BARE} algo=tabular_q seeds=32 steps=1e6",
    "dqn, acrobot": f"env=acrobot tuned=false {DQN} seeds=3 steps=2e5",
    "dqn, python acrobot": f"env=acrobot env.compiled=false tuned=false {DQN} seeds=1 steps=2e5",
    "own compiled environment": f"env=gym env.id=brought:Beacon-v0 {DQN} seeds=3 steps=2e5",
    "dqn, pong": f"{PONG} {LEARNING} algo.epsilon_end=0.05 algo.buffer_size=1e4 steps=2000",
    "a2c, pong": f"{PONG} algo=a2c steps=24000",
    "ppo, pong": f"{PONG} algo=ppo steps=6144",
}
# Layer widths, batch size, and the target share of the peak.
SHAPES = [
    ([64, 64], 64, None),
    ([256, 256], 64, 0.65),
    ([100, 37], 50, 0.4),
    ([64, 64, 64], 100, None),
]


def flops(hidden: list[int], batch: int) -> float:
    """Per step of CartPole DQN: two forward passes and a backward one worth two, every 4 steps."""
    weights = sum(a * b for a, b in pairwise([4, *hidden, 2]))
    return 2 * weights * 4 * batch / 4


class Bench:
    def __init__(self, peers: str) -> None:
        self.python, self.timings = peers, {}
        self.peak = 0.0

    def timed(self, name: str, once) -> Timing:
        print(f"Timing {name}...", file=sys.stderr, flush=True)
        self.timings.setdefault(name, []).append(timing := once())
        return timing

    def ours(self, name: str, overrides: str = "", **options) -> Timing:
        return self.timed(name, lambda: measure.ours(overrides or WORK[name], **options))

    def peer(self, name: str) -> Timing:
        return self.timed(name, lambda: measure.peer(self.python, name))

    def share(self, timing: Timing, per_step: float) -> float:
        # The highest reading so far, as a neighbour's load can only lower one.
        reading = measure.run([sys.executable, str(Path(__file__).with_name("peak.py"))])[0]
        self.peak = max(self.peak, float(reading))
        return timing.rate * per_step / (self.peak * 1e9)


class Ratio(NamedTuple):
    what: str
    value: float
    target: float | None = None
    at_most: bool = False


def summarised(repeats: tuple[Ratio, ...]) -> list[str]:
    what, _, target, at_most = repeats[0]
    values = [ratio.value for ratio in repeats]
    median = statistics.median(values)
    cells = [what, f"{median:.2f}", f"{min(values):.2f} to {max(values):.2f}"]
    if target is None:
        return [*cells, "", ""]
    met = median <= target if at_most else median >= target
    return [*cells, f"{'<=' if at_most else '>='} {target:.3g}", "met" if met else "MISSED"]


def against_peers(bench: Bench):
    yield paired(bench, "dqn, 1 seed", "rejax_dqn_1", 3)
    yield paired(bench, "dqn, 3 seeds", "rejax_dqn_3", 3)
    yield paired(bench, "dqn, 32 seeds", "rejax_dqn_16", 3)
    yield paired(bench, "dqn, 1 seed", "sb3_dqn", None)
    yield paired(bench, "a2c", "sb3_a2c", 60)
    yield paired(bench, "reinforce", "sb3_a2c", None)
    yield paired(bench, "tabular_q", "plain_q_learning", 50)
    yield paired(bench, "dqn, acrobot", "rejax_dqn_acrobot", 2.5)
    yield paired(bench, "dqn, python acrobot", "acrobot_alone", 0.75)


def paired(bench: Bench, name: str, peer: str, target: float | None) -> Ratio:
    return Ratio(f"{name} / {peer}", bench.ours(name).rate / bench.peer(peer).rate, target)


def few_seeds(bench: Bench):
    for seeds in (1, 4):
        for name, work in FEW_SEEDS.items():
            ours = bench.ours(f"{name}, {seeds} seeds", f"{work} seeds={seeds}")
            theirs = bench.peer(peer := f"rejax_{name}_{seeds}")
            yield Ratio(f"{name} / {peer}", ours.rate / theirs.rate, 2)
    theirs = bench.peer("sb3_sac_hopper")
    for seeds in (1, 4):
        work = f"env=hopper {SAC} steps={4000 // seeds} seeds={seeds}"
        ours = bench.ours(name := f"sac, hopper, {seeds} seeds", work)
        yield Ratio(f"{name} / sb3_sac_hopper", ours.rate / theirs.rate, 2.5)


def atari(bench: Bench):
    for algo, target in (("dqn", 2), ("a2c", 1.75), ("ppo", 1.5)):
        name, theirs = f"{algo}, pong", bench.peer(peer := f"sb3_{algo}_pong")
        yield Ratio(f"{name} / {peer}", bench.ours(name).rate / theirs.rate, target)
        reduced = bench.ours(f"{name}, bfloat16", f"{WORK[name]} algo.precision=bfloat16")
        yield Ratio(f"{name}, bfloat16 / {peer}", reduced.rate / theirs.rate)


def variants(bench: Bench):
    targets = {
        "own network": 0.9,
        "dueling": 0.9,
        "layer norm": 0.7,
        "prioritised": 0.8,
        "own compiled environment": 0.8,
    }
    for name in (*targets, "double", "rainbow", "own loss", "own learn", "eager"):
        ratio = bench.ours(name).rate / bench.ours("dqn, 3 seeds").rate
        yield Ratio(f"{name} / dqn", ratio, targets.get(name))


def shapes(bench: Bench):
    for hidden, batch, target in SHAPES:
        name = f"dqn {'-'.join(map(str, hidden))}, batch {batch}"
        keys = f"algo.hidden={str(hidden).replace(' ', '')} algo.batch_size={batch} seeds=3"
        timing = bench.ours(name, f"{POLE} {keys} steps={int(1e11 / flops(hidden, batch))}")
        yield Ratio(f"{name} / peak", bench.share(timing, flops(hidden, batch)), target)
    timing = bench.ours(
        "dqn, minatar", f"env=minatar {BARE} algo.learning_starts=32 seeds=1 steps=1e5"
    )
    convolution, dense = 4 * 9 * 16 * 8 * 8, 1024 * 128 + 128 * 6  # no gradient reaches the input
    yield Ratio(
        "dqn, minatar / peak", bench.share(timing, 2 * 32 * (3 * convolution + 4 * dense)), 0.5
    )


def whole_command(bench: Bench):
    def import_torch() -> Timing:
        return Timing(0, *measure.run([sys.executable, "-c", "import torch"], 2, False)[1:])

    lesson = bench.ours("100 seeds of the lesson, 2 cores", "seeds=100", cores=2, memory=False)
    yield Ratio(
        "100 seeds / import torch",
        lesson.seconds / bench.timed("import torch", import_torch).seconds,
        4,
        True,
    )
    sweep = "env=cartpole seeds=32 steps=1e5"
    one, two = (
        bench.ours(f"{n} workers", f"{sweep} workers={n}", cores=2, memory=False) for n in (1, 2)
    )
    yield Ratio("two workers / one", one.seconds / two.seconds, 1.8)
    for algo in ("dqn", "a2c", "reinforce"):
        work = f"env=cartpole algo={algo} seeds=10"
        full, bare = (
            bench.ours(f"{algo}, defaults", work),
            bench.ours(f"{algo}, bare", f"{work} {BARE}"),
        )
        yield Ratio(f"{algo}: share spent evaluating", 1 - bare.busy / full.busy, 0.15, True)


def scaling(bench: Bench):
    for what, small, large in [
        ("10x the seeds", "seeds=100", "seeds=1000"),
        ("10x the steps", "algo=a2c seeds=8 steps=1e5", "algo=a2c seeds=8 steps=1e6"),
    ]:
        before, after = (bench.ours(work, work, cores=2) for work in (small, large))
        yield Ratio(f"{what}: time", after.seconds / before.seconds, 10, True)
        yield Ratio(f"{what}: memory", after.megabytes / before.megabytes)


def first_compilation(bench: Bench):
    work = "env=cartpole steps=2000 seeds=2"
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, SEEDSWEEP_CACHE=empty):
        cold, warm = (measure.ours(work, cores=2, memory=False).seconds for _ in range(2))
    yield Ratio("first compilation, seconds", cold - warm, 30, True)


PARTS = [
    against_peers,
    few_seeds,
    atari,
    variants,
    shapes,
    whole_command,
    scaling,
    first_compilation,
]


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peers", required=True, type=os.path.abspath, help="the Python that has the peers"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    bench = Bench(arguments.peers)
    for env in ("line_world", "cartpole", "acrobot"):  # so that no timing includes compilation
        measure.ours(f"-m env={env} algo=dqn,a2c,tabular_q smoke=true seeds=1", memory=False)
    for work in (*FEW_SEEDS.values(), WORK["prioritised"], f"env=hopper {SAC}"):
        measure.ours(f"{work} smoke=true seeds=1", memory=False)
    measure.ours(f"{PONG} smoke=true", memory=False)
    ratios = []
    for name in arguments.only:
        # A shared machine's speed drifts, so each repeat times both sides of a ratio in turn.
        repeats = [list(parts[name](bench)) for _ in range(arguments.repeats)]
        ratios += map(summarised, zip(*repeats, strict=True))
    medians = {name: measure.median(timings) for name, timings in bench.timings.items()}
    raw = [[name, t.rate or None, t.seconds, t.megabytes or None] for name, t in medians.items()]
    headers = ["work", "steps/s per core", "whole command, s", "peak memory, MB"]
    print(tabulate(raw, headers, "pipe", floatfmt=("", ",.0f", ".2f", ",.0f")), end="\n\n")
    print(
        tabulate(ratios, ["ratio", "median", "range", "target", ""], "pipe", disable_numparse=True)
    )
    peak = f" Float32 peak: {bench.peak:.0f} GFLOP/s per core." if bench.peak else ""
    print(f"\nMedians of {arguments.repeats}.{peak}")


if __name__ == "__main__":
    main()
