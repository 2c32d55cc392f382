"""Code that a trace would freeze must run as it is written, and the run must say why."""

import itertools
import random
import sys
import time
from collections import deque
from pathlib import Path

import numpy as np
import own
import pytest
import torch
from helpers import FURTHER, brisk, csv_bytes, probe, sweep, train, trainer_of
from torch import nn

from seedsweep.core import generators
from seedsweep.learning.buffers import Batch
from seedsweep.tracing import rules
from seedsweep.tracing.tracer import Tracer
from seedsweep.training.standalone import Standalone

CALLS, SETTINGS = 0, {"scale": 1.0}
this_module = sys.modules[__name__]


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return gradient * gradient.tolist()[0]


class Slotted:
    __slots__ = ("count",)


class Stateful:
    """Each method does one thing that must not be frozen."""

    shared = 0

    def __init__(self):
        self.count, self.history, self.nested = 0, [], {"a": [{"b": 0}]}
        self.array, self.large, self.recent = np.zeros(1), np.zeros(10**5), deque([0], maxlen=1)
        self.python, self.numpy = random.Random(0), np.random.default_rng(0)
        self.torch, self.counter = torch.Generator().manual_seed(0), itertools.count()
        self.tensor, self.slotted, self.norm = torch.zeros(3), Slotted(), nn.BatchNorm1d(1)
        self.weight = torch.ones(3, requires_grad=True)
        self.slotted.count = calls = 0

        def closure():
            nonlocal calls
            calls += 1
            return calls

        self.closure = closure

    def attribute(self, x):
        self.count += 1
        return x * self.count

    def new_attribute(self, x):
        self.late = self.__dict__.get("late", 0) + 1
        return x * self.late

    def class_attribute(self, x):
        Stateful.shared += 1
        return x * Stateful.shared

    def global_variable(self, x):
        global CALLS
        CALLS += 1
        return x * CALLS

    def another_modules_variable(self, x):
        this_module.SETTINGS["scale"] *= 2
        return x * this_module.SETTINGS["scale"]

    def a_list(self, x):
        self.history.append(0)
        return x * len(self.history)

    def a_full_deque(self, x):
        self.recent += [self.recent[0] + 1]
        return x * self.recent[0]

    def deep_inside(self, x):
        self.nested["a"][0]["b"] += 1
        return x * self.nested["a"][0]["b"]

    def an_array(self, x):
        self.array += 1
        return x * float(self.array[0])

    def a_large_array(self, x):
        self.large[7] += 1
        return x * float(self.large[7])

    def a_slot(self, x):
        self.slotted.count += 1
        return x * self.slotted.count

    def a_closure(self, x):
        return x * self.closure()

    def an_iterator(self, x):
        for number in self.counter:
            return x * number
        return x

    def a_rebound_tensor(self, x):
        self.tensor = self.tensor + x
        return self.tensor

    def replaced_data(self, x):
        self.tensor.data = self.tensor + x
        return self.tensor * 1

    def accumulated_gradients(self, x):
        (self.weight * x).sum().backward()
        return self.weight.grad * 1

    def pythons_generator(self, x):
        return x * random.random()

    def numpys_generator(self, x):
        return x * np.random.rand()  # noqa: NPY002

    def own_python_generator(self, x):
        return x * self.python.gauss()

    def own_numpy_generator(self, x):
        return x * self.numpy.normal()

    def own_torch_generator(self, x):
        return x * torch.randn(3, generator=self.torch)

    def the_clock(self, x):
        return x * (time.time() > 0)

    def a_file(self, x):
        return x * Path("missing").exists()

    def a_branch(self, x):
        return x if x.sum() > 4 else -x

    def an_item(self, x):
        return x * x[0].item()

    def a_float(self, x):
        return x * float(x[0])

    def a_list_of_values(self, x):
        return x * x.tolist()[0]

    def through_numpy(self, x):
        return torch.from_numpy(np.asarray(x) * 2)

    def a_tensor_of_tensors(self, x):
        return torch.tensor([x[0], x[1]])

    def a_mask(self, x):
        return x[x > 2].sum()

    def a_value_in_the_backward_pass(self, x):
        return torch.autograd.grad((Doubled.apply(self.weight) * x).sum(), self.weight)[0]

    def an_unknown_operation(self, x):
        return x.sort(descending=True).values

    def double_precision(self, x):
        return ((x.double() + 1e9) - 1e9).float()

    def running_statistics(self, x):
        self.norm(x[:, None])
        return self.norm.running_mean * self.norm.num_batches_tracked

    def its_argument(self, x):
        return x.mul_(2) * 1


