"""Where PyTorch's own kernel may be ahead, it is timed beside Convoy's plan, and the faster is kept."""

import functools
import math
import time
from collections.abc import Callable, Hashable
from pathlib import Path

import torch

from convoy import _native, _stats
from convoy._context import FIND_MODES
from convoy.torch._runtime import Settings, open_context

SLOWER = "PyTorch's own kernel is faster on this problem"

_ROUNDS = 3
_TURN_SECONDS, _MOST_CALLS = 1e-3, 16  # short calls run back to back, as a model's do
_CLEAR_RATIO, _CLEAR_SECONDS = 2, 5e-3  # a gap that is not worth timing again
_MOST_RACES = 4096

# As Linux names them: x86's AMX, and Arm's BFMMLA and SME.
_MATRIX_UNITS = {"amx_bf16", "amx_fp16", "bf16", "sme"}

Side = Callable[[], object]


@functools.cache
def has_unused_matrix_units() -> bool:
    """Whether the CPU has some for half types, which PyTorch uses and Convoy does not."""
    return not _MATRIX_UNITS.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def clock(device: torch.device) -> float:
    """The time at which the device has done all that this thread has queued."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
    return time.perf_counter()


def is_in_capture(device: torch.device) -> bool:
    if device.type != "cuda":
        return False
    with torch.cuda.device(device):
        return torch.cuda.is_current_stream_capturing()


class Race:
    """For one problem. Until it has run, Convoy serves."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._has_run = self.is_lost = False

    def is_due(self) -> bool:
        return not self._has_run and not is_in_capture(self._device)

    def _time(self, side: Side, calls: int) -> float:
        """Infinite for a side that lacks the memory."""
        start = clock(self._device)
        try:
            for _ in range(calls):
                side()
        except torch.OutOfMemoryError:
            return math.inf
        return (clock(self._device) - start) / calls

    def _is_rival_as_fast(self, ours: Side, rival: Side, least_seconds: float) -> bool:
        """Each side's time is its best, since other load can only slow it. A first call loads kernels."""
        try:
            rival()
        except RuntimeError:  # it lacks the memory, or has no kernel
            return False
        self._time(ours, 1)
        own, other = self._time(ours, 1), self._time(rival, 1)
        for _ in range(_ROUNDS):
            faster, slower = sorted((own, other))
            if slower >= _CLEAR_RATIO * faster + _CLEAR_SECONDS:
                break
            calls = math.ceil(_TURN_SECONDS / max(slower, _TURN_SECONDS / _MOST_CALLS))
            own, other = min(own, self._time(ours, calls)), min(other, self._time(rival, calls))
        return other <= max(own, least_seconds)

    def run(self, ours: Side, rival: Side, least_seconds: float = 0) -> None:
        """Both sides run several times, so they must change nothing of the caller's.

        Ours counts as taking at least `least_seconds`, for work on the host that the call leaves out.
        """
        with _stats.uncounted():
            self.is_lost = self._is_rival_as_fast(ours, rival, least_seconds)
        self._has_run = True


@functools.lru_cache(_MOST_RACES)
def _race_of(problem: Hashable, settings: Settings) -> Race:
    return Race(settings.device)


def find_race(problem: Hashable, dtype: str, settings: Settings) -> Race | None:
    """None if Convoy is to serve untimed. The outcome outlives a plan, which a new weight or a full cache ends."""
    if settings.deterministic or not settings.uses_faster_kernel:
        return None
    if settings.device.type == "cpu" and not (dtype in ("float16", "bfloat16") and has_unused_matrix_units()):
        return None
    _, find_mode = _native.context_choices(open_context(settings))
    return None if find_mode == FIND_MODES["fast"] else _race_of(problem, settings)
