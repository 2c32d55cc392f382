"""The compiled back end against the torch one, and both against torch's own optimisers."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import ROOT, trainer_of
from hypothesis import given
from hypothesis import strategies as st

from seedsweep import jit, networks
from seedsweep.core.group import Group
from seedsweep.core.task import Feature, Task, categorical
from seedsweep.networks import torch_parts
from seedsweep.networks.linear import Linear

TASK = Task(3, (Feature(-1, 3), categorical(5), Feature(-np.inf, np.inf)))
CONFIGS = {}


def network_of(algo, **changes):
    config = CONFIGS.get(algo) or CONFIGS.setdefault(algo, trainer_of(f"algo={algo}").config)
    return networks.build(config.algo.model_copy(update=changes), Group(config, TASK, [0, 1, 2]))


@given(
    algo=st.sampled_from(["dqn", "dueling_dqn", "a2c"]),
    hidden=st.lists(st.integers(1, 150), max_size=3),
    rows=st.integers(1, 200),
    activation=st.sampled_from(["relu", "tanh"]),
    optimiser=st.sampled_from(["adam", "rmsprop", "centred_rmsprop"]),
    max_grad_norm=st.sampled_from([None, 0.01]),
    scale_inputs=st.booleans(),
)
def test_the_back_ends_agree(algo, rows, **changes):
    changes["optimiser_epsilon"] = 1e-3
    ours, theirs = (network_of(algo, backend=name, **changes) for name in ("auto", "torch"))
    generator = np.random.default_rng(rows)
    for _ in range(3):
        observations = generator.normal(0, 2, (3, rows, 3)).astype(np.float32)
        observations[..., 1] = generator.integers(5, size=(3, rows))
        valid = generator.random((3, rows)) < [[1], [0.6], [0]]
        outputs = [network(observations, valid) for network in (ours, theirs)]
        torch.testing.assert_close(outputs[0][valid], outputs[1][valid], atol=2e-5, rtol=1e-4)
        torch.testing.assert_close(ours.predict(observations, valid), outputs[0], atol=0, rtol=0)
        targets = torch.tensor(generator.normal(size=outputs[0].shape), dtype=torch.float32)
        for network, output in zip((ours, theirs), outputs, strict=True):
            network.minimise((output - targets).square().sum(-1), valid)
        for name, array in ours.state().items():  # the first moment holds the gradient
            np.testing.assert_allclose(array, theirs.state()[name], 1e-3, 2e-6, err_msg=name)
    assert ours.optimiser.counts[[0, 2]].tolist() == [3, 0]


@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize("optimiser", ["adam", "rmsprop", "centred_rmsprop"])
def test_optimiser_steps_match_torch(optimiser, on_device):
    epsilon = 1e-3 if optimiser == "adam" else 1e-20  # RMSProp's epsilons differ by design
    network = network_of("dqn", optimiser=optimiser, optimiser_epsilon=epsilon, lr=0.01)
    initial = network.parameters.clone()
    weights = initial[1].clone().requires_grad_()
    if optimiser == "adam":
        theirs = torch.optim.Adam([weights], 0.01, eps=epsilon)
    else:
        theirs = torch.optim.RMSprop([weights], 0.01, eps=0, centered="centred" in optimiser)
    generator = torch.Generator().manual_seed(0)
    for scale in (1, 0.01, 3, 0.1):
        gradients = scale * torch.randn(initial.shape, generator=generator)
        weights.grad = gradients[1].clone()
        torch.nn.utils.clip_grad_norm_([weights], 5)
        theirs.step()
        if on_device:
            torch_parts.descend_on_device(network, gradients, np.array([1]))
        else:
            torch_parts.descend(network, gradients, np.array([[False], [True], [False]]))
    torch.testing.assert_close(network.parameters[1], weights, atol=1e-5, rtol=1e-4)
    assert torch.equal(network.parameters[0], initial[0])


def test_rmsprop_has_its_epsilon_inside_the_root():
    network = network_of("dqn", optimiser="rmsprop", optimiser_epsilon=0.24, max_grad_norm=None)
    network.parameters.zero_()
    torch_parts.descend(network, torch.ones_like(network.parameters), np.ones((3, 1), bool))
    assert network.parameters[0, 0].item() == pytest.approx(-3e-3 / (0.01 + 0.24) ** 0.5)


@given(rows=st.integers(1, 70), inputs=st.integers(1, 100), outputs=st.sampled_from([16, 80, 7]))
def test_the_wide_linear_layer_matches_torch(rows, inputs, outputs):
    torch.manual_seed(0)
    layer, batch = Linear(inputs, outputs), torch.randn(rows, inputs, requires_grad=True)
    results = layer(batch), batch @ layer.weight + layer.bias
    leaves = [batch, layer.weight, layer.bias]
    gradients = [torch.autograd.grad(result.square().sum(), leaves) for result in results]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_the_kernels_are_right_without_avx2():
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    check = (
        "import conftest, test_kernels, seedsweep.kernels.simd as simd;"
        "test_kernels.test_the_back_ends_agree(); print(simd.LANES)"
    )
    done = subprocess.run(
        [sys.executable, "-c", check], env=generic, capture_output=True, text=True
    )
    assert done.stdout == "8\n", done.stderr


def test_the_cache_key_follows_every_file_with_compiled_code(tmp_path):
    (tmp_path / "dynamics.py").write_text("from seedsweep.jit import inline\nGRAVITY = 9.8")
    before = jit.source_key(tmp_path)
    (tmp_path / "losses.py").write_text("plain = 'torch'")
    assert jit.source_key(tmp_path) == before
    (tmp_path / "dynamics.py").write_text("from seedsweep.jit import inline\nGRAVITY = 1.6")
    assert jit.source_key(tmp_path) != before
    assert jit.source_key(ROOT / "src" / "seedsweep") == jit.CACHE.name
