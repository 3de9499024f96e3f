"""What `explain` gathers during one call of a model."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_this_thread = threading.local()

_MOST_NAMES = 6


def _join(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


class Report:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._left: dict[str, list[str]] = {}
        self._regions = 0
        self.seconds = 0.0  # inside graphs

    def add_region(self, operations: int, steps: Sequence[tuple[str, Sequence[str], float]]) -> None:
        """Each step has its solver, the names of its operations and its seconds."""
        seconds = sum(step[2] for step in steps)
        self._regions += 1
        self.seconds += seconds
        self._lines.append(
            f"Region {self._regions}: {operations} operations in {len(steps)} steps, {1e3 * seconds:.3f} ms"
        )
        self._lines += [f"  {1e3 * time:9.3f} ms  {solver}: {_join(names)}" for solver, names, time in steps]

    def add_left(self, name: str, reason: str) -> None:
        self._left.setdefault(reason, []).append(name)

    def add_obstacle(self, module: str, reason: str) -> None:
        self.add_left(f"the forward of {module}", f"it cannot be captured: {reason}")

    def format(self, seconds: float) -> str:
        """`seconds` are those of the whole call."""
        left = [f"  {_join(names)}: {reason}" for reason, names in self._left.items()]
        share = f"{self.seconds / seconds:.0%} of the call's {1e3 * seconds:.3f} ms was inside graphs."
        return "\n".join([*self._lines, *(["With PyTorch:", *left] if left else []), share])


def current_report() -> Report | None:
    return getattr(_this_thread, "report", None)


@contextmanager
def reporting() -> Iterator[Report]:
    _this_thread.report = report = Report()
    try:
        yield report
    finally:
        _this_thread.report = None