def four_calls(name, wrap):
    global CALLS
    generators.seed(0)
    CALLS, Stateful.shared, SETTINGS["scale"] = 0, 0, 1.0
    function = wrap(getattr(Stateful(), name))
    inputs = [torch.arange(3.0) + call for call in range(4)]
    return [function(x).tolist() for x in inputs], [x.tolist() for x in inputs]


@pytest.mark.parametrize("name", [n for n, v in vars(Stateful).items() if callable(v)][1:])
def test_it_runs_as_written(name):
    tracer = Tracer(rechecks=False)
    assert four_calls(name, lambda f: tracer(f, name)) == four_calls(name, lambda f: f)
    assert len(tracer.eager) == 1


class Scaled(nn.Sequential):
    offset = 0

    def __init__(self):
        super().__init__(nn.Linear(3, 3), nn.LeakyReLU(0.1), nn.Dropout(1.0).eval())
        self.scale, self.array, self.unread = 1.0, np.ones(3, np.float32), 0

    @torch.no_grad()
    def forward(self, x):
        scale = self.scale * SETTINGS["scale"] * float(self.array[0])
        return super().forward(x) * scale + self.offset


CHANGES = {
    "attribute": lambda net: setattr(net, "scale", 2.0),
    "class attribute": lambda net: setattr(net, "offset", 1),
    "global": lambda net: SETTINGS.update(scale=3.0),
    "array": lambda net: net.array.fill(2),
    "a layer's setting": lambda net: setattr(net[1], "negative_slope", 0.5),
    "mode": lambda net: net.train(),
    "layer": lambda net: net.__setitem__(0, nn.Linear(3, 3)),
    "parameter": lambda net: setattr(net[0], "bias", nn.Parameter(torch.ones(3))),
    "data": lambda net: setattr(net[0].weight, "data", torch.ones(3, 3)),
    "hook": lambda net: net[0].register_forward_hook(lambda module, x, y: y * 2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_between_calls_is_noticed(change):
    torch.manual_seed(0)
    SETTINGS["scale"], network, x = 1.0, Scaled(), torch.randn(8, 3)
    traced = (tracer := Tracer())(network.forward, "forward")
    for _ in range(2):  # these need no new trace
        before = traced(x)
        network.unread += 1
        network[0].bias.data.add_(0.1)
    assert not tracer.eager
    before = network(x)
    CHANGES[change](network)
    assert not torch.allclose(network(x), before)
    torch.testing.assert_close(traced(x), network(x))
    assert "which changes" in str(tracer.eager)


def test_numbers_as_arguments_are_never_frozen():
    traced = (tracer := Tracer())(torch.mul, "mul")
    assert [traced(torch.ones(()), n).item() for n in range(40)] == list(range(40))
    assert "pass numbers as tensors" in str(tracer.eager)


def test_a_wrong_rule_is_caught_by_the_first_run(monkeypatch):
    monkeypatch.setitem(rules.RULES, "neg", lambda x: x * 2)
    traced = (tracer := Tracer())(torch.neg, "neg")
    assert [traced(torch.tensor(n)).item() for n in (1.0, 2.0)] == [-1, -2]
    assert "did not agree" in str(tracer.eager)


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        ("Counting", "the loss, as it changes calls"),
        ("GloballyCounting", "the loss, as it changes CALLS"),
        ("Drawing", "the loss, as it calls Random.random"),
        ("Branching", "the loss, as it reads a tensor's value"),
        ("Stepping", "the loss, as it reads self.steps"),
        ("Annealing", "the loss, as it reads scale, which changes"),
    ],
)
def test_an_own_agent_is_trained_as_written_and_the_run_says_why(capsys, agent, reason):
    overrides = f"{probe('Bandit')} {brisk('dqn')} algo.agent=own:{agent} algo.lr=0.02 steps=400"
    results = sweep(f"{overrides} seeds=2 eval.every=400 out=both")
    assert reason in capsys.readouterr().err
    # Each one's rewards are worth 1 at first, and 3 later or on average.
    assert results.entries[0].final("predicted_value") == pytest.approx([3, 3], abs=0.3)
    sweep(f"{overrides} seeds=[1] eval.every=400 out=one")
    last_rows = [
        csv_bytes(folder)["evaluations.csv"].splitlines()[-1] for folder in ("both", "one")
    ]
    assert last_rows[0] == last_rows[1]


