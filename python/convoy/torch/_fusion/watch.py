"""Notices writes to a tensor, most of which its version counter misses.

A storage that is marked as copy-on-write loses the mark when anyone asks for a pointer to write through, and
nothing is copied. That shows every write but one through an older pointer, such as a NumPy view's. So a tensor
that anything else refers to, or whose memory is not PyTorch's own, is compared with a copy of its bytes.
"""

import ctypes
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch

from convoy import _native
from convoy.torch._memory import count_users
from convoy.torch._runtime import Declined

_is_marked: Callable[[torch.Tensor], bool] = getattr(torch._C, "_is_cow_tensor", lambda _: False)


def _mark(tensor: torch.Tensor) -> bool:
    try:
        torch._lazy_clone(tensor)
    except (AttributeError, RuntimeError):  # its memory is shared, mapped or borrowed
        return False
    return _is_marked(tensor)


def _extent_of(tensor: torch.Tensor) -> int:
    """The bytes from its first element to the end of its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize if tensor.numel() else 0


class Watch:
    """Holds for as long as a tensor is certainly what it was when the watch began."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        # It keeps other storage from taking this one's place, and any other watch from renewing the mark.
        self._alias: torch.Tensor | None = tensor.detach()
        self._version = None if tensor.is_inference() else tensor._version
        self._copy: bytes | None = None
        self._was_alone = self._is_alone()
        if not (self._was_alone and _mark(tensor)):
            if not tensor.is_cpu:
                raise Declined("a write to a weight could go unnoticed")
            self._copy = ctypes.string_at(tensor.data_ptr(), _extent_of(tensor))

    def _is_alone(self) -> bool:
        tensor: Any = self.tensor
        return count_users(tensor.untyped_storage()) == 2 and tensor._use_count() == 1

    def holds(self) -> bool:
        tensor, alias = self.tensor, self._alias
        if alias is None or not tensor.is_set_to(alias):
            return False
        if self._copy is None:
            return _is_marked(tensor) and (self._version is None or self._version == tensor._version)
        can_now_mark = not self._was_alone and self._is_alone()
        return not can_now_mark and _native.holds_bytes(tensor.data_ptr(), self._copy)

    def is_orphan(self) -> bool:
        """Whether nothing else has the tensor: the two references are ours and the call's."""
        return sys.getrefcount(self.tensor) == 2

    def end(self) -> None:
        self._alias = None


_watches: weakref.WeakValueDictionary[int, Watch] = weakref.WeakValueDictionary()


def watch(tensor: torch.Tensor) -> Watch:
    """Gives one that holds. All who ask share it, since a storage has only one mark. Is not thread-safe."""
    known = _watches.get(id(tensor))
    if known and known.holds():
        return known
    if known:
        known.end()
    _watches[id(tensor)] = known = Watch(tensor)
    return known
