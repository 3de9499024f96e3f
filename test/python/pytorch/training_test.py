"""Training with fuse=True: results, gradients and running statistics beside PyTorch's in f64."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch_support import (
    assert_near,
    channels_last,
    images,
    layout,
    list_operations,
    stage,
    wired,
    with_random_norms,
)

from convoy.torch import convert


def step(model, x, cast=False):
    """Gives the result, and all gradients and statistics. A bias before a norm has none to speak of."""
    x = x.clone().requires_grad_()
    with torch.autocast("cpu", enabled=cast):
        y = model(x)
    (y * torch.linspace(-1, 2, y.numel(), dtype=y.dtype).view(y.shape).sin()).sum().backward()
    gradients = [
        each.grad
        for name, each in model.named_parameters()
        if each.grad is not None and not name.endswith("0.bias")
    ]
    return [y, x.grad, *gradients, *(each.clone() for each in model.buffers() if each.is_floating_point())]


def check(model, x, left=(), tolerance=2e-5, cast=False):
    fused, exact = convert(copy.deepcopy(with_random_norms(model)), fuse=True), copy.deepcopy(model).double()
    for _ in range(2):
        (found, names), expected = list_operations(step, fused, x, cast), step(exact, x.double())
        for a, b in zip(found, expected, strict=True):
            assert_near(a, b, tolerance)
    assert layout(found[0]) == layout(model(x))
    assert sorted(
        set(names) & {"batch_norm", "relu", "hardtanh", "silu", "gelu", "hardswish", "leaky_relu"}
    ) == sorted(left)
    return fused


@pytest.mark.parametrize(
    "activation",
    [
        nn.Identity(),
        nn.ReLU(True),
        nn.ReLU6(),
        nn.LeakyReLU(0.2),
        nn.GELU(),
        nn.GELU("tanh"),
        nn.SiLU(True),
        nn.Hardswish(),
    ],
    ids=str,
)
def test_each_activation(activation):
    check(stage(activation), images())


def residual(self, x):
    y = self.a(x := self.c(x))
    y += x
    return y.relu_()


def projected(self, x):
    y = self.a(x)
    y += self.b(x)
    return functional.max_pool2d(self.c(functional.relu(y)), 2).flatten(1)


WIRINGS = {
    "residual": (residual, []),
    "projected": (projected, []),
    "bare sum": (lambda self, x: x + self.a(x), []),
    "sum and SiLU": (lambda self, x: functional.silu(x + self.a(x)), ["silu"]),
    "broadcast": (lambda self, x: self.a(x) + x[:1], []),
    "norm first": (
        lambda self, x: self.a[0](self.b[1](torch.cat([x[:, :2], self.c(x)[:, 2:]], 1)).relu()).sin(),
        [],
    ),
    "keywords": (
        lambda self, x: functional.batch_norm(
            weight=self.b[1].weight, input=self.c(x), running_mean=None, running_var=None, training=True
        ),
        [],
    ),
    "used twice": (lambda self, x: self.c(self.c(x)), []),
    "read twice": (lambda self, x: self.a[1](y := self.a[0](x)).relu() * y, []),
    "viewed": (lambda self, x: self.a(self.c(x).view(2, 4, 7, 6)), []),
    "pixels": (
        lambda self, x: functional.linear(self.c(x).permute(0, 2, 3, 1), self.a[0].weight[..., 0, 0]).tanh_(),
        [],
    ),
    "checkpoint": (lambda self, x: checkpoint(self.c, self.a(x), use_reentrant=False), []),
}


@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
@pytest.mark.parametrize(("forward", "left"), WIRINGS.values(), ids=WIRINGS)
def test_wirings(forward, left, arrange):
    check(wired(forward), arrange(images()), left)


@pytest.mark.parametrize("rank", [1, 3])
def test_other_ranks_and_options(rank):
    plain, transposed, norm = (
        getattr(nn, f"{name}{rank}d") for name in ("Conv", "ConvTranspose", "BatchNorm")
    )
    first = nn.Sequential(plain(4, 6, 2, padding="same"), norm(6, affine=False, momentum=0.7), nn.ReLU())
    check(
        nn.Sequential(first, nn.Sequential(transposed(6, 4, 3, 2, groups=2), norm(4, eps=0.1))),
        torch.randn(2, 4, *(5, 6, 7)[:rank]),
    )


def test_large_images_run_in_strips():
    block = nn.Sequential(nn.Conv2d(4, 48, 1), nn.BatchNorm2d(48), nn.SiLU())
    check(
        nn.Sequential(block, nn.Sequential(nn.Conv2d(48, 4, 1), nn.BatchNorm2d(4))), torch.randn(3, 4, 70, 90)
    )


def test_a_large_mean_costs_no_more_than_its_rounding():
    check(wired(lambda self, x: self.c[0](self.a[1](x)).sin()), 1000 + images(), tolerance=1e-4)


def test_a_clamp_passes_the_gradient_at_its_bounds():
    model, x = wired(lambda self, x: self.c[0](self.a(x).clamp(0, 6))), images()
    nn.init.zeros_(model.a[1].weight)
    fused = convert(copy.deepcopy(model), fuse=True)
    for each in (fused, model):
        step(each, x)
    assert_near(fused.a[1].weight.grad, model.a[1].weight.grad, 1e-4)


def test_autocast():
    check(wired(lambda self, x: self.a(functional.silu(self.b(x)))), images(), tolerance=3e-2, cast=True)


def test_frozen_layers_still_run_as_graphs():
    model = wired(lambda self, x: self.c(self.a(x.detach())) * x)
    model.a.eval().requires_grad_(False)
    model.c[1].requires_grad_(False)
    check(model, images())


def test_second_derivatives():
    model, x = with_random_norms(wired(lambda self, x: self.c(residual(self, x)))), images()
    results = []
    for each, given in ((convert(copy.deepcopy(model), fuse=True), x), (model.double(), x.double())):
        (gradient,) = torch.autograd.grad(
            each(given := given.requires_grad_()).sin().sum(), given, create_graph=True
        )
        results.append(
            torch.autograd.grad(gradient.square().sum(), [each.a[0].weight, each.c[1].weight, each.c[1].bias])
        )
        x = x.detach()
    for found, expected in zip(*results, strict=True):
        assert_near(found, expected, 1e-4)


def test_hooks_see_what_they_would():
    seen, model, x = [], with_random_norms(nn.Sequential(stage(nn.ReLU()), stage(nn.ReLU()))), images()
    for each in (convert(copy.deepcopy(model), fuse=True), model):
        seen.append(own := [])
        each[0][1].register_forward_hook(lambda module, inputs, y, own=own: own.extend([inputs[0], y]))
        each[1][1].register_full_backward_hook(lambda module, dx, dy, own=own: own.extend([*dx, *dy]))
        each[0][1].weight.register_hook(lambda gradient, own=own: own.append(gradient.clone()))
        step(each, x)
    assert len(seen[0]) == 5
    for found, expected in zip(*seen, strict=True):
        assert_near(found, expected, 2e-5)


def test_a_single_value_gets_pytorchs_error():
    model = convert(stage(), fuse=True)
    with pytest.raises(ValueError, match="more than 1 value"):
        model(torch.randn(1, 4, 1, 1))
