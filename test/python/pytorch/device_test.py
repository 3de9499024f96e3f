"""What a GPU's tensors need. scripts/test-gpu runs these with --tensors=cuda, and without it they use the CPU."""

import copy

import pytest
import torch
import torchvision
from torch import nn
from torch_support import assert_near, channels_last, layout, small_network, with_random_norms

import convoy.torch
from convoy.torch import convert

FORMATS = pytest.mark.parametrize("arrange", [torch.Tensor.contiguous, channels_last])


@pytest.fixture
def gpu(device):
    if device.type != "cuda":
        pytest.skip("only a GPU has streams and graphs, and --tensors names none")
    return device


def layer_tensors(device, dtype=torch.float16):
    shapes = (4, 16, 10, 12), (32, 16, 3, 3), (4, 32, 10, 12)
    return [channels_last(torch.randn(shape, device=device)).to(dtype) for shape in shapes]


def three_passes(function, x, w, dy):
    x, w = x.detach().requires_grad_(), w.detach().requires_grad_()
    y = function(x, w, padding=1)
    return y.detach(), *torch.autograd.grad(y, (x, w), dy)


def assert_right(results, tensors):
    exact = three_passes(torch.conv2d, *(each.cpu().double() for each in tensors))
    for found, expected in zip(results, exact, strict=True):
        assert_near(found.cpu(), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_tensors_at_an_offset(dtype, device, counted):
    def shifted(tensor):
        memory = tensor.new_empty(tensor.numel() + 1)
        return memory.as_strided(tensor.shape, tensor.stride(), 1).copy_(tensor)

    tensors = [shifted(each) for each in layer_tensors(device, dtype)]
    assert_right(three_passes(convoy.torch.conv2d, *tensors), tensors)
    assert (counted("calls"), counted("fallbacks")) == (3, 0)


def test_whichever_side_is_faster_is_right(device, counted):
    convoy.torch.use_faster_kernel(True)
    tensors = layer_tensors(device)
    assert_right(three_passes(convoy.torch.conv2d, *tensors), tensors)
    assert counted("calls") + counted("fallbacks") == 3


def test_tf32_follows_pytorchs_switch(gpu):
    tensors = layer_tensors(gpu, torch.float32)
    exact = torch.conv2d(*(each.double() for each in tensors[:2]))
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        assert_near(convoy.torch.conv2d(*tensors[:2]), exact, 1e-3)
    assert_near(convoy.torch.conv2d(*tensors[:2]), exact, 1e-5)


def test_work_waits_its_turn_on_the_current_stream(gpu, counted):
    """The inputs arrive late, on a stream that the default one does not wait for."""
    tensors = layer_tensors(gpu)
    late = [torch.full_like(each, torch.nan) for each in tensors]
    three_passes(convoy.torch.conv2d, *tensors)  # a search would wait
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        for place, tensor in zip(late, tensors, strict=True):
            place.copy_(tensor)
        results = three_passes(convoy.torch.conv2d, *late)
    torch.cuda.synchronize()
    assert_right(results, tensors)
    assert (counted("calls"), counted("fallbacks")) == (6, 0)


@pytest.mark.parametrize("uses_faster_kernel", [False, True])
@pytest.mark.parametrize("is_warm", [True, False])
def test_a_captured_graph_replays(is_warm, uses_faster_kernel, gpu, counted):
    """The cold case has a batch that no other test has planned."""
    convoy.torch.use_faster_kernel(uses_faster_kernel)
    x, w, dy = layer_tensors(gpu)
    batch = 4 if is_warm else 1 + uses_faster_kernel
    tensors, stream, graph = (x[:batch], w, dy[:batch]), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        three_passes(convoy.torch.conv2d if is_warm else torch.conv2d, *tensors)
    searches = counted("searches")
    with torch.cuda.graph(graph, stream=stream):
        results = three_passes(convoy.torch.conv2d, *tensors)
    assert counted("searches") == searches
    for _ in range(2):
        for tensor in tensors:
            tensor.normal_()
        graph.replay()
        assert_right(results, tensors)
    assert counted("fallbacks") == 0 or (is_warm and uses_faster_kernel)


@FORMATS
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 1e-2), (torch.bfloat16, 5e-2)], ids=str)
def test_autocast(dtype, tolerance, arrange, device, counted):
    model = with_random_norms(small_network()).eval().to(device)
    x = arrange(torch.randn(4, 3, 16, 16, device=device))
    exact, converted = copy.deepcopy(model).double(), convert(model, fuse=True)
    expected = exact(x.double())
    expected.sum().backward()
    with torch.autocast(device.type, dtype):
        y = converted(x)
        with torch.no_grad():
            fused = converted(x)
    y.sum().backward()
    assert y.dtype == fused.dtype == dtype
    for found, wanted in ((y, expected), (fused, expected), (model[0].weight.grad, exact[0].weight.grad)):
        assert_near(found, wanted, tolerance)
    assert counted("calls") > 0
    assert counted("fallbacks") == 0


def gradient_of(model, x):
    model(x).square().mean().backward()
    return torch.cat([each.weight.grad.flatten() for each in model.modules() if isinstance(each, nn.Conv2d)])


@pytest.mark.slow
@FORMATS
@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v3_small", "regnet_y_400mf"])
def test_whole_models(name, arrange, device, counted):
    """The gradients are taken in f64, where no rounding turns a ReLU the other way."""
    model, x = (
        torchvision.models.get_model(name).to(device),
        arrange(torch.randn(2, 3, 64, 64, device=device)),
    )
    torch.optim.swa_utils.update_bn([torch.randn(16, 3, 64, 64, device=device)], model)
    exact = copy.deepcopy(model.eval()).double()
    with torch.no_grad():
        expected = exact(x.double())
        for fuse in (False, True):
            logits = convert(copy.deepcopy(model), fuse=fuse)(x)
            assert_near(logits, expected, 1e-4)
            assert layout(logits) == layout(expected)
    assert_near(gradient_of(convert(copy.deepcopy(exact)), x.double()), gradient_of(exact, x.double()), 1e-9)
    assert counted("fallbacks") == 0
