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
DQN = f"{BARE} {LEARNING} algo.hidden=[64,64] algo.batch_size=64 algo.buffer_size=50000"
POLE = f"env=cartpole {DQN}"
A2C = "algo=a2c algo.num_envs=8 algo.rollout_steps=5 algo.entropy_weight=0.01"
PONG = f"env=atari env.protocol=nature seeds=1 {BARE}"
WORK = {
    "dqn": f"{POLE} seeds=32 steps=5e4",
    "dqn, one seed": f"{POLE} seeds=1 steps=1e5",
    "double": f"{POLE} algo=double_dqn seeds=32 steps=5e4",
    "dueling": f"{POLE} algo=dueling_dqn seeds=32 steps=5e4",
    "dqn 256-256": f"{POLE} algo.hidden=[256,256] seeds=8 steps=1e4",
    "a2c": f"env=cartpole {BARE} {A2C} seeds=32 steps=2e5",
    "reinforce": f"env=cartpole {BARE} algo=reinforce seeds=32 steps=2e5",
    "tabular_q": f"env=frozen_lake {BARE} algo=tabular_q seeds=32 steps=1e6",
    "dqn, acrobot": f"env=acrobot {DQN} seeds=16 steps=1e4",
    "dqn, pong": f"{PONG} {LEARNING} algo.epsilon_end=0.05 algo.buffer_size=1e4 steps=2000",
    "a2c, pong": f"{PONG} algo=a2c steps=24000",
}
# Work that no kernel was tuned on: layer widths, batch size and seeds.
SHAPES = [([100, 37], 64, 32), ([64, 64, 64], 64, 32), ([64, 64], 50, 32)]
SHAPES += [([64, 64], 64, 3), ([64, 64], 64, 13)]


def flops(hidden: list[int], batch: int = 64, outputs: int = 2, passes: int = 4) -> float:
    """Per step of CartPole DQN: two forward passes and a backward one worth two, every 4 steps."""
    weights = sum(a * b for a, b in pairwise([4, *hidden, outputs]))
    return 2 * weights * passes * batch / 4


class Bench:
    def __init__(self, peers: str) -> None:
        self.python, self.timings = peers, {}
        self.peak = float(
            measure.run([sys.executable, str(Path(__file__).with_name("peak.py"))])[0]
        )

    def timed(self, name: str, once) -> Timing:
        print(f"Timing {name}...", file=sys.stderr, flush=True)
        self.timings.setdefault(name, []).append(timing := once())
        return timing

    def ours(self, name: str, overrides: str = "", **options) -> Timing:
        return self.timed(name, lambda: measure.ours(overrides or WORK[name], **options))

    def peer(self, name: str) -> Timing:
        return self.timed(name, lambda: measure.peer(self.python, name))

    def share(self, timing: Timing, per_step: float) -> float:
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
    dqn = bench.ours("dqn").rate
    yield Ratio("dqn / rejax_dqn", dqn / bench.peer("rejax_dqn").rate, 2)
    sb3 = bench.peer("sb3_dqn").rate
    yield Ratio("dqn / sb3_dqn", dqn / sb3)
    yield Ratio("dqn, one seed / sb3_dqn", bench.ours("dqn, one seed").rate / sb3, 10)
    peer, a2c = bench.peer("sb3_a2c").rate, bench.ours("a2c").rate
    yield Ratio("a2c / sb3_a2c", a2c / peer, 50)
    yield Ratio("reinforce / a2c", bench.ours("reinforce").rate / a2c, 1)
    yield paired(bench, "tabular_q", "plain_q_learning", 50)
    yield paired(bench, "dqn, acrobot", "acrobot_alone", 0.75)


def paired(bench: Bench, name: str, peer: str, target: float) -> Ratio:
    return Ratio(f"{name} / {peer}", bench.ours(name).rate / bench.peer(peer).rate, target)


def atari(bench: Bench):
    yield paired(bench, "dqn, pong", "sb3_dqn_pong", 2)
    yield paired(bench, "a2c, pong", "sb3_a2c_pong", 1.5)


def arithmetic(bench: Bench):
    plain, dqn = flops([64, 64]), bench.ours("dqn")
    for name, own in (
        ("double", flops([64, 64], passes=5)),
        ("dueling", flops([64, 64], outputs=3)),
    ):
        yield Ratio(f"{name} / dqn", bench.ours(name).rate / dqn.rate, plain / own)
    yield Ratio("dqn / peak", bench.share(dqn, plain))
    yield Ratio(
        "dqn 256-256 / peak", bench.share(bench.ours("dqn 256-256"), flops([256, 256])), 0.6
    )


def shapes(bench: Bench):
    for hidden, batch, seeds in SHAPES:
        name = f"dqn {'-'.join(map(str, hidden))}, batch {batch}, {seeds} seeds"
        keys = f"algo.hidden={str(hidden).replace(' ', '')} algo.batch_size={batch} seeds={seeds}"
        timing = bench.ours(name, f"{POLE} {keys} steps={400_000 // seeds}")
        yield Ratio(f"{name} / peak", bench.share(timing, flops(hidden, batch)))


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
    sweep = "env=cartpole seeds=64 steps=1e5"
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


PARTS = [against_peers, atari, arithmetic, shapes, whole_command, scaling, first_compilation]


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python that has the peers")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    bench = Bench(arguments.peers)
    for env in ("line_world", "cartpole", "acrobot"):  # so that no timing includes compilation
        measure.ours(f"-m env={env} algo=dqn,a2c,tabular_q smoke=true seeds=1", memory=False)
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
    print(f"\nMedians of {arguments.repeats}. Float32 peak: {bench.peak:.0f} GFLOP/s per core.")


if __name__ == "__main__":
    main()
