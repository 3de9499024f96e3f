"""convert(model, fuse=True): what is fused, and that whatever is not stays right."""

import collections
import copy
import math
import types

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch_support import (
    assert_near,
    channels_last,
    images,
    layout,
    run_and_list,
    stage,
    wired,
    with_random_norms,
)

from convoy.torch import conv2d, convert, enabled
from convoy.torch._fusion import weights
from convoy.torch._runtime import Declined

pytestmark = pytest.mark.usefixtures("without_gradients")


def check(model, x, left=(), tolerance=None):
    """The fused model gives the same values in the same format, and does to its input what the other does."""
    fused = convert(copy.deepcopy(with_random_norms(model).eval()), fuse=True)
    ours, theirs = x.clone(), x.clone()
    (found, operations), expected = run_and_list(fused, ours), model(theirs)
    assert type(found) is type(expected)
    for a, b in zip(*map(torch.utils._pytree.tree_leaves, (found, expected)), strict=True):
        assert_near(a, b, tolerance)
        assert (a.dtype, layout(a)) == (b.dtype, layout(b))
    assert_near(ours, theirs)
    assert operations == sorted(left)
    return fused


ACTIVATIONS = [
    nn.ReLU(),
    nn.ReLU(True),
    nn.ReLU6(),
    nn.LeakyReLU(0.2),
    nn.GELU(),
    nn.GELU("tanh"),
    nn.SiLU(True),
]


@pytest.mark.parametrize("activation", [*ACTIVATIONS, nn.Hardswish()], ids=str)
def test_a_norm_and_an_activation_are_folded(activation):
    check(stage(nn.Dropout(), nn.Identity(), activation), images())


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_every_rank_and_type(rank, dtype):
    plain, transposed, norm = (
        getattr(nn, f"{name}{rank}d") for name in ("Conv", "ConvTranspose", "BatchNorm")
    )
    layers = [
        plain(4, 6, 2, padding="same"),
        norm(6, affine=False),
        nn.ReLU(),
        transposed(6, 4, 3, 2, groups=2),
    ]
    model, x = nn.Sequential(*layers, norm(4)).to(dtype), torch.randn(2, 4, *(5, 6, 7)[:rank], dtype=dtype)
    left = ["batch_norm", "batch_norm", "relu"] if dtype == torch.float64 else []
    check(model, x, left, tolerance=2e-2 if dtype == torch.bfloat16 else None)


def residual_blocks(self, x):
    for _ in range(2):
        y = self.a(self.c(x))
        y += x
        x = y.relu_()
    return x


def projected(self, x):
    y = self.a(x)
    y += self.b(x)
    return self.c(functional.max_pool2d(torch.relu(y), 2)).flatten(1)


def shared_residual(self, x):
    y = self.a(x)
    return self.b(x) + y, y


def aliased_residual(self, x):
    y = self.a(x)
    alias = y[:, :2]
    y += self.b(x)
    return alias


def written_input(self, x):
    x += self.a(x)
    return self.c(x)


def written_between(self, x):
    y = self.a(x)
    x.mul_(2)
    return y + x


def read_twice(self, x):
    y = self.a(x)
    return {"before": y.clone(), "after": y.relu_()}


def viewed(self, x):
    return self.b(self.c(x).view(2, 4, 42).view(2, 4, 7, 6))


def branches(self, x):
    return self.c(x) if x.sum() > 0 else self.a(x)


def asks_for_a_type(self, x):
    return self.c(as_list(x)[0])


def as_list(x):
    return [x] if isinstance(x, torch.Tensor) else x


def keeps_a_value(self, x):
    self.kept = self.a(x)
    return self.kept.relu()


def written_after_dropout(self, x):
    y = self.a(x)
    return self.b(functional.dropout(y, training=False).relu_()) + y


def written_in_a_list(self, x):
    w = self.b[0].weight * 2
    torch._foreach_neg_([self.a[0].bias, self.b[0].weight])
    y = functional.conv2d(x, w)
    torch._foreach_neg_([self.a[0].bias, self.b[0].weight])
    return y


WIRINGS = {
    "written after dropout": (written_after_dropout, []),
    "written in a list": (written_in_a_list, []),
    "residual blocks": (residual_blocks, []),
    "projected": (projected, []),
    "input first": (lambda self, x: x + self.a(self.c(x)), []),
    "gated": (lambda self, x: self.b((y := self.a(x)) * self.c(y.mean((2, 3), keepdim=True))), []),
    "joined": (lambda self, x: self.c(torch.cat([self.a(x), self.b(x)])), []),
    "function": (lambda self, x: functional.conv2d(x, self.a[0].weight, stride=2).relu(), []),
    "computed weight": (lambda self, x: functional.conv2d(x, self.a[0].weight * 2).relu(), []),
    "shared residual": (shared_residual, []),
    "aliased residual": (aliased_residual, ["add"]),
    "written input": (written_input, ["add"]),
    "written between": (written_between, ["add"]),
    "doubled": (lambda self, x: (y := self.a(x)) + y, []),
    "weighted sum": (lambda self, x: torch.add(self.a(x), x, alpha=2), ["add"]),
    "broadcast": (lambda self, x: x[:1] + self.a(x), []),
    "promoted": (lambda self, x: x.double() + self.a(x).double(), ["add"]),
    "read twice": (read_twice, []),
    "branches": (branches, []),
    "asks for a type": (asks_for_a_type, []),
    "keeps a value": (keeps_a_value, []),
    "ordered": (lambda self, x: collections.OrderedDict(y=self.c(x)), []),
}


