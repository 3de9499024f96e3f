"""Sizes that vary from call to call. Each is worked out from the graph's inputs, so that nothing needs a tensor
within a region only for its shape."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from convoy.torch._fusion.nodes import as_function, example_of, name_of, names
from convoy.torch._runtime import Declined

_MOST_REMEMBERED = 256
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_HAVE_SETTINGS = names("batch_norm group_norm hardtanh instance_norm interpolate layer_norm leaky_relu pad")

Size = Any  # an int, or an expression of SymPy's


def size_of(value: int | torch.SymInt) -> Size:
    if isinstance(value, int):
        return value
    return int(value.node.expr) if value.node.expr.is_Integer else value.node.expr


def symbols_in(sizes: Sequence[Size]) -> list[Any]:
    return sorted(
        {symbol for size in sizes if not isinstance(size, int) for symbol in size.free_symbols}, key=str
    )


@functools.lru_cache(_MOST_REMEMBERED)
def _evaluate(size: Size, values: tuple[tuple[Any, int], ...]) -> int:
    return size if isinstance(size, int) else int(size.subs(values))


def evaluate(sizes: Sequence[Size], symbols: Sequence[Any], values: Sequence[int]) -> tuple[int, ...]:
    known = tuple(zip(symbols, values, strict=True))
    return tuple(_evaluate(size, known) for size in sizes)


def _evaluator(
    sizes: Sequence[Size], symbols: Sequence[Any], wrap: Callable[[Any], object]
) -> Callable[..., object]:
    return as_function(
        functools.lru_cache(_MOST_REMEMBERED)(lambda *values: wrap(evaluate(sizes, symbols, values)))
    )


def is_number(node: fx.Node) -> bool:
    """Whether it gives a number or a shape, and reads no tensor's values."""
    value = node.meta.get("example_value")
    reads_tensors = any(
        isinstance(each.meta.get("example_value"), torch.Tensor) for each in node.all_input_nodes
    )
    return (
        isinstance(value, (*_SYMBOLIC, int, float, torch.Size))
        and not reads_tensors
        and node.op != "placeholder"
    )


def _is_setting(node: fx.Node, value: torch.SymFloat) -> bool:
    """Under dynamic=True, even a module's floats are inputs."""
    is_for_layers = name_of(node) == "item" and all(name_of(user) in _HAVE_SETTINGS for user in node.users)
    return bool(value.node.expr.is_number or (is_for_layers and value.node.hint is not None))


class Symbols:
    """It changes the graph."""

    def __init__(self, graph: fx.Graph) -> None:
        self._sources: dict[Any, fx.Node] = {}
        nodes = list(graph.nodes)
        start = next(node for node in nodes if node.op != "placeholder")
        for node in nodes:
            value = node.meta.get("example_value")
            if node.op == "placeholder" and isinstance(value, torch.SymInt):
                self._sources.setdefault(size_of(value), node)
        for node in nodes:
            if node.op == "placeholder" and (example := example_of(node)) is not None:
                with graph.inserting_before(start):
                    for axis, size in enumerate(map(size_of, example.shape)):
                        if not isinstance(size, int) and size not in self._sources:
                            self._sources[size] = graph.call_method("size", (node, axis))
        for node in nodes:
            if node.op in ("call_function", "call_method"):
                self._detach(node)

    def sources_of(self, sizes: Sequence[Size]) -> dict[Any, fx.Node]:
        """The node that gives each of their symbols."""
        if not all(symbol in self._sources for symbol in symbols_in(sizes)):
            raise Declined("a size depends on a tensor's values")
        return {symbol: self._sources[symbol] for symbol in symbols_in(sizes)}

    def _detach(self, node: fx.Node) -> None:
        value = node.meta.get("example_value")
        if isinstance(value, torch.SymFloat) and _is_setting(node, value):
            _replace_by_literal(node, float(value))  # which adds a guard
            return
        if not isinstance(value, (torch.SymInt, torch.Size)):
            return
        is_shape = isinstance(value, torch.Size)
        sizes = [size_of(each) for each in (value if isinstance(value, torch.Size) else [value])]
        if all(symbol in self._sources for symbol in symbols_in(sizes)):
            sources = self.sources_of(sizes)
            node.op, node.target = (
                "call_function",
                _evaluator(sizes, list(sources), torch.Size if is_shape else operator.itemgetter(0)),
            )
            node.args, node.kwargs = tuple(sources.values()), {}
            if not sources and not is_shape:
                _replace_by_literal(node, sizes[0])


def _replace_by_literal(node: fx.Node, value: float) -> None:
    for user in list(node.users):
        user.args, user.kwargs = fx.node.map_arg(
            (user.args, user.kwargs), lambda each: value if each is node else each
        )
    node.graph.erase_node(node)
