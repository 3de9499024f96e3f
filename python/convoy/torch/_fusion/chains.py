"""Finds what a convolution's epilogue can take over: a batch norm, a sum and an activation, in that order.

Each step must directly follow the one before and be its only reader. Then nothing can observe the values between
them, or write to an input meanwhile, and the order of a model's in-place operations does not matter.
"""

import operator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import fx
from torch.nn import functional

from convoy._problem import Activation
from convoy.torch._functional import FUNCTIONS
from convoy.torch._plans import Geometry

_TRANSPOSED_FUNCTIONS = (torch.conv_transpose1d, torch.conv_transpose2d, torch.conv_transpose3d)
_PLAIN = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1}
_TRANSPOSED = {"stride": 1, "padding": 0, "output_padding": 0, "groups": 1, "dilation": 1}

_ADDS_IN_PLACE = (operator.iadd, "add_")
_ADDS = (operator.add, torch.add, "add", *_ADDS_IN_PLACE)
_SIMPLE_ACTIVATIONS: dict[object, Activation] = {
    **dict.fromkeys((functional.relu, torch.relu, torch.relu_, "relu", "relu_"), "relu"),
    functional.relu6: "relu6",
    functional.silu: "silu",
    functional.hardswish: "hard_swish",
}


class Operation(NamedTuple):
    """What a chain computes."""

    sizes: tuple[Any, ...]  # the function's arguments after the bias, in Geometry's order
    is_linear: bool = False  # functional.linear, which on the pixels of an image is a 1x1 convolution
    eps: float = 0.0  # of the batch norm
    has_residual: bool = False
    activation: Activation = "identity"
    leaky_slope: float = 0.0


@dataclass
class Chain:
    operation: Operation
    input: fx.Node
    weights: list[fx.Node | None]  # the filter, the bias, and a batch norm's mean, variance, weight and bias
    nodes: list[fx.Node] = field(default_factory=list)
    residual: fx.Node | None = None
    residual_is_first: bool = False  # it is the sum's left side, whose memory format the sum takes
    residual_is_spent: bool = False  # nothing reads it afterwards, so the result may take its memory


def operation_of(node: fx.Node) -> object:
    """Its function, or its method's name."""
    return node.target if node.op in ("call_function", "call_method") else None


def arguments_of(node: fx.Node, **defaults: Any) -> dict[str, Any]:
    """By name. `defaults` has the parameters in their order."""
    return defaults | dict(zip(defaults, node.args, strict=False)) | node.kwargs


def _example_of(node: object) -> torch.Tensor | None:
    """A tensor that resembles its value, if that is a tensor."""
    value = node.meta.get("example_value") if isinstance(node, fx.Node) else None
    return value if isinstance(value, torch.Tensor) else None


def _are_alike(first: fx.Node, second: fx.Node) -> bool:
    """Whether their sum neither broadcasts nor promotes. A size that may vary is never 1."""

    def outline(node: fx.Node) -> object:
        x = _example_of(node)
        return x is not None and (
            x.dtype,
            x.device,
            [isinstance(size, int) and size == 1 for size in x.shape],
        )

    return outline(first) == outline(second)


def _is_literal(value: object) -> bool:
    nodes: list[fx.Node] = []
    fx.node.map_arg(value, nodes.append)  # type: ignore[type-var,arg-type,unused-ignore]
    return not nodes


def _is_given(value: object) -> bool:
    """Whether it is absent, or a tensor that the graph does not compute."""
    return value is None or (isinstance(value, fx.Node) and value.op == "placeholder")


def _next_step(node: fx.Node) -> fx.Node | None:
    return node.next if list(node.users) == [node.next] else None


def read_activation(node: fx.Node) -> tuple[Activation, float] | None:
    """Its name and its slope."""
    function = operation_of(node)
    if len(node.all_input_nodes) != 1 or "out" in node.kwargs:
        return None
    if function in _SIMPLE_ACTIVATIONS:
        return _SIMPLE_ACTIVATIONS[function], 0.0
    if function is functional.hardtanh:
        given = arguments_of(node, input=None, min_val=-1, max_val=1)
        return ("relu6", 0.0) if (given["min_val"], given["max_val"]) == (0, 6) else None
    if function is functional.leaky_relu:
        return "leaky_relu", arguments_of(node, input=None, negative_slope=0.01)["negative_slope"]
    if function is functional.gelu:
        kinds: dict[object, tuple[Activation, float]] = {"none": ("gelu", 0.0), "tanh": ("gelu_tanh", 0.0)}
        return kinds.get(node.kwargs.get("approximate", "none"))
    return None


