"""Notices writes to a tensor, most of which its version counter misses.

A storage that is marked as copy-on-write loses the mark when anyone asks for a pointer to write through, and
nothing is copied. That shows every write but one through an older pointer, such as a NumPy view's. So a tensor
that anything else refers to, or whose memory is not PyTorch's own, is compared with a copy of its bytes.
"""

import ctypes
import operator
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch

from convoy import _native
from convoy.torch._memory import count_users
from convoy.torch._runtime import Declined

_is_marked: Callable[[torch.Tensor], bool] = getattr(torch._C, "_is_cow_tensor", lambda _: False)
_ENDED = torch.empty(1, device="cpu")  # an alias of no other tensor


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
        self._alias = tensor.detach()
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
        tensor = self.tensor
        if self._alias is _ENDED or not tensor.is_set_to(self._alias):
            return False
        if self._copy is None:
            return _is_marked(tensor) and (self._version is None or self._version == tensor._version)
        can_now_mark = not self._was_alone and self._is_alone()
        return not can_now_mark and _native.holds_bytes(tensor.data_ptr(), self._copy)

    def is_orphan(self) -> bool:
        """Whether nothing else has the tensor: the two references are ours and the call's."""
        return sys.getrefcount(self.tensor) == 2

    def end(self) -> None:
        self._alias = _ENDED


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


_tensor_of, _alias_of, _version_of = map(operator.attrgetter, ("tensor", "_alias", "_version"))


class Watches:
    """Several at once. Those on the CPU that rest on a mark and a version cost no call of a function in Python."""

    def __init__(self, tensors: Iterable[torch.Tensor]) -> None:
        self.all = [watch(each) for each in tensors]
        self._usual = [
            each
            for each in self.all
            if each._copy is None and each._version is not None and each.tensor.is_cpu
        ]
        self._others = list(set(self.all) - set(self._usual))
        self._versions = list(map(_version_of, self._usual))

    def hold(self) -> bool:
        tensors = list(map(_tensor_of, self._usual))
        return (
            all(map(torch.Tensor.is_set_to, tensors, map(_alias_of, self._usual)))
            and all(map(_is_marked, tensors))
            and list(map(_version_of, tensors)) == self._versions
            and all(map(Watch.holds, self._others))
        )
