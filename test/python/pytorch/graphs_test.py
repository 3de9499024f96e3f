"""Each of PyTorch's functions that a graph takes, and the tools around graphs."""

import copy
import gc
import math
import weakref

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune
from torch_support import (
    assert_near,
    channels_last,
    images,
    layout,
    left_to_pytorch,
    stage,
    wired,
    with_random_norms,
)

import convoy.torch
from convoy.torch import convert

pytestmark = pytest.mark.usefixtures("without_gradients")

# Each takes an image of 4 channels, and the model.
TAKEN = {
    "functions": lambda y, _: (
        y.sigmoid(),
        torch.tanh(y),
        functional.hardsigmoid(y),
        -y,
        y.clamp(min=-1),
        y.clamp(-1, 0.5),
    ),
    "arithmetic": lambda y, _: (
        1 - y,
        (y - y[:, :1]) / 3,
        2 * y + 1,
        y * y.sigmoid(),
        torch.mul(y, y.amax((2, 3), True)),
    ),
    "max pools": lambda y, _: (
        functional.max_pool2d(y, 3, 2, 1, ceil_mode=True),
        functional.max_pool2d(y, (2, 1), dilation=2),
    ),
    "average pools": lambda y, _: (
        functional.avg_pool2d(y, 3, 2, 1, True),
        functional.avg_pool2d(y, 3, 2, 1, True, False),
        functional.avg_pool1d(y.flatten(2), 4, 3),
        functional.avg_pool3d(y[:, :, None], (1, 2, 2)),
    ),
    "adaptive pools": lambda y, _: (
        functional.adaptive_avg_pool2d(y, (4, 9)),
        functional.adaptive_max_pool2d(y, 1),
        y.mean([-1, -2]),
    ),
    "padding": lambda y, _: (
        *(functional.pad(y, (1, 2, 3, 0), mode) for mode in ("reflect", "replicate", "circular")),
        functional.pad(y, (-1, 2), value=3.0),
    ),
    "nearest": lambda y, _: (
        functional.interpolate(y, scale_factor=(2, 3)),
        functional.interpolate(y, (13, 5)),
        functional.interpolate(y, (11, 4), mode="nearest-exact"),
        functional.interpolate(y, scale_factor=0.6),
    ),
    "linear": lambda y, _: (
        functional.interpolate(y, scale_factor=2, mode="bilinear"),
        functional.interpolate(y, (9, 1), mode="bilinear", align_corners=True),
        functional.interpolate(y.flatten(2), 20, mode="linear"),
        functional.interpolate(y[:, :, None], (2, 4, 9), mode="trilinear"),
        functional.interpolate(y, (4, 5), mode="area"),
    ),
    "norms": lambda y, model: (
        functional.group_norm(y, 2, model.b[1].weight, model.b[1].bias),
        functional.instance_norm(y),
        functional.layer_norm(y.permute(0, 2, 3, 1), (4,), model.b[1].weight),
        functional.layer_norm(y.flatten(2).unflatten(1, (2, 2))[..., :3], (2, 3)),
    ),
    "pieces": lambda y, _: (
        torch.cat(y.chunk(2, 1)[::-1], 1),
        torch.cat(y.split([1, 3], dim=1), -3),
        y[..., 1:, ::2] + y[:, -1, None, 1:, ::2],
    ),
    "shuffle": lambda y, model: model.b(
        y.view(2, 2, 2, *y.shape[2:]).transpose(1, 2).contiguous().view(y.shape)
    ),
    "tokens": lambda y, model: (
        functional.linear(y.flatten(2).transpose(1, 2), model.b[0].weight[:, :, 0, 0]).transpose(1, 2) * 2
    ),
    "frozen norm": lambda y, model: (
        y * (model.b[1].weight * (model.b[1].running_var + 1e-5).rsqrt()).reshape(1, -1, 1, 1)
    ),
    "NumPy's names": lambda y, _: torch.cat([y.chunk(2, axis=1)[1].relu(), y], axis=1).mean(
        axis=(2, 3), keepdims=True
    ),
    "expanded gate": lambda y, _: y * y.mean((2, 3), True).sigmoid().expand_as(y),
    "standardised weight": lambda y, model: functional.conv2d(
        y,
        functional.batch_norm(model.b[0].weight.reshape(1, 4, -1), None, None, training=True).reshape(
            4, 4, 3, 3
        ),
    ),
    "norm on a transposition": lambda y, model: functional.batch_norm(
        y.permute(0, 2, 3, 1).contiguous().flatten(1, 2).transpose(1, 2), *list(model.b[1].buffers())[:2]
    ).relu(),
    "casts": lambda y, _: y.bfloat16().float() + y.to(torch.float16),
}

LEFT = {
    "graphs have no such operation": lambda y: y.cumsum(1),
    "it is not over an image's pixels": lambda y: y.mean(1),
    "graphs have only nearest and linear resizing": lambda y: functional.interpolate(y, 9, mode="bicubic"),
    "it pads other axes than an image's pixels": lambda y: functional.pad(y, (0, 0, 0, 0, 1, 1)),
    "graphs lack one of its options": lambda y: torch.div(y, 0.37, rounding_mode="floor").mul_(0),
    "its type is f64, which graphs do not have": lambda y: y.double(),
}


def twins(forward):
    model = with_random_norms(wired(forward)).eval()
    return convert(copy.deepcopy(model), fuse=True), model