class _Finder:
    def __init__(self, graph: fx.Graph) -> None:
        self.chains: list[Chain] = []
        for node in graph.nodes:
            if chain := self._start(node):
                steps = [] if chain.operation.is_linear else [self._absorb_norm, self._absorb_sum]
                for absorb in (*steps, self._absorb_activation):
                    if (step := _next_step(chain.nodes[-1])) and absorb(chain, step):
                        chain.nodes.append(step)
                self.chains.append(chain)

    def _start(self, node: fx.Node) -> Chain | None:
        function = operation_of(node)
        is_linear, transposed = function is functional.linear, function in _TRANSPOSED_FUNCTIONS
        if not is_linear and function not in FUNCTIONS:
            return None
        defaults = _TRANSPOSED if transposed else _PLAIN
        given = arguments_of(node, input=None, weight=None, bias=None, **defaults)
        source, weight, bias, *sizes = given.values()
        x, w = _example_of(source), _example_of(weight)
        if x is None or w is None or len(sizes) != len(defaults):
            return None
        if not (_is_given(weight) and _is_given(bias) and _is_literal(sizes)):
            return None
        if not ((x.dim(), w.dim(), x.device.type) == (4, 2, "cpu") if is_linear else x.dim() == w.dim()):
            return None
        given = {"transposed": transposed, "output_padding": 0} | given
        sizes = [given[name] for name in Geometry._fields]
        sizes = [tuple(each) if isinstance(each, list) else each for each in sizes]
        return Chain(Operation(tuple(sizes), is_linear), source, [weight, bias, *[None] * 4], [node])

    def _absorb_norm(self, chain: Chain, node: fx.Node) -> bool:
        if operation_of(node) is not functional.batch_norm:
            return False
        names = ("running_mean", "running_var", "weight", "bias")
        given = arguments_of(node, input=None, **dict.fromkeys(names), training=False, momentum=0.1, eps=1e-5)
        tensors = [given[name] for name in names]
        if given["input"] is not chain.nodes[-1] or given["training"] or None in tensors[:2]:
            return False
        if not all(map(_is_given, tensors)) or not _is_literal((given["momentum"], given["eps"])):
            return False
        chain.weights[2:] = tensors
        chain.operation = chain.operation._replace(eps=given["eps"])
        return True

    def _is_spent(self, residual: fx.Node, reader: fx.Node) -> bool:
        """Only of a chain's result is it certain that nothing else shares its memory."""
        earlier = {node for chain in self.chains for node in chain.nodes}
        is_fresh = any(chain.nodes[-1] is residual for chain in self.chains)
        return is_fresh and all(user is reader or user in earlier for user in residual.users)

    def _absorb_sum(self, chain: Chain, node: fx.Node) -> bool:
        if (
            operation_of(node) not in _ADDS
            or node.kwargs
            or not len(node.args) == len(node.all_input_nodes) == 2
        ):
            return False
        is_first = node.args[1] is chain.nodes[-1]
        residual = node.args[0 if is_first else 1]
        if not isinstance(residual, fx.Node) or not _are_alike(residual, chain.nodes[-1]):
            return False
        is_spent = self._is_spent(residual, node)
        if is_first and node.target in _ADDS_IN_PLACE and not is_spent:
            return False
        chain.residual, chain.residual_is_first, chain.residual_is_spent = residual, is_first, is_spent
        chain.operation = chain.operation._replace(has_residual=True)
        return True

    def _absorb_activation(self, chain: Chain, node: fx.Node) -> bool:
        if found := read_activation(node):
            chain.operation = chain.operation._replace(activation=found[0], leaky_slope=found[1])
        return found is not None


def find_chains(graph: fx.Graph) -> list[Chain]:
    """One for each convolution or linear layer whose weights are inputs of the graph, in the graph's order."""
    return _Finder(graph).chains