@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
@pytest.mark.parametrize(("forward", "left"), WIRINGS.values(), ids=WIRINGS)
def test_wirings(forward, left, arrange):
    check(wired(forward), arrange(images()), left, tolerance=1e-5)


@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
def test_a_linear_layer_on_pixels_is_a_convolution(arrange, counted):
    model = wired(lambda self, x: self.pixels(self.a(x).permute(0, 2, 3, 1).contiguous()))
    model.pixels = nn.Sequential(nn.Linear(4, 9), nn.GELU(), nn.Flatten(), nn.Linear(6 * 7 * 9, 5), nn.ReLU())
    check(model, arrange(images()))
    assert (counted("calls"), counted("fallbacks")) == (2 * 3, 0)


def test_a_stored_method_is_traced_too():
    model = wired(lambda self, x: self.step(x))
    model.step = types.MethodType(keeps_a_value, model)
    assert type(check(model, images()).kept) is torch.Tensor


def test_tracing_counts_no_fallback(counted):
    with enabled():
        check(wired(lambda self, x: conv2d(x, self.a[0].weight).relu()), images())
    assert counted("fallbacks") == 0


def test_a_view_gets_the_format_that_it_needs():
    check(wired(viewed), images())


def test_a_mode_within_the_model_is_kept():
    def forward(self, x):
        with torch.autocast("cpu"):
            return self.c(x)

    check(wired(forward), images(), tolerance=2e-2)


def test_a_random_tensor_is_not_frozen():
    fused, x = convert(wired(lambda self, x: self.a(x) + torch.rand(1)).eval(), fuse=True), images()
    assert not torch.equal(fused(x), fused(x))


def test_each_form_of_call_has_its_graph():
    model = wired(
        lambda self, x, y=None, deep=False: (self.c(x) if deep else x) + self.a(x if y is None else y)
    )
    fused, x = convert(copy.deepcopy(model.eval()), fuse=True), images()
    for kwargs in ({}, {"y": -x}, {"deep": True}, {"deep": False}, {"deep": True, "y": x.sin()}):
        found, left = run_and_list(fused, x, **kwargs)
        assert_near(found, model(x, **kwargs))
        assert not left


def test_a_norm_without_statistics_and_an_input_without_a_batch():
    check(nn.Sequential(stage()[0], nn.BatchNorm2d(4, track_running_stats=False)), images())
    check(nn.Sequential(nn.Conv1d(4, 6, 1), nn.BatchNorm1d(6)), torch.randn(4, 6), ["batch_norm"])


def test_a_region_that_runs_in_steps_keeps_its_formats(monkeypatch):
    def forward(self, x):
        y = functional.batch_norm(self.c(x), None, None, training=True)
        return self.a(y.view(2, 4, -1).view(2, 4, 7, 6)).view(2, -1)

    def decline(*args):
        raise Declined("no plan")

    monkeypatch.setattr(weights.Instance, "plan", decline)
    check(wired(forward), images(), ["batch_norm", "batch_norm", "relu"])


@pytest.mark.parametrize("gain", [0.0, 1e-44, 1e38, math.inf, math.nan])
@pytest.mark.parametrize("variance", [0.0, 1e-4, math.inf])
def test_a_folded_norm_moves_no_nan(gain, variance):
    model, x = with_random_norms(stage()).eval(), images()
    model[1].weight[1], model[1].running_var[1], model[1].eps = gain, variance, 1e-60
    model[0].weight[1] *= 1e-3
    x[0, 0, 2, 2], x[1, 1, 3, 3] = math.inf, math.nan
    found, expected = convert(copy.deepcopy(model), fuse=True)(x), convert(model)(x)
    for is_special in (torch.isnan, torch.isposinf, torch.isneginf):
        assert torch.equal(is_special(found), is_special(expected))


@pytest.mark.parametrize("frozen", [False, True])
def test_gradients_still_flow(frozen):
    model = wired(residual_blocks).requires_grad_(not frozen)
    fused, x = check(model, images()), images().requires_grad_()
    with torch.enable_grad():
        assert_near(*(torch.autograd.grad(each(x).sum(), x)[0] for each in (fused, model)))


def test_other_sizes_autocast_and_inference_mode():
    model = wired(residual_blocks)
    fused = check(model, images())
    with torch.inference_mode():
        for x in (torch.randn(1, 4, 40, 31), torch.randn(0, 4, 5, 5)):
            assert_near(fused(x), model(x))
        with torch.autocast("cpu"):
            x = images()
            assert fused(x).dtype == model(x).dtype
            assert_near(fused(x), model(x), 2e-2)
        check(stage(), images())
