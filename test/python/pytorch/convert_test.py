"""convert(model), with and without fusion."""

import copy
import functools
import inspect
import io

import numpy as np
import pytest
import torch
from torch import nn
from torch_support import assert_near, images, small_network, stage, unaligned, wired, with_random_norms

from convoy.torch import _memory, convert

both_ways = pytest.mark.parametrize("fuse", [False, True])


class Standardized(nn.Conv2d):
    def forward(self, x):
        return nn.functional.conv2d(x, self.weight - self.weight.mean(), self.bias)


LAYERS = {
    "reflect": lambda: nn.Conv1d(4, 6, 3, padding=2, padding_mode="reflect"),
    "circular": lambda: nn.Conv2d(4, 6, (2, 3), padding="same", padding_mode="circular"),
    "replicate": lambda: nn.Conv3d(4, 6, 3, padding=(0, 1, 2), padding_mode="replicate"),
    "same": lambda: nn.Conv2d(4, 6, (4, 3), padding="same", groups=2),
    "transposed 1": lambda: nn.ConvTranspose1d(4, 6, 3, stride=2, output_padding=1),
    "transposed 2": lambda: nn.ConvTranspose2d(4, 6, 3, groups=2, dilation=2),
    "transposed 3": lambda: nn.ConvTranspose3d(4, 6, 2, stride=2, bias=False),
    "subclass": lambda: Standardized(4, 6, 3),
    "parametrized": lambda: nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 6, 3)),
    "hooked": lambda: nn.utils.spectral_norm(nn.Conv2d(4, 6, 3)),
}


@both_ways
@pytest.mark.parametrize("batch", [(2,), (0,), ()], ids=["batched", "empty", "unbatched"])
@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_each_kind_of_layer(make, batch, fuse, counted):
    layer = make().eval()
    x = torch.randn(*batch, 4, *(5, 6, 7)[: len(layer.kernel_size)])
    with torch.no_grad():
        expected = layer(x)
        assert_near(convert(layer, fuse=fuse)(x), expected)
    assert (counted("calls"), counted("fallbacks")) == (1, 0)


@both_ways
def test_a_lazy_layer_and_an_output_size(fuse, counted):
    layer = convert(nn.LazyConvTranspose2d(6, 3, stride=2).eval(), fuse=fuse)
    assert layer(torch.randn(1, 4, 5, 5)).shape == (1, 6, 11, 11)
    for each in (layer, convert(nn.ConvTranspose2d(4, 6, 3, stride=2), fuse=fuse)):
        assert each(torch.randn(1, 4, 5, 5), output_size=[12, 11]).shape == (1, 6, 12, 11)
    assert counted("calls") == 3


def reloaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    return torch.load(file, weights_only=False)


@both_ways
@pytest.mark.parametrize("duplicate", [copy.deepcopy, reloaded])
@torch.no_grad()
def test_a_model_keeps_its_state_and_can_be_copied(duplicate, fuse, counted):
    model = with_random_norms(nn.Sequential(Standardized(3, 3, 1), small_network())).eval()
    x = torch.randn(2, 3, 9, 9)
    expected, state, parameters = model(x), copy.deepcopy(model.state_dict()), list(model.parameters())
    assert convert(convert(model), fuse=fuse) is model
    assert_near(model(x), expected)
    assert all(a is b for a, b in zip(model.parameters(), parameters, strict=True))
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert isinstance(model[1][0], nn.Conv2d)
    assert list(inspect.signature(model[0].forward).parameters) == ["x"]

    other = duplicate(model)
    for parameter in model.parameters():
        parameter.zero_()
    assert_near(other(x), expected)
    assert counted("calls") == 2 * (4 + fuse)  # a graph takes the linear layer too


@torch.no_grad()
def test_weights_are_read_at_every_call():
    layer, x = convert(nn.Conv2d(4, 6, 3, bias=False).eval()), torch.randn(1, 4, 5, 5)
    before = layer(x)
    layer.weight.data.mul_(2)
    assert_near(layer(x), 2 * before)


@both_ways
def test_another_tools_forward_stays(fuse, counted):
    for layer in (nn.Conv2d(4, 6, 3), Standardized(4, 6, 3)):
        layer.forward = functools.partial(lambda inner, x: inner(x) * 0, layer.forward)
        model = convert(convert(nn.Sequential(layer).eval(), fuse=fuse), fuse=fuse)
        assert not model(torch.randn(1, 4, 5, 5)).any()
    assert counted("calls") == 2


def test_what_cannot_be_converted_is_refused():
    with pytest.raises(TypeError, match=r"must be a torch\.nn\.Module"):
        convert(torch.conv2d)


@both_ways
@pytest.mark.parametrize("duplicate", [copy.copy, lambda model: model._replicate_for_data_parallel()])
@torch.no_grad()
def test_a_shallow_copy_runs_on_its_own_attributes(duplicate, fuse, counted):
    layer, x = convert(nn.Conv2d(4, 6, 3).eval(), fuse=fuse), images()
    expected, other = layer(x), duplicate(layer)
    other._parameters, other.stride = {"weight": -layer.weight, "bias": -layer.bias}, (2, 2)
    assert_near(other(x), -expected[..., ::2, ::2])
    assert_near(layer(x), expected)
    assert counted("calls") == 3


