"""Registers the plug-in, and passes its options and counters on."""

import ctypes
import os
import threading
from pathlib import Path
from typing import Any

from convoy import _native, _stats
from convoy._errors import InvalidError, UnsupportedError

_registering = threading.Lock()


def get_library_path() -> str:
    """The plug-in, for `onnxruntime.register_execution_provider_library`."""
    return str(Path(_native.__file__).parent / "lib" / "libconvoy_onnxruntime.so")


def get_ep_name() -> str:
    return "ConvoyExecutionProvider"


def get_ep_names() -> list[str]:
    return [get_ep_name()]


def _devices() -> list[Any]:
    import onnxruntime

    if not hasattr(onnxruntime, "register_execution_provider_library"):
        raise UnsupportedError(
            f"it needs ONNX Runtime 1.23.1 or later, and this is {onnxruntime.__version__}"
        )
    with _registering:
        if get_ep_name() not in (device.ep_name for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(get_ep_name(), get_library_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == get_ep_name()][:1]


def enable(options: Any, **provider_options: str | int | os.PathLike[str] | None) -> None:
    """Adds the provider to an `onnxruntime.SessionOptions`. Make the session without `providers=`.

    The provider's options are those of a `convoy.Context`, such as `find_mode="fast"`, and a few more.
    One that is None takes its environment variable, or its default.
    """
    if options.optimized_model_filepath:
        raise InvalidError("optimized_model_filepath is set, but a model with Convoy's nodes cannot be saved")
    texts = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        for name, value in provider_options.items()
        if value is not None
    }
    devices = _devices()
    _check(texts)
    options.add_provider_for_devices(devices, texts)


def _check(texts: dict[str, str]) -> None:
    """Later, ONNX Runtime could answer the error by making the session without the provider."""
    names, values = (
        (ctypes.c_char_p * len(texts))(*map(os.fsencode, each)) for each in (texts, texts.values())
    )
    message = ctypes.create_string_buffer(2048)
    count, room = ctypes.c_size_t(len(texts)), ctypes.c_size_t(len(message))
    _library.convoy_onnxruntime_check(names, values, count, message, room)
    if message.value:
        raise InvalidError(os.fsdecode(message.value))


def _totals() -> dict[str, int]:
    names = ("calls", "searches", "timed", "compiles", "db_hits", "neighbour_hits")
    totals = (ctypes.c_uint64 * len(names))()
    _library.convoy_onnxruntime_totals(totals)
    return dict(zip(names, totals, strict=True))


_library = ctypes.PyDLL(get_library_path())  # it keeps the GIL, which guards the environment
_stats.other_counters.append(_totals)
