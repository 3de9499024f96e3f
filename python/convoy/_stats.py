"""What this process has asked of Convoy, and what has gone to a framework's own code."""

from __future__ import annotations

import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypedDict

from convoy import _native


class Stats(TypedDict):
    calls: int  # passes that Convoy ran
    fallbacks: int  # calls that went to PyTorch
    fallback_reasons: dict[str, int]
    searches: int  # the rest are the C API's counters, summed over all contexts
    timed: int
    compiles: int
    db_hits: int
    neighbour_hits: int


_MOST_REASONS = 100  # a reason may quote sizes, of which there is no end

_calls = 0
_fallbacks: Counter[str] = Counter()
_live_contexts: set[_native.Context] = set()
_closed_contexts: Counter[str] = Counter()
_threads_in_trials: list[int] = []  # once for each trial, since they nest

other_counters: list[Callable[[], dict[str, int]]] = []  # of plug-ins that call the library by themselves


@contextmanager
def uncounted() -> Iterator[None]:
    """What this thread runs within it is a trial, and no call of the user's."""
    _threads_in_trials.append(threading.get_ident())
    try:
        yield
    finally:
        _threads_in_trials.remove(threading.get_ident())


def count_call(passes: int = 1) -> None:
    global _calls
    if threading.get_ident() not in _threads_in_trials:
        _calls += passes


def count_fallback(reason: str) -> None:
    if threading.get_ident() not in _threads_in_trials:
        has_room = reason in _fallbacks or len(_fallbacks) < _MOST_REASONS
        _fallbacks[reason if has_room else "other reasons"] += 1


def watch(owner: object, context: _native.Context) -> None:
    """Includes a context's counters, which stay in the sums when its owner is gone."""
    _live_contexts.add(context)
    weakref.finalize(owner, _retire, context)


def _retire(context: _native.Context) -> None:
    _live_contexts.discard(context)
    _closed_contexts.update(_native.context_counters(context))


def stats() -> Stats:
    """Counts since the process began."""
    counts = _closed_contexts.copy()
    for context in list(_live_contexts):
        counts.update(_native.context_counters(context))
    for counters in other_counters:
        counts.update(counters())
    reasons = dict(_fallbacks)
    return Stats(
        calls=_calls + counts["calls"],
        fallbacks=sum(reasons.values()),
        fallback_reasons=reasons,
        searches=counts["searches"],
        timed=counts["timed"],
        compiles=counts["compiles"],
        db_hits=counts["db_hits"],
        neighbour_hits=counts["neighbour_hits"],
    )
