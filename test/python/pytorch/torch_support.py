"""What the tests with PyTorch share."""

import torch
from torch import nn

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