def test_acting_follows_an_attribute_that_learning_changes():
    run = train(f"{probe('Bandit')} algo=own algo.agent=own:Fickle steps=6")
    assert run.episodes("train")["episode_return"].tolist() == [0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    "overrides",
    [
        "algo.agent=own:Jittered algo.network=own:Dropping",
        "algo=a2c algo.agent=own:Standardised",
        "algo=reinforce algo.network=own:Dropping",
    ],
)
def test_ordinary_own_code_is_traced(overrides):
    run = train(f"{overrides} eval=all_starts")
    assert run.trainer.agent.setup.why_eager() is None
    assert run.final("success_rate") == 1


def test_a_batch_with_a_field_replaced_is_traced_as_written():
    traced, eager = (
        train(f"algo.agent=own:Broken algo.backend={backend} steps=150").trainer.agent
        for backend in ("auto", "torch")
    )
    assert traced.setup.why_eager() is None and traced.setup.clock["updates"] > 20
    torch.testing.assert_close(*(list(a.network.parameters()) for a in (traced, eager)))


@pytest.mark.parametrize(("env", "algo"), FURTHER)
def test_the_further_agents_are_traced_with_an_own_network_too(env, algo):
    keys = brisk(algo).replace("algo.hidden=[16,16]", "")
    run = train(f"env={env} {keys} algo.network=own:Dropping steps=64 eval.max_steps=2")
    assert run.final("updates") > 1 and run.trainer.agent.setup.why_eager() is None


def test_an_own_reinforce_never_sees_padding():
    run = train(f"{probe('Clock')} algo=reinforce algo.agent=own:Measuring steps=30")
    assert run.trainer.agent.lengths == [3] * 10


def test_reinforces_padding_never_enters_batch_statistics():
    run = train(f"{probe('Clock')} algo=reinforce algo.network=own:Normalising steps=30")
    [network] = (m for m in run.trainer.agent.network.modules() if isinstance(m, own.Normalising))
    assert network.sizes == [3] * 10


def test_exploration_that_acting_sets_applies_to_that_step():
    run = train(f"{probe('Bandit')} algo=own algo.agent=own:Alternating steps=60")
    random_steps, greedy_steps = run.episodes("train")["episode_return"].reshape(-1, 2).T
    assert greedy_steps.all() and not random_steps.all()


def test_a_full_rollout_that_is_not_taken_is_dropped():
    run = train(f"{probe('Clock')} algo=own algo.agent=own:WarmingUp steps=20")
    assert run.trainer.agent.lengths == [4, 4, 4]


def test_an_own_optimisers_step_runs_at_every_update():
    run = train(f"{probe('Bandit')} {brisk('dqn')} algo.agent=own:OwnStep steps=60")
    assert run.trainer.agent.optimiser.calls == run.final("updates") > 2


