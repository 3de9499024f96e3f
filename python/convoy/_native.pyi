"""The C API. Keywords, and the keys of a problem, are the fields of its structs."""

from typing import Any, NewType, Protocol

Context = NewType("Context", object)
Plan = NewType("Plan", object)

class Allocator(Protocol):
    def allocate(self, size: int, stream: int, /) -> int:
        """Gives an address, or 0 to refuse."""

    def release(self, address: int, /) -> None: ...

def context_create(
    gomp_parallel: int = 0, allocator: Allocator | None = None, /, **options: object
) -> Context: ...
def context_choices(context: Context, /) -> tuple[str, int]:
    """Gives its device and its find mode."""

def context_counters(context: Context, /) -> dict[str, int]: ...
def output_size(problem: dict[str, object], /) -> tuple[int, int, int]: ...
def plan_create(
    context: Context, problem: dict[str, object], /, **options: object
) -> tuple[Plan, int, int, int]:
    """Also gives the size of the workspace, and the size and the id of the packed filter."""

def plan_pack_filter(plan: Plan, w: int, packed_w: int, stream: int, /) -> None: ...
def plan_run(plan: Plan, /, **args: int | None) -> None: ...
def convolve(context: Context, problem: dict[str, object], /, **args: int | None) -> None: ...
def dlpack_describe(
    capsule: object, /
) -> tuple[int, tuple[int, ...], tuple[int, ...] | None, tuple[int, int, int], bool]: ...
def prefer_huge_pages(address: int, size: int, /) -> None: ...
def holds_bytes(address: int, expected: bytes, /) -> bool: ...
def holds_items(dicts: tuple[dict[Any, Any], ...], items: tuple[tuple[object, ...], ...], /) -> bool:
    """Whether each dict holds just the objects of its tuple: a key, its value, the next key, and so on."""

def version() -> str: ...
