"""What the tests with PyTorch share."""

import copy

import torch
from torch import nn

from convoy.torch._report import reporting

ELEMENTWISE = {"batch_norm", "add", "relu", "hardtanh", "leaky_relu", "gelu", "silu", "hardswish"}
TOLERANCES = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}


def assert_near(found, expected, tolerance=None):
    """In relative L2 norm, by default as near as `found`'s type allows."""
    assert found.shape == expected.shape
    error = (found.detach().to(expected.dtype) - expected.detach()).norm()
    assert error <= (tolerance or TOLERANCES[found.dtype]) * expected.detach().norm()


def layout(tensor):
    """The strides that matter."""
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def with_random_norms(model):
    """A new batch norm is nearly the identity, and would hide a fault in folding it."""
    for module in model.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            for tensor in (module.weight, module.bias, module.running_mean, module.running_var):
                if tensor is not None:
                    nn.init.uniform_(tensor, 0.5, 1.5)
    return model


def small_network():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.SiLU(),
        nn.Conv2d(8, 8, 3, stride=2, groups=8),
        nn.GELU(),
        nn.ConvTranspose2d(8, 4, 2, stride=2),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(16, 4),
    )


def unaligned(tensor):
    memory = bytearray(b"\0" + tensor.detach().numpy().tobytes())
    return torch.frombuffer(memory, dtype=tensor.dtype, offset=1).view_as(tensor)


def list_operations(function, *args, **kwargs):
    """Gives the result, and the names of the operators that Python called."""
    with torch.autograd.profiler.profile() as profile:
        result = function(*args, **kwargs)
    events = [event for event in profile.function_events if event.name.startswith("aten::")]
    outermost = [
        event for event in events if not (event.cpu_parent and event.cpu_parent.name.startswith("aten::"))
    ]
    return result, [event.name.removeprefix("aten::").rstrip("_") for event in outermost]


def run_and_list(model, *args, **kwargs):
    """Gives the result, and the operations that PyTorch ran although an epilogue might have."""
    model(*copy.deepcopy(args), **kwargs)  # folding adds too
    result, names = list_operations(model, *args, **kwargs)
    return result, sorted(name for name in names if name in ELEMENTWISE)


def left_to_pytorch(model, *args):
    """The reasons that `explain` would give for a converted model."""
    with torch.no_grad(), reporting() as report:
        model(*args)
    return set(report._left)


def stage(*more):
    return nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), *more)


def images():
    return 3 * torch.randn(2, 4, 6, 7)


class Wired(nn.Module):
    """Three stages, which a function joins."""

    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = stage(), stage(), stage(nn.ReLU())
        self.seen = []


def wired(forward):
    return type("Model", (Wired,), {"forward": forward})()
