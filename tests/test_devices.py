"""The GPU path. Torch's meta device checks it anywhere: mixing devices or reading back raises."""

import numpy as np
import pytest
import torch
from helpers import NEURAL, brisk, config_of, probe, train

from seedsweep import agents
from seedsweep.core.group import Group
from seedsweep.envs import world

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
ENVS = ["env=maximisation_bias", probe("Match", space="picture")]


@pytest.mark.parametrize("env", ENVS)
@pytest.mark.parametrize("algo", NEURAL)
def test_an_update_stays_on_its_device(algo, env):
    config = config_of(f"{env} {brisk(algo)} steps=100").model_copy(update={"device": "meta"})
    group = Group(config, world.build(config.env, config.algo).task, [0, 1])
    agent = agents.build(group)
    group.clocks["steps"], agent.memory.stored[:] = 50, 2
    agent.update(np.array([True, False]))
    assert agent.network.optimiser.counts.tolist() == [1, 0]
    assert agent.network.parameters.is_meta


@pytest.mark.parametrize("algo", ["dqn", "a2c"])
def test_the_torch_back_end_learns(algo):
    run = train(f"{probe('Match')} {brisk(algo)} algo.backend=torch algo.lr=0.01 steps=400", [0, 1])
    assert run.final("mean_return").tolist() == [1, 1]


@needs_gpu
@pytest.mark.parametrize("space", ["shifted", "picture"])
@pytest.mark.parametrize("algo", NEURAL)
def test_every_neural_algorithm_learns_on_a_gpu(algo, space):
    run = train(f"{probe('Match', space=space)} {brisk(algo)} algo.lr=1e-3 device=cuda steps=1500")
    assert run.trainer.agent.network.parameters.is_cuda
    assert run.final("mean_return") == 1
