"""Convoy's convolutions, on NumPy arrays and DLPack tensors. `convoy.torch` has them for PyTorch."""

from convoy import _openmp  # noqa: F401

# isort: split
from convoy import _native
from convoy._context import Context
from convoy._errors import DeviceError, Error, InvalidError, OutOfMemoryError, UnsupportedError
from convoy._functions import conv, conv_backward_data, conv_backward_filter
from convoy._stats import Stats, stats

__version__: str = _native.version()

__all__ = [
    "Context",
    "DeviceError",
    "Error",
    "InvalidError",
    "OutOfMemoryError",
    "Stats",
    "UnsupportedError",
    "conv",
    "conv_backward_data",
    "conv_backward_filter",
    "stats",
]
