"""What the tests without PyTorch share: a reference, a DLPack producer, and fresh processes."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def reference(x, w, stride=1, padding=0, dilation=1, groups=1):
    """The forward pass by its definition, in float64."""
    rank = w.ndim - 2
    stride, dilation = np.broadcast_to(stride, rank), np.broadcast_to(dilation, rank)
    x = np.pad(x.astype(np.float64), [(0, 0), (0, 0), *np.broadcast_to(padding, (rank, 2))])
    size = (x.shape[2:] - dilation * (np.array(w.shape[2:]) - 1) - 1) // stride + 1
    y = 0
    for tap in np.ndindex(w.shape[2:]):
        window = [
            slice(t * d, t * d + (n - 1) * s + 1, s)
            for t, d, n, s in zip(tap, dilation, size, stride, strict=True)
        ]
        patch = x[(..., *window)].reshape(len(x), groups, w.shape[1], *size)
        y = y + np.einsum("ngc...,gkc->ngk...", patch, w[(..., *tap)].reshape(groups, -1, w.shape[1]))
    return y.reshape(len(x), len(w), *size)


def assert_near(found, expected, tolerance=1e-5):
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)


def run_python(*arguments, **environment):
    """Gives the output of a new interpreter, which must succeed."""
    command = [sys.executable, *map(str, arguments)]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    process = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=900, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("manager_and_deleter", ctypes.c_void_p * 2),
    )


class Producer:
    """A dense tensor from before DLPack had versions, which gives no strides."""

    def __init__(self, address, shape, dtype=(2, 32, 1), device=(1, 0), byte_offset=0):
        extents = (ctypes.c_int64 * len(shape))(*shape)
        self._tensor = _Tensor(address, device, len(shape), *dtype, extents, None, byte_offset)
        self.streams = []

    def __dlpack_device__(self):
        return tuple(self._tensor.device)

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        return signature(("PyCapsule_New", ctypes.pythonapi))(
            ctypes.addressof(self._tensor), b"dltensor", None
        )
