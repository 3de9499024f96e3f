"""What this process has asked of Convoy, and what has gone to a framework's own code."""

from __future__ import annotations

import weakref
from collections import Counter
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


def count_fallback(reason: str) -> None:
    _fallbacks[reason if reason in _fallbacks or len(_fallbacks) < _MOST_REASONS else "other reasons"] += 1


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
        calls=_native.count_calls(),
        fallbacks=sum(reasons.values()),
        fallback_reasons=reasons,
        searches=planning["searches"],
        timed=planning["timed"],
        compiles=planning["compiles"],
        db_hits=planning["db_hits"],
    )