@both_ways
@torch.no_grad()
def test_a_traced_graph_can_be_converted_and_saved(fuse, counted):
    model, x = small_network().eval(), torch.randn(2, 3, 9, 9)
    assert_near(reloaded(convert(torch.fx.symbolic_trace(copy.deepcopy(model)), fuse=fuse))(x), model(x))
    assert counted("calls") == 3 + fuse


@both_ways
def test_forward_still_looks_like_a_method(fuse):
    layer = convert(nn.Conv2d(4, 6, 3), fuse=fuse)
    assert (layer.forward.__name__, layer.forward.__self__) == ("forward", layer)
    assert not hasattr(layer.forward, "nonsense")


EXPORTERS = {
    "fx": lambda model, x: torch.fx.symbolic_trace(model),
    "export": lambda model, x: torch.export.export(model, (x,), strict=False).module(),
    "strict export": lambda model, x: torch.export.export(model, (x,), strict=True).module(),
    "compile": lambda model, x: torch.compile(model, backend="eager", fullgraph=True),
    "trace": lambda model, x: torch.jit.trace(model, x),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@both_ways
@pytest.mark.parametrize("export", EXPORTERS.values(), ids=EXPORTERS)
@torch.no_grad()
def test_a_model_that_has_run_can_be_exported(export, fuse):
    if fuse and export is EXPORTERS["strict export"] and torch.__version__ < "2.7":
        pytest.skip("this PyTorch's strict export takes no module whose forward was replaced")
    if export is EXPORTERS["trace"] and not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no torch.jit.trace")
    model, x = convert(small_network().eval(), fuse=fuse), torch.randn(2, 3, 9, 9)
    expected = model(-x)
    assert_near(export(model, x)(-x), expected)
    assert_near(model(-x), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
@torch.no_grad()
def test_a_fused_model_can_be_exported_to_onnx(dynamo, tmp_path):
    pytest.importorskip("onnxscript")
    from onnx.reference import ReferenceEvaluator

    model, x, path = (
        convert(with_random_norms(stage(nn.ReLU())).eval(), fuse=True),
        images(),
        str(tmp_path / "model.onnx"),
    )
    expected = model(-x)
    torch.onnx.export(model, (x,), path, input_names=["x"], dynamo=dynamo)
    assert_near(torch.from_numpy(ReferenceEvaluator(path).run(None, {"x": (-x).numpy()})[0]), expected)


@pytest.mark.filterwarnings("ignore")
@both_ways
@torch.no_grad()
def test_modules_can_be_fused_and_quantised(fuse):
    ao = pytest.importorskip("torch.ao.quantization")
    model, x = (
        nn.Sequential(ao.QuantStub(), with_random_norms(stage(nn.ReLU())), ao.DeQuantStub()).eval(),
        images(),
    )

    def quantise(model):
        model(x)
        model = ao.fuse_modules(model, [["1.0", "1.1", "1.2"]])
        model.qconfig = ao.default_qconfig
        model = ao.prepare(model)
        model(x)
        return ao.convert(model)

    ours, theirs = quantise(convert(copy.deepcopy(model), fuse=fuse)), quantise(model)
    assert type(ours[1][0]) is type(theirs[1][0])
    assert_near(ours(x), theirs(x), 1e-2)


@both_ways
@torch.no_grad()
def test_unaligned_weights_and_inputs(fuse, counted):
    model, x = with_random_norms(wired(lambda self, x: self.a(x) + x)).eval(), images()
    expected = model(x)
    for parameter in model.parameters():
        parameter.data = unaligned(parameter)
    assert_near(convert(model, fuse=fuse)(unaligned(x)), expected)
    assert (counted("calls"), counted("fallbacks")) == (1, 0)


@pytest.mark.skipif(not _memory.CAN_COUNT_USERS, reason="this PyTorch cannot tell what shares a storage")
def test_weights_leave_a_mapped_checkpoint_but_no_other_mapping(tmp_path):
    torch.save(nn.Conv2d(4, 6, 3).state_dict(), tmp_path / "checkpoint")
    np.save(tmp_path / "bias.npy", np.zeros(6, np.float32))
    layer, bias = nn.Conv2d(4, 6, 3), np.load(tmp_path / "bias.npy", mmap_mode="c")
    layer.load_state_dict(torch.load(tmp_path / "checkpoint", mmap=True, weights_only=True), assign=True)
    layer.bias.data = torch.from_numpy(bias)
    weight, address, values = layer.weight, layer.weight.data_ptr(), layer.weight.detach().clone()
    assert convert(layer).weight is weight
    assert weight.data_ptr() != address
    assert torch.equal(weight, values)
    bias += 1
    assert layer.bias.eq(1).all()


@both_ways
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_network_trains_to_the_same_loss(memory_format, fuse, counted):
    labels = torch.arange(16) % 4
    x = torch.randn(16, 3, 12, 12) + torch.randn(4, 3, 1, 1)[labels]

    def train(model):
        optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9), []
        for _ in range(40):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model.train()(x), labels).backward()
            optimizer.step()
            with torch.no_grad():
                losses.append(nn.functional.cross_entropy(model.eval()(x), labels).item())
        return losses

    model = small_network().to(memory_format=memory_format)
    losses, expected = train(convert(copy.deepcopy(model), fuse=fuse)), train(model)
    assert expected[-1] < 0.8 * expected[0]
    assert losses == pytest.approx(expected, rel=1e-3)
    assert (counted("calls"), counted("fallbacks")) == (40 * (8 + 3 + fuse), 0)