def assert_same(found, expected, tolerance=None):
    for a, b in zip(*map(torch.utils._pytree.tree_leaves, (found, expected)), strict=True):
        assert_near(a, b, tolerance)
        assert (a.dtype, layout(a)) == (b.dtype, layout(b))


@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
@pytest.mark.parametrize("name", TAKEN)
def test_a_function_is_taken_at_any_size(name, arrange):
    function = TAKEN[name]
    fused, model = twins(lambda self, x: function(self.a(x), self))
    for size in ((6, 7), (9, 8), (7, 12)):
        x = arrange(torch.randn(2, 4, *size))
        assert_same(fused(x), model(x), 2e-3 if name == "casts" else None)
        assert not left_to_pytorch(fused, x)


@pytest.mark.parametrize("reason", LEFT)
def test_what_is_left_has_its_reason(reason):
    function = LEFT[reason]
    (fused, model), x = twins(lambda self, x: (function(self.a(x)), self.c(x))), images()
    assert_same(fused(x), model(x), 1e-5)
    assert left_to_pytorch(fused, x) == {reason}


def test_a_nan_stays_in_its_windows():
    fused, model = twins(
        lambda self, x: functional.max_pool2d(functional.interpolate(self.c(x), scale_factor=2), 3)
    )
    x = images()
    x[0, 1, 0, 0] = math.nan
    torch.testing.assert_close(fused(x), model(x), equal_nan=True)


def test_outputs_share_memory_as_pytorchs_do():
    fused, _ = twins(lambda self, x: ((y := self.a(x)), y[:, :2], y.clone(), self.b(y), x.flatten(1)))
    y, view, clone, _, flat = fused(x := images())
    assert view._base is y
    assert clone.data_ptr() != y.data_ptr()
    assert flat._base is x


@pytest.mark.parametrize("dynamic", [None, True])
@pytest.mark.parametrize("is_converted", [False, True])
def test_the_backend_follows_the_weights_of_each_model(is_converted, dynamic):
    torch._dynamo.reset()
    models = [
        with_random_norms(
            nn.Sequential(stage(nn.ReLU6(), nn.LeakyReLU(0.3)), nn.MaxPool2d(2), nn.Conv2d(4, 2, 1))
        ).eval()
        for _ in range(2)
    ]
    ours = [convert(copy.deepcopy(each)) if is_converted else copy.deepcopy(each) for each in models]
    compiled = [torch.compile(each, backend="convoy", dynamic=dynamic, fullgraph=True) for each in ours]
    for size in (6, 8, 11):
        x = torch.randn(2, 4, size, 7)
        for model, own, run in zip(models, ours, compiled, strict=True):
            assert_same(run(x), model(x))
            assert not left_to_pytorch(run, x)
            for each in (model, own):
                each[2].weight.data.mul_(2)


def test_the_backend_frees_a_model_that_is_gone():
    torch._dynamo.reset()
    model = stage().eval()
    torch.compile(model, backend="convoy")(images())
    weight = weakref.ref(model[0].weight)
    del model
    for _ in range(2):
        gc.collect()
    assert weight() is None


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4, 4, 3, 3))

    def forward(self, x):
        return functional.conv2d(x, self.weight).relu()


def test_a_model_needs_no_convolution_module(counted):
    model, x = Functional(), images()
    assert_same(convert(copy.deepcopy(model), fuse=True)(x), model(x))
    assert counted("calls") == 1


def test_explain_takes_derived_and_lazy_weights(capsys):
    with torch.enable_grad():
        model = nn.Sequential(prune.l1_unstructured(nn.Conv2d(4, 4, 1), "weight", 0.5), nn.LazyConv2d(4, 1))
    convoy.torch.explain(model, images())
    assert "Region 1" in capsys.readouterr().out
    assert model[1].has_uninitialized_params()


def test_calls_show_in_the_profiler():
    (fused, _), x = twins(lambda self, x: self.c(x)), images()
    fused(x)
    with torch.profiler.profile() as profile:
        convoy.torch.conv2d(fused(x), fused.a[0].weight)
    assert {"convoy::graph", "convoy::forward"} <= {event.name for event in profile.events()}


def test_explain_tells_what_runs_where_and_changes_nothing(capsys, counted):
    model, x = wired(lambda self, x: self.c(self.a(x.mul_(2)).cumsum(1))), images()
    before = x.clone(), copy.deepcopy(model.state_dict())
    convoy.torch.explain(model, x)
    text = capsys.readouterr().out
    assert all(
        part in text
        for part in (
            "Region 2: 3 operations",
            " ms  ",
            "cpu.",
            "cumsum: graphs have no such operation",
            "inside graphs",
        )
    )
    torch.testing.assert_close((x, model.state_dict()), before)
    assert model.training
    assert "forward" not in vars(model)
    assert counted("calls") == 0


def test_explain_names_what_cannot_be_captured(capsys):
    convoy.torch.explain(wired(lambda self, x: self.c(x) if x.sum() > 0 else self.a(x)), images())
    assert "the forward of Model: it cannot be captured" in capsys.readouterr().out


@pytest.mark.parametrize("fuse", [False, True])
def test_revert_leaves_nothing_of_convoy(fuse, counted):
    model, x = stage().eval(), images()
    attributes = [set(vars(each)) for each in model.modules()]
    expected = convert(model, fuse=fuse)(x)
    assert convoy.torch.revert(model) is model
    assert [set(vars(each)) for each in model.modules()] == attributes
    assert_near(model(x), expected)
    assert counted("calls") == 1
