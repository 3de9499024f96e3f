"""Reading the nodes of Dynamo's graphs, which hold PyTorch's Python functions and take their weights as inputs.

Each node has an `example_value`: a fake tensor with the strides and the storage that PyTorch would give it.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import fx
from torch._subclasses import FakeTensor

from convoy._problem import Shape
from convoy.torch._enabled import ROUTES
from convoy.torch._runtime import Declined

_HOMES = {"torch", "torch.functional", "torch.nn.functional", "torch._C._nn", "torch._C._linalg", "_operator"}


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def name_of(node: fx.Node) -> str:
    """That of its method or its function, if that is PyTorch's or an operator of Python's."""
    if node.op == "call_method":
        return str(node.target) if example_of(node.args[0]) is not None else ""
    is_known = node.op == "call_function" and getattr(node.target, "__module__", None) in _HOMES
    return getattr(node.target, "__name__", "") if is_known else ""


def example_of(node: object) -> torch.Tensor | None:
    """None unless it is a node that gives an ordinary tensor."""
    value = node.meta.get("example_value") if isinstance(node, fx.Node) else None
    return (
        value
        if isinstance(value, FakeTensor) and not value.is_nested and value.layout == torch.strided
        else None
    )


def need_example(node: object) -> torch.Tensor:
    if (example := example_of(node)) is None:
        raise Declined("an argument is no ordinary tensor")
    return example


def argument_of(node: fx.Node, name: str) -> Any:
    """By a name that a function written in Python gives it. None if it has no such parameter."""
    if name in node.kwargs or not inspect.isfunction(node.target):
        return node.kwargs.get(name)
    parameters = list(inspect.signature(node.target).parameters)
    return dict(zip(parameters, node.args, strict=False)).get(name)


def nodes_in(arguments: Any) -> list[fx.Node]:
    found: list[fx.Node] = []
    fx.node.map_arg(arguments, found.append)  # type: ignore[type-var,arg-type,unused-ignore]
    return found


def hint_of(size: int | torch.SymInt) -> int:
    """Its value at the capture, which adds no guard."""
    return size if isinstance(size, int) else size.node.hint or 1


def order_of(example: torch.Tensor) -> Shape:
    """Strides that give the order of its axes in memory."""
    return tuple(map(hint_of, example.stride()))


def extract(outputs: Iterable[fx.Node], inputs: Iterable[fx.Node]) -> fx.Graph:
    """A graph of its own that gives a tuple of some nodes, in the order in which theirs computes them."""
    graph, outputs = fx.Graph(), tuple(outputs)
    copies = {node: graph.placeholder(f"input_{index}") for index, node in enumerate(inputs)}
    for node in sorted(ancestors(outputs, lambda node: node not in copies) - copies.keys()):
        copies[node] = graph.node_copy(node, copies.__getitem__)
        copies[node].meta.clear()  # the examples keep all of Dynamo's trace alive
    graph.output(tuple(copies[node] for node in outputs))
    return graph


def ancestors(nodes: Iterable[fx.Node], goes_on: Callable[[fx.Node], bool]) -> set[fx.Node]:
    """The nodes, and the inputs of those among the result for which the search `goes_on`."""
    found: set[fx.Node] = set()
    waiting = list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.all_input_nodes if goes_on(node) else ()
    return found


def as_function(call: Callable[..., Any]) -> Callable[..., Any]:
    """A graph can call only what has a name."""

    def on_convoy(*args: Any, **kwargs: Any) -> Any:
        return call(*args, **kwargs)

    return on_convoy


def compile_routed(module: fx.GraphModule) -> Callable[..., Any]:
    """Sends its convolutions to Convoy, and those of the graphs within it."""
    for each in module.modules():
        if isinstance(each, fx.GraphModule):
            for node in each.graph.nodes:
                if node.op == "call_function" and (route := ROUTES.get(node.target)):
                    node.target = as_function(route)
            each.recompile()
    forward: Callable[..., Any] = module.forward
    return forward
