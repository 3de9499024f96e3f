"""Memory for results and workspaces.

On the CPU, malloc gives large blocks back to Linux when they are freed, and faulting their pages in again can
cost more than the convolution that fills them. So they are kept. A GPU has PyTorch's caching allocator.
"""

import sys
import threading

import torch

from convoy import _native
from convoy._problem import View

_LEAST_KEPT_BYTES = 256 << 10
_LEAST_HUGE_BYTES = 4 << 20  # two huge pages, so that one fits at any address
_MOST_KEPT_BYTES = 512 << 20  # of all results together


class _Block:
    """The storage of an earlier result."""

    def __init__(self, result: torch.Tensor) -> None:
        self.storage = result.untyped_storage()
        self._extent = (result.data_ptr(), result.nbytes)

    def is_idle(self) -> bool:
        """No tensor uses it, and nobody holds it as a storage: the two references are ours and the call's."""
        return torch._C._storage_Use_Count(self.storage._cdata) == 1 and sys.getrefcount(self.storage) == 2

    def is_intact(self) -> bool:
        """Its last owner may have resized it, or shared it with another process."""
        return (
            self.storage.data_ptr(),
            self.storage.nbytes(),
        ) == self._extent and not self.storage.is_shared()


class _Pool:
    """Gives up idle blocks for each new one, so it holds no more than was once in use at the same time."""

    def __init__(self) -> None:
        self._blocks: dict[int, list[_Block]] = {}  # by size
        self.size = 0
        self.lock = threading.Lock()

    def _give_up(self, wanted: int) -> None:
        for size, blocks in list(self._blocks.items()):
            while wanted > 0 and (idle := next(filter(_Block.is_idle, blocks), None)):
                blocks.remove(idle)
                self.size -= size
                wanted -= size
            if not blocks:
                del self._blocks[size]

    def take(self, like: torch.Tensor, view: View, size: int) -> torch.Tensor:
        for block in self._blocks.get(size, ()):
            if block.is_idle() and block.is_intact():
                return like.new_empty(0).set_(block.storage, 0, view.shape, view.strides)
        self._give_up(size)
        result = like.new_empty_strided(view.shape, view.strides)
        if size >= _LEAST_HUGE_BYTES:
            _native.prefer_huge_pages(result.data_ptr(), size)
        if self.size + size <= _MOST_KEPT_BYTES:
            self._blocks.setdefault(size, []).append(_Block(result))
            self.size += size
        return result


_pool = _Pool()
_this_thread = threading.local()


def new_result(like: torch.Tensor, view: View, elements: int) -> torch.Tensor:
    """A dense tensor of `like`'s type and device. It never waits for the pool, which a fork may leave locked."""
    size = elements * like.itemsize
    if size < _LEAST_KEPT_BYTES or not like.is_cpu or not _pool.lock.acquire(blocking=False):
        return like.new_empty_strided(view.shape, view.strides)
    try:
        return _pool.take(like, view, size)
    finally:
        _pool.lock.release()


def workspace(device: torch.device, size: int) -> torch.Tensor:
    if device.type != "cpu":
        return torch.empty(size, dtype=torch.uint8, device=device)
    kept: torch.Tensor | None = getattr(_this_thread, "workspace", None)
    if kept is None or kept.numel() < size:
        kept = _this_thread.workspace = torch.empty(size, dtype=torch.uint8, device=device)
    return kept
