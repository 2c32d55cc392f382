"""Traces against eager torch. Each is recorded on some values and then run on others."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.distributions import Categorical, Normal, kl_divergence
from torch.nn import functional as f

from seedsweep.core import generators
from seedsweep.tracing.tracer import Tracer


def labels(x):
    return x.detach().argmax(1)


def in_place(x, y):
    z = x * 2
    column = z[:, 0]
    z.add_(y).mul_(3)
    z[:, -1] = y[:, 0]
    return z + column[:, None]


def with_atoms(x, y):
    atoms = (x[:, :, None] * torch.linspace(-1, 1, 5) + y[:, :, None]).softmax(-1)
    picked = atoms.gather(1, labels(y)[:, None, None].expand(-1, 1, 5)).squeeze(1)
    return atoms.mean(2) + picked.sum(1, keepdim=True) * atoms.flatten(1)[:, : x.shape[1]]


def written_out_entropy(x, y):
    policy = Categorical(logits=x)
    return (
        policy.log_prob(labels(y)) + policy.entropy() + kl_divergence(policy, Categorical(logits=y))
    )


ACTIVATIONS = [f.relu, f.leaky_relu, f.elu, f.selu, f.gelu, f.silu, f.mish, f.softplus, f.relu6]
ACTIVATIONS += [f.logsigmoid, f.softsign, f.hardtanh, torch.tanh, torch.sigmoid, torch.erf]
FUNCTIONS = [torch.abs, torch.neg, torch.sin, torch.cos, torch.exp, torch.expm1, torch.square]
LOSSES = [f.mse_loss, f.l1_loss, f.huber_loss, f.smooth_l1_loss, f.binary_cross_entropy_with_logits]
# Each takes two tensors of [rows, columns], and gives something that broadcasts to that shape.
OPERATIONS = {
    **{g.__name__: lambda x, y, g=g: g(x) for g in ACTIVATIONS + FUNCTIONS},
    **{g.__name__: lambda x, y, g=g: g(x, y, reduction="none") + g(x, y) for g in LOSSES},
    "gelu, tanh": lambda x, y: f.gelu(x, approximate="tanh"),
    "arithmetic": lambda x, y: (1 - x) * y + x / (y.abs() + 1) - 2 * y,
    "roots": lambda x, y: (x.abs() + 1).sqrt() + (y * y + 1).rsqrt() + (x.abs() + 1) ** 1.5 + y**3,
    "logs": lambda x, y: (x.abs() + 0.1).log() + y.abs().log1p() + 2**x,
    "rounding": lambda x, y: x.floor() + y.ceil() + (x * 1.5).long() + x.sign(),
    "extremes": lambda x, y: torch.maximum(x, y) + 2 * torch.min(x, y) + x.clamp(-1, 0.5),
    "clipping": lambda x, y: x.clamp(min=0) + y.clamp(max=x),
    "logic": lambda x, y: torch.where(((x > y) | (x <= -1)) & ~(y == 0) & (x != 1), x, 0.5),
    "adding flags": lambda x, y: x * ((x > 0) + (y > 0)) + (y > 0).sum(0, dtype=torch.bool),
    "masks": lambda x, y: x.masked_fill(y >= 0, -3) + (x < 0).any(1, keepdim=True),
    "lerp": lambda x, y: x.lerp(y, 0.3).addcmul(x, y, value=2),
    "softmax": lambda x, y: x.softmax(1) + y.softmax(0) + x.log_softmax(-1),
    "logsumexp": lambda x, y: x.logsumexp(1, keepdim=True),
    "sums": lambda x, y: x.sum(0) + y.mean(1, keepdim=True) + x.mean(),
    "spread": lambda x, y: x / (x.var(correction=0) + 1).sqrt() + y.var(0, correction=0),
    "amax": lambda x, y: x.amax(1, keepdim=True) + y.amin(0) + x.max(),
    "max": lambda x, y: (x.max(1).values + y.min(1).indices + y.argmax(1))[:, None],
    "gather": lambda x, y: x.gather(1, labels(y)[:, None]),
    "index": lambda x, y: x[torch.arange(len(x)), labels(y)][:, None],
    "rows": lambda x, y: x[(labels(y) - 1) % len(x) - len(x)] + x.index_select(1, labels(y)[:1]),
    "embedding": lambda x, y: f.embedding(labels(y) % len(x), x),
    "scatter": lambda x, y: x.scatter_add(1, (y > 0).long() * (x.shape[1] - 1), y.detach()),
    "flip": lambda x, y: f.pad(x.flip(1), (1, 0), value=2)[:, :-1],
    "one hot": lambda x, y: x * f.one_hot(labels(y), x.shape[1]),
    "cross entropy": lambda x, y: f.cross_entropy(x, labels(y)),
    "kl": lambda x, y: f.kl_div(x.log_softmax(1), y.detach().softmax(1), reduction="batchmean"),
    "cat": lambda x, y: torch.cat([x, y], 1)[:, 1 : 1 + x.shape[1]] + torch.stack([x, y]).sum(0),
    "split": lambda x, y: torch.cat([x, y]).chunk(2)[1] * x[:, 0, None] * y[-1],
    "reshape": lambda x, y: x.T.reshape(x.shape) + y.flatten().view(x.shape),
    "products": lambda x, y: (x @ y.T @ y + (x @ y[0])[:, None]) / x.numel(),
    "linear": lambda x, y: f.linear(x, y.T @ y / len(y), y[0]) / x.shape[1],
    "layer norm": lambda x, y: f.layer_norm(x, x.shape[1:], y[0], y[-1], eps=0.1),
    "norm": lambda x, y: x / (1 + (y.abs() + 1).norm(dim=1, keepdim=True)),
    "categorical": lambda x, y: written_out_entropy(x, y)[:, None],
    "normal": lambda x, y: (d := Normal(x, y.sigmoid() + 0.5)).log_prob(y) + d.entropy(),
    "in place": in_place,
    "atoms": with_atoms,
}


def compare(names, rows, columns, nans=False):
    generator = torch.Generator().manual_seed(rows + columns)
    x, y = (torch.zeros(rows, columns, requires_grad=True) for _ in range(2))

    def function():
        a, b = x, y
        for name in names:
            a, b = OPERATIONS[name](a, b).expand(x.shape), a
        loss = (a * torch.linspace(1, 2, columns)).sum() + 0 * x.sum()
        return a.detach(), () if nans else torch.autograd.grad(loss, [x, y], materialize_grads=True)

    traced = (tracer := Tracer(watched="one hot" in names))(function, "function")
    # Whole numbers make ties. Later steps would turn their last digits into different branches.
    for whole in (False, len(names) == 1, False):
        for tensor in (x, y):
            values = torch.randn(rows, columns, generator=generator)
            tensor.data.copy_(values.round() if whole else values)
            if nans:
                tensor.data[torch.rand(rows, columns, generator=generator) < 0.1] = math.nan
        results = traced()
        assert not tracer.eager
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(torch.distributions.Distribution, "_validate_args", False)
            expected = function()
        for ours, theirs in zip(
            [results[0], *results[1]], [expected[0], *expected[1]], strict=True
        ):
            scale = 1 + theirs.nan_to_num().abs().max().item()
            tolerance = (2e-5 if len(names) == 1 else 1e-3) * scale
            torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance, equal_nan=True)


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_and_its_gradient(name):
    for rows, columns in ((1, 5), (17, 1), (17, 33), (100, 3)):
        compare([name], rows, columns)
    compare([name], 17, 5, nans=True)


SMOOTH = sorted(
    OPERATIONS.keys() - {"one hot", "exp", "expm1", "roots", "logs", "rounding", "logic"}
)


@settings(max_examples=60)
@given(
    names=st.lists(st.sampled_from(SMOOTH), min_size=2, max_size=4),
    rows=st.sampled_from([1, 17, 100]) | st.integers(1, 140),
    columns=st.integers(1, 70),
)
def test_random_graphs(names, rows, columns):
    compare(names, rows, columns)


@given(st.lists(st.integers(1, 150), min_size=3, max_size=3), st.booleans(), st.booleans())
def test_products_of_any_shape_and_layout(sizes, turn_a, turn_b):
    rows, depth, columns = sizes
    a = torch.randn(depth, rows).T if turn_a else torch.randn(rows, depth)
    b = torch.randn(columns, depth).T if turn_b else torch.randn(depth, columns)
    bias = torch.randn(columns)
    traced = Tracer(watched=False)(lambda: torch.addmm(bias, a, b), "product")
    torch.testing.assert_close(traced(), bias + a @ b, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("function", [torch.exp, torch.log, torch.tanh, torch.sigmoid, torch.sqrt])
def test_functions_hold_over_the_whole_range(function):
    sizes = torch.logspace(-30, 30, 601)
    x = torch.cat([sizes, -sizes, torch.tensor([0, 1, 80, -80, math.inf, -math.inf, math.nan])])
    traced = Tracer(watched=False)(function, "function")
    torch.testing.assert_close(traced(x), function(x), rtol=2e-6, atol=1e-36, equal_nan=True)


ONES = torch.ones(4000, 3)
CHANCES = torch.tensor([0.2, 0.0, 0.8]).expand(4000, 3)


@pytest.mark.parametrize(
    ("draw", "mean", "std"),
    [
        (lambda: torch.rand(4000), 0.5, 12**-0.5),
        (lambda: torch.randn_like(ONES), 0, 1),
        (lambda: torch.randint(0, 3, (4000,)), 1, (2 / 3) ** 0.5),
        (lambda: Normal(ONES, 2).sample(), 1, 2),
        (lambda: Normal(ONES, 2).rsample(), 1, 2),
        (lambda: Categorical(CHANCES).sample(), 1.6, 0.8),
        (lambda: f.dropout(ONES, 0.2), 1, 0.5),
        (lambda: torch.bernoulli(ONES * 0.2), 0.2, 0.4),
    ],
)
def test_random_functions_draw_afresh_from_the_seeds_stream(draw, mean, std):
    def three(seed):
        generators.seed(seed)
        traced = (tracer := Tracer())(draw, "draw")
        draws = torch.stack([traced() for _ in range(3)]).float()
        assert not tracer.eager
        return draws

    draws = three(0)
    assert (draws.mean(), draws.std()) == pytest.approx((mean, std), abs=0.03)
    assert torch.corrcoef(draws.flatten(1)).fill_diagonal_(0).abs().max() < 0.06
    assert torch.equal(three(0), draws) and not torch.equal(three(1), draws)


def test_writes_to_outside_tensors_happen_once_per_call():
    count, table, flags = torch.zeros(()), torch.zeros(2, 3), torch.tensor([True, False, True])

    def step(amounts):
        before = count.clone()
        count.add_(1)
        table[1] += torch.tensor([1.0, 1, 1]).mul_(amounts) * flags
        table[:, 1] = before
        return before + count

    traced = (tracer := Tracer())(step, "step")
    assert [traced(torch.tensor([n, 0, 1])).item() for n in (1, 2, 3)] == [1, 3, 5]
    assert (table.tolist(), tracer.eager) == ([[0, 2, 0], [6, 2, 3]], {})


def test_a_recurrent_cell_is_traced():
    cell = nn.GRUCell(4, 6)

    def gradients(states):
        loss = cell(states, torch.ones(len(states), 6)).square().sum()
        return torch.autograd.grad(loss, list(cell.parameters()))

    traced = (tracer := Tracer())(gradients, "gradients")
    for states in torch.randn(2, 17, 4):
        torch.testing.assert_close(traced(states), gradients(states))
    assert not tracer.eager


@given(
    batch=st.sampled_from([1, 17, 32]),
    channels=st.integers(1, 4),
    side=st.integers(5, 8),
    stride=st.integers(1, 2),
    padding=st.integers(0, 1),
)
@settings(max_examples=12)
def test_convolutions_and_their_gradients(batch, channels, side, stride, padding):
    layers = (
        nn.Conv2d(channels, 3, (3, 2), stride, padding),
        nn.Tanh(),
        nn.Conv2d(3, 2, 2, 1, padding),
    )
    network = nn.Sequential(*layers)

    def gradients(x):
        return torch.autograd.grad(network(x).square().mean(), list(network.parameters()))

    traced = (tracer := Tracer(watched=False))(gradients, "gradients")
    for x in torch.randn(2, batch, channels, side, side + 1):
        torch.testing.assert_close(traced(x), gradients(x))
    assert not tracer.eager
