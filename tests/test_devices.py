"""The GPU path. Torch's meta device checks it anywhere: mixing devices or reading back raises."""

import pytest
import torch
from helpers import NEURAL, brisk, config_of, probe, train

from seedsweep import agents
from seedsweep.envs import world

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
ENVS = ["env=maximisation_bias", probe("Match", space="picture")]


@pytest.mark.parametrize("env", ENVS)
@pytest.mark.parametrize("algo", NEURAL)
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
