"""Memory for results and workspaces.

On the CPU, malloc gives large blocks back to Linux when they are freed, and faulting their pages in again can
cost more than the convolution that fills them. So they are kept. A GPU has PyTorch's caching allocator.
"""

import sys
import threading
from collections import OrderedDict
from itertools import islice

import torch

from convoy import _native
from convoy._problem import View

_LEAST_KEPT_BYTES = 256 << 10
_LEAST_HUGE_BYTES = 4 << 20  # two huge pages, so that one fits at any address
_MOST_KEPT_BYTES = 512 << 20  # of all results together
_MOST_LOOKS = 4  # at blocks that turn out to be in use, so that a call's cost does not grow with their number

CAN_COUNT_USERS = hasattr(torch._C, "_storage_Use_Count")  # not in older builds without CUDA


def count_users(storage: torch.UntypedStorage) -> int | None:
    """The tensors that refer to it, if that can be known."""
    return torch._C._storage_Use_Count(storage._cdata) - 1 if CAN_COUNT_USERS else None


class _Block:
    """The storage of an earlier result."""

    def __init__(self, result: torch.Tensor) -> None:
        self.storage = result.untyped_storage()
        self.size = result.nbytes
        self._address = result.data_ptr()

    def is_idle(self) -> bool:
        """No tensor uses it, and nobody holds it as a storage: the two references are ours and the call's."""
        return count_users(self.storage) == 0 and sys.getrefcount(self.storage) == 2

    def is_intact(self) -> bool:
        """Its last owner may have resized it, or shared it with another process."""
        storage = self.storage
        return (
            storage.nbytes() == self.size and storage.data_ptr() == self._address and not storage.is_shared()
        )


_Queue = OrderedDict[_Block, None]


def _find_idle(queue: _Queue) -> _Block | None:
    """The newest may still be in the processor's cache. The oldest go to the back, so that all get their turn."""
    for block in islice(reversed(queue), _MOST_LOOKS):
        if block.is_idle():
            return block
    for block in list(islice(queue, _MOST_LOOKS)):
        if block.is_idle():
            return block
        queue.move_to_end(block)
    return None


class _Pool:
    """Gives up idle blocks for each new one, so it holds little more than was once in use at the same time."""

    def __init__(self) -> None:
        self._blocks = _Queue()
        self._by_size: dict[int, _Queue] = {}
        self.size = 0
        self.lock = threading.Lock()

    def _give_up(self, block: _Block) -> None:
        del self._blocks[block], self._by_size[block.size][block]
        if not self._by_size[block.size]:
            del self._by_size[block.size]
        self.size -= block.size

    def _make_room(self, size: int) -> None:
        target = self.size - size
        while self.size > target and (block := _find_idle(self._blocks)):
            self._give_up(block)
        while self._blocks and self.size + size > _MOST_KEPT_BYTES:
            self._give_up(next(iter(self._blocks)))

    def take(self, like: torch.Tensor, view: View, size: int) -> torch.Tensor:
        alike = self._by_size.get(size)
        if alike and (block := _find_idle(alike)):
            if block.is_intact():
                alike.move_to_end(block)
                self._blocks.move_to_end(block)
                return like.new_empty(0).set_(block.storage, 0, view.shape, view.strides)
            self._give_up(block)
        self._make_room(size)
        result = like.new_empty_strided(view.shape, view.strides)
        if size >= _LEAST_HUGE_BYTES:
            _native.prefer_huge_pages(result.data_ptr(), size)
        if size <= _MOST_KEPT_BYTES:
            block = _Block(result)
            self._blocks[block] = self._by_size.setdefault(size, _Queue())[block] = None
            self.size += size
        return result


_pool = _Pool()
_this_thread = threading.local()


def new_result(like: torch.Tensor, view: View, elements: int) -> torch.Tensor:
    """A dense tensor of `like`'s type and device. It never waits for the pool, which a fork may leave locked."""
    size = elements * like.itemsize
    is_kept = size >= _LEAST_KEPT_BYTES and like.is_cpu and CAN_COUNT_USERS
    if not is_kept or not _pool.lock.acquire(blocking=False):
        return like.new_empty_strided(view.shape, view.strides)
    try:
        return _pool.take(like, view, size)
    finally:
        _pool.lock.release()


def workspace(like: torch.Tensor, size: int) -> torch.Tensor:
    if not like.is_cpu:
        return like.new_empty(size, dtype=torch.uint8)
    kept: torch.Tensor | None = getattr(_this_thread, "workspace", None)
    if kept is None or kept.numel() < size:
        kept = _this_thread.workspace = like.new_empty(size, dtype=torch.uint8)
        _native.prefer_huge_pages(kept.data_ptr(), size)
    return kept
