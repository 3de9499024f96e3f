"""The C API. Keywords, and the keys of a problem, are the fields of its structs."""

from typing import Any, NewType, Protocol, TypeAlias

Context = NewType("Context", object)
Plan = NewType("Plan", object)
Graph = NewType("Graph", object)
GraphPlan = NewType("GraphPlan", object)
_Numbers: TypeAlias = tuple[int, ...]
_Tensors: TypeAlias = tuple[dict[str, object], ...]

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
def plan_create(context: Context, problem: dict[str, object], /, **options: object) -> tuple[Plan, int]:
    """Also gives the size of the workspace."""

def plan_run(plan: Plan, /, **args: int | None) -> None: ...
def convolve(context: Context, problem: dict[str, object], /, **args: int | None) -> None: ...
def graph_check_node(context: Context, sources: _Numbers, /, **node: object) -> None: ...
def graph_create(context: Context, /) -> Graph: ...
def graph_add(graph: Graph, inputs: _Numbers, /, **node: object) -> int: ...
def graph_finish(graph: Graph, outputs: _Numbers, /) -> None: ...
def graph_set_constant(graph: Graph, number: int, values: int, /) -> None: ...
def graph_plan_create(
    graph: Graph, inputs: _Tensors, outputs: _Tensors, /, **options: object
) -> tuple[GraphPlan, int, tuple[tuple[_Numbers, _Numbers], ...]]:
    """Also gives the size of the workspace, and each output's shape and strides."""

def graph_plan_steps(plan: GraphPlan, /) -> tuple[tuple[str, _Numbers, int], ...]:
    """Each has its solver, its nodes and its number of convolutions."""

def graph_plan_run(
    plan: GraphPlan,
    inputs: _Numbers,
    outputs: _Numbers,
    workspace: int,
    workspace_size: int,
    stream: int,
    measures: bool,
    /,
) -> tuple[float, ...]:
    """Gives the seconds of each step, if it `measures`."""

def dlpack_describe(
    capsule: object, /
) -> tuple[int, tuple[int, ...], tuple[int, ...] | None, tuple[int, int, int], bool]: ...
def prefer_huge_pages(address: int, size: int, /) -> None: ...
def holds_bytes(address: int, expected: bytes, /) -> bool: ...
def holds_items(dicts: tuple[dict[Any, Any], ...], items: tuple[tuple[object, ...], ...], /) -> bool:
    """Whether each dict holds just the objects of its tuple: a key, its value, the next key, and so on."""

def version() -> str: ...
