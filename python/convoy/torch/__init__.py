"""Convoy for PyTorch: `convert(model)`, `enabled()`, and the convolutions of torch.nn.functional."""

from convoy.torch._convert import convert, revert
from convoy.torch._enabled import enabled
from convoy.torch._explain import explain
from convoy.torch._functional import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from convoy.torch._runtime import use_faster_kernel
from convoy.torch._tune import Tuning, tune

__all__ = [
    "Tuning",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "convert",
    "enabled",
    "explain",
    "revert",
    "tune",
    "use_faster_kernel",
]
