"""Borrows the memory of NumPy arrays and DLPack tensors."""

import ctypes
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from convoy import _native
from convoy._errors import InvalidError, UnsupportedError
from convoy._problem import DTYPES, Shape, View, dense_strides


class Tensor(Protocol):
    """Whatever speaks DLPack, as NumPy's arrays and PyTorch's, JAX's and CuPy's tensors do."""

    def __dlpack__(self) -> object: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...


class Borrowed(NamedTuple):
    address: int
    view: View
    device: str
    is_writable: bool
    owner: object  # keeps the memory alive


# DLPack's numbers. The host's pinned memory is the CPU's, and CUDA's managed memory the GPU's.
_BACKENDS = {1: "cpu", 2: "cuda", 3: "cpu", 10: "hip", 11: "cpu", 13: "cuda"}
_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_DEFAULT_STREAMS = {"cuda": 1, "hip": 0}

# What NumPy calls a type depends on the platform and takes microseconds to ask.
_NUMPY_TYPES = {np.dtype(name): name for name in DTYPES if name != "bfloat16"}
_ITEM_SIZES = {name: dtype.itemsize for dtype, name in _NUMPY_TYPES.items()} | {"bfloat16": 2}


def _unsupported_type(name: str, dtype: str) -> UnsupportedError:
    return UnsupportedError(f"{name} is of type {dtype}, but must be one of: {', '.join(DTYPES)}")


def _borrow_array(name: str, array: NDArray[Any]) -> Borrowed:
    """Not through DLPack, by which NumPy exports no read-only array before 2.1, and never bfloat16."""
    dtype = _NUMPY_TYPES.get(array.dtype) or str(array.dtype)
    if dtype not in DTYPES:
        raise _unsupported_type(name, dtype)
    axes = zip(array.shape, array.strides, strict=True)
    if any(extent > 1 and stride % array.itemsize for extent, stride in axes):
        raise UnsupportedError(f"{name} has strides of {array.strides} bytes, which are not whole elements")
    view = View(array.shape, tuple(stride // array.itemsize for stride in array.strides), dtype)
    return Borrowed(array.ctypes.data, view, "cpu", array.flags.writeable, array)


def _export(tensor: Any, backend: str, stream: int) -> object:
    """A GPU's producer makes `stream` wait until the tensor is ready."""
    ordering = {} if backend == "cpu" else {"stream": stream or _DEFAULT_STREAMS[backend]}
    try:
        return tensor.__dlpack__(max_version=(1, 0), **ordering)
    except TypeError:  # a producer from before DLPack had versions
        return tensor.__dlpack__(**ordering)


def borrow(name: str, tensor: Tensor, stream: int) -> Borrowed:
    """`name` is the argument's, for errors."""
    if isinstance(tensor, np.ndarray):
        return _borrow_array(name, tensor)
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"{name} is a {type(tensor).__name__}, but must be a NumPy array or have __dlpack__")
    kind, index = tensor.__dlpack_device__()
    if kind not in _BACKENDS:
        raise UnsupportedError(
            f"{name} is on DLPack's device type {kind}, but must be on a CPU, CUDA or ROCm"
        )
    backend = _BACKENDS[kind]
    capsule = _export(tensor, backend, stream)
    address, shape, strides, (code, bits, lanes), is_writable = _native.dlpack_describe(capsule)
    dtype = _TYPE_CODES.get(code, f"(code {code})") + str(bits) + (f"x{lanes}" if lanes != 1 else "")
    if dtype not in DTYPES:
        raise _unsupported_type(name, dtype)
    view = View(shape, dense_strides(shape) if strides is None else strides, dtype)
    return Borrowed(address, view, "cpu" if backend == "cpu" else f"{backend}:{index}", is_writable, capsule)


def elements_of(tensor: Borrowed) -> NDArray[Any]:
    """Memory of the host as an array, whose elements are mere bits."""
    shape, strides, dtype = tensor.view
    size = _ITEM_SIZES[dtype]
    first = np.frombuffer((ctypes.c_char * size).from_address(tensor.address), f"u{size}")
    return np.lib.stride_tricks.as_strided(first, shape, [stride * size for stride in strides])


def aligned(tensor: Borrowed) -> Borrowed:
    """Itself, or a copy with the same strides if its address is no multiple of the size of its elements."""
    view, size = tensor.view, _ITEM_SIZES[tensor.view.dtype]
    if tensor.address % size == 0 or tensor.device != "cpu" or not all(view.shape):
        return tensor
    reaches = [(extent - 1) * stride for extent, stride in zip(view.shape, view.strides, strict=True)]
    memory = np.empty(1 + sum(map(abs, reaches)), f"u{size}")
    address = memory.ctypes.data - size * sum(min(reach, 0) for reach in reaches)
    copy = tensor._replace(address=address, owner=memory)
    elements_of(copy)[...] = elements_of(tensor)
    return copy


def repeat_if_single(name: str, value: Tensor | float, length: int, dtype: str, stream: int) -> Tensor:
    """Makes a vector of a number, or of a tensor on the host that has one element."""
    if not isinstance(value, int | float | np.number):
        tensor = borrow(name, value, stream)
        if tensor.device != "cpu" or tensor.view.shape not in ((), (1,)) or tensor.view.dtype == "bfloat16":
            return value
        return np.repeat(elements_of(tensor).view(tensor.view.dtype), length)
    if "int" in dtype:
        limits = np.iinfo(dtype)
        if not (limits.min <= value <= limits.max and value == int(value)):
            raise InvalidError(f"{name} is {value}, but must be a whole number that {dtype} holds")
    return np.full(length, value, "float32" if dtype == "bfloat16" else dtype)


def allocate_like(name: str, like: Borrowed, shape: Shape, dtype: str) -> NDArray[Any]:
    """A result for a caller who gave none. It is channels-last if `like` is."""
    if like.device != "cpu":
        raise InvalidError(f"{name} is needed for tensors on {like.device}: Convoy makes only NumPy arrays")
    try:
        numpy_type = np.dtype(dtype)
    except TypeError:
        raise InvalidError(f"{name} is needed for a result of type {dtype}, which NumPy lacks") from None
    _, channels, *_ = like.view.shape
    _, channel_stride, *spatial_strides = like.view.strides
    if channels > 1 and 0 < abs(channel_stride) < abs(spatial_strides[-1]):
        return np.moveaxis(np.empty((shape[0], *shape[2:], shape[1]), numpy_type), -1, 1)
    return np.empty(shape, numpy_type)
