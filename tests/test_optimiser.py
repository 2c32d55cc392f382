"""The optimiser against torch's own, and every agent's traced update against its eager one."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import NEURAL, RECURRENT, ROOT, brisk, config_of, csv_bytes, sweep, trainer_of
from hypothesis import given
from hypothesis import strategies as st

from seedsweep import kernel_cache
from seedsweep.agents import Optimiser
from seedsweep.core import elementary
from seedsweep.learning.log import Mean
from seedsweep.networks.linear import WideLinear
from seedsweep.tracing.tracer import Tracer
from seedsweep.training.trainer import Trainer

SETUPS = [
    *(f"env=cartpole {brisk(algo)}" for algo in NEURAL),
    *(f"env=taxi env.legal_actions=true env.max_steps=9 {brisk(a)}" for a in ("double_dqn", "a2c")),
    f"env=cartpole {brisk('dqn')} algo.loss=huber algo.n_step=3 algo.target_tau=0.5",
    f"env=minatar {brisk('dueling_dqn')}",
    "env=cartpole algo=reinforce algo.baseline=none algo.entropy_weight=0.1",
]


@pytest.mark.parametrize("setup", SETUPS)
def test_a_traced_update_equals_the_eager_one(setup):
    config = config_of(f"{setup} steps=400 algo.optimiser_epsilon=1e-3")

    def after_three_updates(**changes):
        algo = config.algo.model_copy(update=changes)
        trainer = Trainer(config.model_copy(update={"algo": algo}), 0)
        trainer.loop.clock["stop"] = 400
        while trainer.loop.clock["updates"] < 3:
            trainer.loop.play(rounds=1)
        optimiser = trainer.agent.optimiser
        state = [optimiser.parameters, optimiser.first_moments, optimiser.mean_loss.take()]
        return state, trainer.agent.setup.why_eager()

    for changes in (
        {},
        {"hidden": [100, 37], "layer_norm": True, "activation": "tanh", "batch_size": 50},
        {"hidden": [], "optimiser": "centred_rmsprop", "max_grad_norm": 0.01, "batch_size": 1},
    ):
        traced, reason = after_three_updates(**changes)
        assert reason is None
        eager, reason = after_three_updates(**changes, backend="torch")
        assert reason == "with algo.backend=torch"
        torch.testing.assert_close(traced, eager, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("env", "algo"),
    [
        ("taxi env.legal_actions=true", "ppo algo.value_clip_range=0.01 algo.entropy_weight=0.1"),
        ("cartpole", RECURRENT),
        ("cartpole", "pqn"),
        ("cartpole", "rainbow"),
        ("cartpole", "rainbow algo.distribution=quantile algo.quantiles=5"),
        *(("pendulum", algo) for algo in ("ppo", "a2c", "sac", "td3")),
    ],
)
def test_the_further_agents_traced_updates_equal_the_eager_ones(monkeypatch, env, algo):
    config = config_of(f"env={env} {brisk(algo)} steps=400 algo.optimiser_epsilon=1e-3")
    # The two paths draw from different streams, so here the noise is a fixed pattern.
    monkeypatch.setattr(torch, "randn", lambda count, **_: torch.arange(count).float().sin())
    monkeypatch.setattr(torch, "randn_like", lambda x: torch.randn(x.numel()).view(x.shape))

    def after_four_updates(backend):
        algo = config.algo.model_copy(update={"backend": backend})
        trainer = Trainer(config.model_copy(update={"algo": algo}), 0)
        trainer.loop.clock["stop"], agent = 400, trainer.agent
        while trainer.loop.clock["updates"] < 4:
            trainer.loop.play(rounds=1)
        assert (agent.setup.why_eager() is None) == (backend == "auto")
        state = [(part.parameters, part.first_moments) for part in agent.optimisers()]
        return state, agent.take_diagnostics()

    traced, eager = map(after_four_updates, ("auto", "torch"))
    torch.testing.assert_close(traced, eager, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("kind", ["adam", "rmsprop", "centred_rmsprop"])
def test_optimiser_steps_match_torch(kind, backend):
    epsilon = 1e-3 if kind == "adam" else 1e-20  # RMSProp's epsilons differ by design
    keys = f"algo.optimiser={kind} algo.optimiser_epsilon={epsilon} algo.backend={backend}"
    setup = trainer_of(f"{keys} algo.final_lr_scale=0.2").agent.setup
    setup.progresses.fill_(0.5)
    torch.manual_seed(0)
    ours = [torch.randn(5, 19, requires_grad=True), torch.randn(3, requires_grad=True)]
    weights = [weight.detach().clone().requires_grad_() for weight in ours]
    optimiser = Optimiser(setup, ours, lr=0.01)
    if kind == "adam":
        theirs = torch.optim.Adam(weights, 0.006, eps=epsilon)
    else:
        theirs = torch.optim.RMSprop(weights, 0.006, eps=0, centered="centred" in kind)

    def loss(*slopes):
        return sum((weight * slope).sum() for weight, slope in zip(ours, slopes, strict=True))

    for scale in (1, 0.01, 3, 0.1):
        for weight in weights:
            weight.grad = scale * torch.randn(weight.shape)
        optimiser.minimise(loss, *(weight.grad for weight in weights))
        torch.nn.utils.clip_grad_norm_(weights, 5)
        theirs.step()
    torch.testing.assert_close(ours, weights, atol=1e-5, rtol=1e-4)


def test_rmsprop_has_its_epsilon_inside_the_root():
    setup = trainer_of("algo.optimiser=rmsprop algo.optimiser_epsilon=0.24").agent.setup
    weight = torch.zeros(1, requires_grad=True)
    Optimiser(setup, [weight]).minimise(weight.sum)
    assert weight.item() == pytest.approx(-3e-3 / (0.01 + 0.24) ** 0.5)


def test_a_mean_of_many_losses_does_not_drift():
    mean, value = Mean(torch.zeros(2, 2)), torch.tensor(0.1)
    add = Tracer(False, False)(lambda: mean.add(value), "add")
    for _ in range(10**6):
        add()
    assert mean.take() == pytest.approx(0.1, rel=1e-6)  # a plain float32 sum gives 0.101
    assert math.isnan(mean.take())


@given(rows=st.integers(1, 70), inputs=st.integers(1, 100), outputs=st.sampled_from([16, 80, 7]))
def test_the_wide_linear_layer_matches_torch(rows, inputs, outputs):
    torch.manual_seed(0)
    layer, batch = WideLinear(inputs, outputs), torch.randn(rows, inputs, requires_grad=True)
    results = layer(batch), batch @ layer.weight.T + layer.bias
    leaves = [batch, layer.weight, layer.bias]
    gradients = [torch.autograd.grad(result.square().sum(), leaves) for result in results]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_our_elementary_functions_match_libm():
    x = np.linspace(-30, 30, 2001)
    np.testing.assert_allclose(elementary.sin(x), np.sin(x), atol=1e-15)
    np.testing.assert_allclose(elementary.cos(x), np.cos(x), atol=1e-15)
    np.testing.assert_allclose(elementary.exp(x, elementary.EXP_SERIES), np.exp(x), rtol=1e-15)
    mantissas = np.linspace(0.5**0.5, 2**0.5, 101)
    np.testing.assert_allclose(elementary.log(mantissas, 3), np.log(mantissas * 8), rtol=1e-15)


SMALL_TABLE = """
seeds: 1
base: {env: cartpole, steps: 3000, eval.every: 1500, algo.hidden: [70, 20]}
variants:
  dqn: {algo: dueling_dqn, algo.double: true, algo.layer_norm: true, algo.batch_size: 50}
  a2c: {algo: a2c, eval: sampled}
  reinforce: {algo: reinforce}
  rainbow: {algo: rainbow}
  ppo: {algo: ppo, algo.recurrent: true, algo.sequence_length: 2}
  pqn: {algo: pqn}
  own: {algo: dqn, algo.network: 'own:Dropping', algo.agent: 'own:Jittered'}
