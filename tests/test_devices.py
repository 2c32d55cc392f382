"""The GPU path. Torch's meta device checks it anywhere: mixing devices or reading back raises."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import (
    FURTHER,
    NEURAL,
    brisk,
    config_of,
    csv_bytes,
    planned,
    probe,
    sweep,
    train,
    trainer_of,
)
from test_resume import interrupted, policies

from seedsweep import agents
from seedsweep.envs import world
from seedsweep.errors import UserError
from seedsweep.planning import gpus
from seedsweep.sweep import local

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
ENVS = ["env=maximisation_bias", probe("Match", space="picture")]


@pytest.mark.parametrize(
    ("algo", "env"),
    [
        *((algo, env) for algo in [*NEURAL, "rainbow algo.prioritised=false"] for env in ENVS),
        *((algo, "env=pendulum") for algo in ("a2c", "sac", "td3 algo.policy_delay=1")),
    ],
)
def test_an_update_stays_on_its_device(algo, env):
    config = config_of(f"{env} {brisk(algo)} steps=100").model_copy(update={"device": "meta"})
    agent = agents.build(config, world.build(config.env, config.algo).task, 0)
    agent.setup.clock["agent_steps"], agent.buffer.ring.stored[:] = 50, 2
    weights = list(agent.network.parameters())
    versions = [weight._version for weight in weights]
    agent.learn()
    assert all(w.is_meta and w._version > v for w, v in zip(weights, versions, strict=True))


@needs_gpu
@pytest.mark.parametrize("space", ["shifted", "picture"])
@pytest.mark.parametrize("algo", NEURAL)
def test_every_neural_algorithm_learns_on_a_gpu(algo, space):
    run = train(f"{probe('Match', space=space)} {brisk(algo)} algo.lr=1e-3 device=cuda steps=1500")
    assert next(run.trainer.agent.network.parameters()).is_cuda
    assert run.final("mean_return") == 1


@needs_gpu
@pytest.mark.parametrize(
    ("env", "algo"), [*FURTHER, *(("atari env.game=breakout", a) for a in ("dqn", "a2c"))]
)
def test_cuda_agrees_with_the_cpu(monkeypatch, env, algo):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    on_cpu = torch.randn  # the devices' generators differ
    monkeypatch.setattr(torch, "randn", lambda *size, device=None: on_cpu(*size).to(device))
    monkeypatch.setattr(torch, "randn_like", lambda x: on_cpu(x.shape).to(x.device))

    def after_three_updates(device):
        settings = f"algo.optimiser_epsilon=1e-3 algo.backend=torch device={device} steps=400"
        trainer = trainer_of(f"env={env} {brisk(algo)} {settings}")
        trainer.loop.clock["stop"] = 400
        while trainer.loop.clock["updates"] < 3:
            trainer.loop.play(rounds=1)
        return [weight.cpu() for weight in trainer.agent.network.parameters()]

    torch.testing.assert_close(*map(after_three_updates, ("cuda", "cpu")), rtol=1e-3, atol=1e-5)


@needs_gpu
@pytest.mark.parametrize(
    "setup",
    [
        *(f"{probe('Film')} {brisk(algo)}" for algo in ("dqn", "ppo")),
        f"env=pendulum {brisk('sac')}",
    ],
)
def test_a_gpu_run_resumes_to_the_same_bytes(monkeypatch, setup):
    overrides = f"{setup} device=cuda steps=120 seeds=1 eval.episodes=1 eval.max_steps=5"
    sweep(f"{overrides} out=whole")
    interrupted(monkeypatch, overrides)
    assert (csv_bytes("broken"), policies("broken")) == (csv_bytes("whole"), policies("whole"))


@needs_gpu
def test_the_parent_opens_no_cuda_context():
    script = (
        "import seedsweep, torch; results = seedsweep.run(device='cuda', smoke=True);"
        "print(results.is_complete, torch.cuda.is_initialized())"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "True False\n", done.stderr


def test_workers_are_dealt_out_to_the_gpus_that_have_room(monkeypatch):
    free = {"4": 2.5e9, "5": 0.5e9, "7": 80e9}
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(gpus, "free_bytes", lambda _: free)
    assert planned("device=cuda workers=5").gpus == ["4", "7", "4", "7", "7"]
    del free["7"]
    assert planned("device=cuda workers=5").workers == 2
    with pytest.raises(UserError, match=r"GB on a GPU, and the emptiest has 2\.5 GB free"):
        planned("env=atari algo.buffer_size=3e5")


def test_each_worker_sees_only_its_own_gpu(monkeypatch):
    monkeypatch.setattr(
        local,
        "_run",
        lambda job: Path(job.root, job.name).write_text(os.environ["CUDA_VISIBLE_DEVICES"]),
    )
    variant = SimpleNamespace(runs_other_code=False, sources=[])
    jobs = [SimpleNamespace(root=Path.cwd(), name=name, variant=variant) for name in "ab"]
    local.run_local(jobs, ["4", "7"], None, [], lambda: None)
    assert [Path(name).read_text() for name in "ab"] == ["4", "7"]
