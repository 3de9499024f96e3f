"""torch.compile keeps Convoy's convolutions in one graph."""

import copy

import pytest
import torch
from torch import nn
from torch_support import assert_near, channels_last, layout, small_network

import convoy.torch
from convoy.torch import _passes, conv2d, convert
from convoy.torch._runtime import Declined

BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]


@pytest.fixture(autouse=True)
def fresh_compiler(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    torch.compiler.reset()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("arrange", "fuse"), [(torch.clone, False), (channels_last, True)])
def test_a_training_step(backend, arrange, fuse, counted):
    model, x = small_network(), arrange(torch.randn(2, 3, 9, 9))
    converted = convert(copy.deepcopy(model), fuse=fuse)
    y, expected = torch.compile(converted, backend=backend, fullgraph=True)(x), model(x)
    assert_near(y, expected)
    (y.square().sum() + expected.square().sum()).backward()
    for ours, theirs in zip(converted.parameters(), model.parameters(), strict=True):
        assert_near(ours.grad, theirs.grad, 1e-4)
    assert (counted("calls"), counted("fallbacks")) == (8, 0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_dynamic_shapes_and_autocast(backend, counted):
    def function(convolve, x, w):
        with torch.autocast("cpu"):
            return convolve(x, w, padding="same")

    compiled, w = (
        torch.compile(function, backend=backend, fullgraph=True, dynamic=True),
        torch.randn(6, 4, 2, 3),
    )
    for size in (7, 10):
        x = channels_last(torch.randn(2, 4, size, 9))
        y, expected = compiled(conv2d, x, w), function(torch.conv2d, x, w)
        assert (y.dtype, layout(y)) == (expected.dtype, layout(expected))
        assert_near(y, expected)
    assert counted("calls") == 2


def test_enabled_and_a_subclass(counted):
    model, x = small_network(), torch.randn(2, 3, 9, 9)
    with convoy.torch.enabled():
        y = torch.compile(model, backend="aot_eager", fullgraph=True)(x)
    assert_near(y, model(x))
    layer = nn.utils.parametrizations.weight_norm(nn.Conv2d(3, 4, 3))
    expected = layer(x)
    assert_near(torch.compile(convert(layer), backend="aot_eager", fullgraph=True)(x), expected)
    assert counted("calls") == 4


def test_a_fallback_while_tracing_is_counted_once(counted):
    x, w = (torch.randn(shape, dtype=torch.complex64) for shape in ((2, 4, 7, 9), (6, 4, 3, 3)))
    compiled = torch.compile(conv2d, backend="eager", fullgraph=True)
    for _ in range(3):
        assert torch.equal(compiled(x, w), torch.conv2d(x, w))
    assert counted("fallbacks") == 1


def test_what_convoy_declines_within_a_graph_goes_to_pytorch(counted, monkeypatch):
    def decline(*arguments):
        raise Declined("as a GPU without NVRTC would")

    monkeypatch.setattr(_passes, "check_layer", decline)
    x, w = (torch.randn(shape, requires_grad=True) for shape in ((2, 5, 7, 9), (7, 5, 3, 3)))
    y, expected = torch.compile(conv2d, backend="aot_eager", fullgraph=True)(x, w), torch.conv2d(x, w)
    assert_near(y, expected)
    for found in zip(*(torch.autograd.grad(each.sum(), (x, w)) for each in (y, expected)), strict=True):
        assert_near(*found)
    assert (counted("calls"), counted("fallbacks")) == (0, 2)


@pytest.mark.parametrize("is_channels_last", [False, True])
def test_the_operator_keeps_pytorchs_rules(is_channels_last):
    x, w, bias = (torch.randn(shape, requires_grad=True) for shape in ((2, 4, 7, 9), (6, 2, 3, 3), (6,)))
    arguments = (x, w, bias, (2, 1), (1, 0), (1, 1), False, (0, 0), 2, is_channels_last)
    assert set(torch.library.opcheck(torch.ops.convoy.convolution.default, arguments).values()) == {"SUCCESS"}