@pytest.mark.parametrize("agent", ["Shifted", "NegativeLoss algo.prioritised=true"])
def test_an_overridden_part_of_dqn_is_used_throughout(agent):
    run = train(f"{probe('Bandit')} {brisk('dqn')} algo.agent=own:{agent} algo.lr=0.02 steps=600")
    assert run.final("predicted_value") == pytest.approx(1, abs=0.1)
    agent, seen = run.trainer.agent, run.trainer.agent.buffer.sample().observations
    torch.testing.assert_close(Standalone(agent, agent.network)(seen), agent.act(seen))


def test_a_memory_lasts_for_one_episode_and_is_stored_with_its_transitions():
    run = train(f"{probe('Clock')} algo=own algo.agent=own:Remembering steps=6")
    assert run.trainer.agent.seen == [0, 1, 2, 0, 1, 2]
    assert run.trainer.agent.setup.why_eager() is None


def test_a_field_that_is_edited_in_place_is_never_stale():
    batch = Batch(trainer_of("algo=dqn").agent.setup, 16)
    for _ in range(40):  # as a new tensor only sometimes takes a freed one's address
        traced = Tracer()(lambda batch: batch.rewards * 1, "rewards")
        for reward in (1, 2):
            batch.refilled().rewards.fill_(reward)
            assert traced(batch)[0] == reward


def test_a_new_learning_rate_and_exploration_are_followed():
    run = train(f"{probe('Bandit')} {brisk('dqn')} algo.agent=own:Cooling algo.lr=0.02 steps=200")
    assert torch.equal(run.trainer.agent.frozen, run.trainer.agent.network[0].weight)
    assert run.episodes("train")["episode_return"][100:].all()
    assert run.trainer.agent.setup.why_eager() is None


@pytest.mark.parametrize(
    "agent",
    ["OwnBuffer", "Diagnosed", "Editing algo.params.how=assign", "Editing algo.params.how=mul_"],
)
def test_changes_from_any_of_the_users_hooks_are_followed(agent):
    overrides = f"{probe('Bandit')} {brisk('dqn')} algo.agent=own:{agent} algo.lr=0.02 steps=300"
    traced, eager = (train(f"{overrides} algo.backend={b}") for b in ("auto", "torch"))
    assert traced.final("predicted_value") == pytest.approx(
        eager.final("predicted_value"), rel=1e-3
    )
    assert traced.final("predicted_value") > 1.4
    assert "Editing" not in agent or traced.final("predicted_value") == pytest.approx(3, abs=0.1)


def test_what_acting_changes_in_evaluation_is_undone():
    agent = train("algo.agent=own:Tallying steps=50").trainer.agent
    assert agent.seen == agent.trained_on == 50


def test_a_write_through_data_reaches_the_argument():
    traced, x = Tracer()(lambda x: x.data.mul_(2).sum(), "double"), torch.ones(1)
    assert ([traced(x).item() for _ in range(3)], x.item()) == ([2, 4, 8], 8)


def test_a_trace_made_without_gradients_does_not_serve_a_call_with_them():
    traced = Tracer()(nn.Linear(2, 2).forward, "forward")
    with torch.no_grad():
        traced(torch.ones(2))
    assert traced(torch.ones(2)).requires_grad


def test_observations_keep_their_mask_as_arguments():
    agent = train(f"{probe('Masked')} env.legal_actions=true {brisk('dqn')} steps=20").trainer.agent
    legal = Tracer()(lambda observations: agent.legal(observations).sum(), "legal")
    assert legal(agent.buffer.sample().observations) == 2 * 16


def test_what_happens_once_in_a_process_does_not_decide_on_eager_torch():
    class Garbage:
        def __del__(self):
            time.time()

    def function(x):
        import colorsys

        torch.nn.functional.softmax(x)  # which warns of its missing dim
        return x * len([[] for _ in range(10_000)]) * colorsys.ONE_THIRD

    sys.modules.pop("colorsys", None)
    traced = (tracer := Tracer())(function, "function")
    with pytest.warns(UserWarning):
        for _ in range(1000):
            garbage = Garbage()
            garbage.cycle = garbage
        traced(torch.ones(1))
    assert not tracer.eager
