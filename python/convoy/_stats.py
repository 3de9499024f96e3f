"""What this process has asked of Convoy, and what has gone to a framework's own code."""

from __future__ import annotations

import threading
import weakref
from collections import Counter
from collections.abc import Iterator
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


_MOST_REASONS = 100  # a reason may quote sizes, of which there is no end

_fallbacks: Counter[str] = Counter()
_live_contexts: set[_native.Context] = set()
_closed_contexts: Counter[str] = Counter()
_trials: Counter[str] = Counter()
_threads_in_trials: set[int] = set()


@contextmanager
def uncounted() -> Iterator[None]:
    """What this thread runs within it is a trial, and no call of the user's."""
    thread = threading.get_ident()
    is_outermost = thread not in _threads_in_trials
    _threads_in_trials.add(thread)
    try:
        yield
    finally:
        if is_outermost:
            _threads_in_trials.remove(thread)


def discount_if_trial() -> None:
    """To follow a run, which the extension module has counted."""
    if threading.get_ident() in _threads_in_trials:
        _trials["calls"] += 1


def count_fallback(reason: str) -> None:
    if threading.get_ident() not in _threads_in_trials:
        _fallbacks[
            reason if reason in _fallbacks or len(_fallbacks) < _MOST_REASONS else "other reasons"
        ] += 1


def watch(owner: object, context: _native.Context) -> None:
    """Includes a context's counters, which stay in the sums when its owner is gone."""
    _live_contexts.add(context)
    weakref.finalize(owner, _retire, context)


def _retire(context: _native.Context) -> None:
    _live_contexts.discard(context)
    _closed_contexts.update(_native.context_counters(context))


def stats() -> Stats:
    """Counts since the process began."""
    planning = _closed_contexts.copy()
    for context in list(_live_contexts):
        planning.update(_native.context_counters(context))
    reasons = dict(_fallbacks)
    return Stats(
        calls=_native.count_calls() - _trials["calls"],
        fallbacks=sum(reasons.values()),
        fallback_reasons=reasons,
        searches=planning["searches"],
        timed=planning["timed"],
        compiles=planning["compiles"],
        db_hits=planning["db_hits"],
    )