"""


CONTINUOUS = "env=pendulum algo=ppo,sac,td3 algo.hidden=[20] steps=1100 seeds=1 eval.episodes=2"


def test_an_imitated_avx2_processor_gives_the_same_bytes():
    with open("small.yaml", "w") as file:
        file.write(SMALL_TABLE)
    sweep("experiment=small.yaml out=here")
    sweep(f"{CONTINUOUS} out=near", multirun=True)
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    check = (
        "import helpers; from seedsweep.tracing import machine;"
        f"helpers.sweep('{CONTINUOUS} out=far', multirun=True);"
        "helpers.sweep('experiment=small.yaml out=there'); print(machine.TILE_VECTORS)"
    )
    env = os.environ | older | {"ATEN_CPU_CAPABILITY": "avx2"}
    done = subprocess.run([sys.executable, "-c", check], env=env, capture_output=True, text=True)
    assert done.stdout == "1\n" and "eager" not in done.stderr, done.stderr
    assert csv_bytes("there") == csv_bytes("here")
    assert csv_bytes("far") == csv_bytes("near")


def test_the_cache_key_follows_every_file_with_compiled_code(tmp_path):
    (tmp_path / "dynamics.py").write_text("from seedsweep.jit import inline\nGRAVITY = 9.8")
    before = kernel_cache.source_key(tmp_path)
    (tmp_path / "losses.py").write_text("plain = 'torch'")
    assert kernel_cache.source_key(tmp_path) == before
    (tmp_path / "dynamics.py").write_text("from seedsweep.jit import inline\nGRAVITY = 1.6")
    assert kernel_cache.source_key(tmp_path) != before
    assert kernel_cache.source_key(ROOT / "src" / "seedsweep") == kernel_cache.CACHE.name
