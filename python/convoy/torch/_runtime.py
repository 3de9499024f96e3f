"""What Convoy takes over from PyTorch: its modes, threads, switches, streams and allocators."""

from __future__ import annotations

import ctypes
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch.overrides import TorchFunctionMode
from typing_extensions import Self

from convoy import _native, _stats
from convoy._errors import UnsupportedError
from convoy.torch._tracing import is_capturing, run_while_tracing

# A block that shows in PyTorch's profiler under a name, and costs next to nothing while that is off.
profiled = torch._C._profiler._RecordFunctionFast


class Declined(Exception):
    """This call is for PyTorch's own code, which will compute it or say what is wrong with it."""


class Mode(TorchFunctionMode):
    """What `enabled` puts on PyTorch's stack of modes."""


def is_enabled() -> bool:
    return any(isinstance(mode, Mode) for mode in torch.overrides._get_current_function_mode_stack())


@run_while_tracing
def count_once(reason: str) -> None:
    """Under `enabled`, and in a graph for fusion, the original comes back, and is counted when it leaves for good."""
    if not is_enabled() and not is_capturing():
        _stats.count_fallback(reason)


class Edition:
    """Contexts with the same options. A plan never changes, so what is tuned later takes a new edition."""

    def __init__(self, **options: str) -> None:
        self.options, self.is_retired = options, False
        self.contexts: dict[tuple[torch.device, int], _native.Context | str] = {}  # or why there is none

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.is_retired = True


_edition = Edition()


@contextmanager
def using(edition: Edition) -> Iterator[None]:
    """In all threads, since autograd has its own."""
    global _edition
    usual, _edition = _edition, edition
    try:
        yield
    finally:
        _edition = usual


def renew_plans() -> None:
    """Each layer's next call looks in the find-db again."""
    global _edition
    _edition.is_retired, _edition = True, Edition()


class Settings(NamedTuple):
    """All that a plan depends on besides its problem."""

    device: torch.device
    threads: int
    deterministic: bool
    allow_tf32: bool
    uses_faster_kernel: bool
    edition: Edition


_uses_faster_kernel = True


def use_faster_kernel(mode: bool) -> None:
    """Whether a problem on which PyTorch's own kernel is faster goes to that, as it does by default.

    False keeps every call on Convoy, in all threads. That is for tests and benchmarks.
    """
    global _uses_faster_kernel
    _uses_faster_kernel = bool(mode)


def _allows_tf32() -> bool:
    if hasattr(torch.backends.cudnn, "conv"):  # from PyTorch 2.9, where reading the old switch can raise
        return bool(torch.backends.cudnn.conv.fp32_precision == "tf32")
    return bool(torch.backends.cudnn.allow_tf32)


def current_settings(device: torch.device) -> Settings:
    deterministic = torch.are_deterministic_algorithms_enabled()
    if device.type == "cpu":
        deterministic = deterministic or torch._C._get_mkldnn_deterministic()
        return Settings(device, torch.get_num_threads(), deterministic, False, _uses_faster_kernel, _edition)
    deterministic = deterministic or torch.backends.cudnn.deterministic
    return Settings(device, 1, deterministic, _allows_tf32(), _uses_faster_kernel, _edition)


def current_stream(device: torch.device) -> int:
    return torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0


def _find_openmp() -> int:
    """The address of GOMP_parallel in the OpenMP runtime that PyTorch is linked with, or 0 if it has none.

    That need not be the runtime that Convoy is linked with, and the idle threads of two spin against each other.
    """
    function = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return ctypes.cast(function, ctypes.c_void_p).value or 0 if function else 0


class _CachingAllocator:
    """Gives searches the GPU memory that PyTorch holds, since the driver may have none left."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def allocate(self, size: int, stream: int) -> int:
        try:
            return int(torch.cuda.caching_allocator_alloc(size, self.device, stream))
        except torch.OutOfMemoryError:
            return 0

    def release(self, address: int) -> None:
        torch.cuda.caching_allocator_delete(address)


def device_name(device: torch.device) -> str:
    return "cpu" if device.type == "cpu" else f"{'hip' if torch.version.hip else 'cuda'}:{device.index}"


def _try_context(device: torch.device, threads: int, edition: Edition) -> _native.Context | str:
    """Gives the reason in place of a context that cannot be had."""
    if device.type == "cpu":
        context = _native.context_create(_find_openmp(), device="cpu", threads=threads, **edition.options)
    else:
        try:
            context = _native.context_create(
                0, _CachingAllocator(device), device=device_name(device), **edition.options
            )
        except UnsupportedError as error:
            logging.getLogger("convoy").warning("Convoy leaves %s to PyTorch: %s", device, error)
            return str(error)
    _stats.watch(edition, context)
    return context


def open_context(settings: Settings) -> _native.Context:
    """A plan is made for its context's number of threads, so each number has a context."""
    key, contexts = (settings.device, settings.threads), settings.edition.contexts
    context = contexts.get(key) or contexts.setdefault(key, _try_context(*key, settings.edition))
    if isinstance(context, str):
        raise Declined(context)
    return context
