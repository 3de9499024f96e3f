"""Finds what a convolution's epilogue can take over: a batch norm, a sum and an activation, in that order.

Each step must directly follow the one before and be its only reader. Then nothing can observe the values between
them, or write to an input meanwhile, and the order of a model's in-place operations does not matter.
"""

import operator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx
from torch.nn import functional

from convoy._problem import Activation
from convoy.torch._functional import FUNCTIONS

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


@dataclass
class Norm:
    mean: torch.Tensor
    variance: torch.Tensor
    weight: torch.Tensor | None
    bias: torch.Tensor | None
    eps: float


@dataclass
class Operation:
    """What a chain computes."""

    weight: torch.Tensor
    bias: torch.Tensor | None
    transposed: bool
    sizes: list[Any]  # the function's arguments after the bias
    is_linear: bool = False  # functional.linear, which on the pixels of an image is a 1x1 convolution
    norm: Norm | None = None
    activation: Activation = "identity"
    leaky_slope: float = 0.0


@dataclass
class Chain:
    operation: Operation
    input: fx.Node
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


def reads_attribute(node: fx.Node, name: str) -> bool:
    return operation_of(node) is getattr and name in node.args


def asks_rank(node: fx.Node) -> bool:
    return operation_of(node) == "dim" or reads_attribute(node, "ndim")


def _is_inert(node: fx.Node) -> bool:
    """Batch norms may assert the rank of their input."""
    is_test = operation_of(node) in (operator.eq, torch._assert)
    return node.op == "get_attr" or asks_rank(node) or (is_test and all(map(_is_inert, node.all_input_nodes)))


def _next_step(node: fx.Node) -> fx.Node | None:
    following = node.next
    while _is_inert(following):
        following = following.next
    return following if [user for user in node.users if not asks_rank(user)] == [following] else None


def read_activation(node: fx.Node) -> tuple[Activation, float] | None:
    """Its name and its slope."""
    function = operation_of(node)
    if len(node.all_input_nodes) != 1:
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
    def __init__(self, graph: fx.Graph, attributes: dict[str, Any]) -> None:
        self.attributes = attributes
        self.chains: list[Chain] = []
        for node in graph.nodes:
            if chain := self._start(node):
                steps = [] if chain.operation.is_linear else [self._absorb_norm, self._absorb_sum]
                for absorb in (*steps, self._absorb_activation):
                    if (step := _next_step(chain.nodes[-1])) and absorb(chain, step):
                        chain.nodes.append(step)
                self.chains.append(chain)

    def _constants(self, node: fx.Node, source: object, **defaults: Any) -> dict[str, Any] | None:
        """Its arguments, if `source` is the input and the others are the model's own tensors or literals."""
        given = arguments_of(node, input=None, **defaults)
        if given.pop("input") is not source or given.keys() != defaults.keys():
            return None
        used: list[fx.Node] = []
        fx.node.map_arg(tuple(given.values()), used.append)
        if any(each.op != "get_attr" for each in used):
            return None
        return dict(fx.node.map_arg(given, lambda each: self.attributes[str(each.target)]))

    def _start(self, node: fx.Node) -> Chain | None:
        function = operation_of(node)
        is_linear, transposed = function is functional.linear, function in _TRANSPOSED_FUNCTIONS
        if not is_linear and function not in FUNCTIONS:
            return None
        source = arguments_of(node, input=None)["input"]
        sizes = _TRANSPOSED if transposed else _PLAIN
        given = self._constants(node, source, weight=None, bias=None, **sizes)
        if given is None or not isinstance(source, fx.Node):
            return None
        operation = Operation(
            given["weight"], given["bias"], transposed, [given[name] for name in sizes], is_linear
        )
        return Chain(operation, source, [node])

    def _absorb_norm(self, chain: Chain, node: fx.Node) -> bool:
        if operation_of(node) is not functional.batch_norm:
            return False
        tensors = dict.fromkeys(("running_mean", "running_var", "weight", "bias"))
        given = self._constants(node, chain.nodes[-1], **tensors, training=False, momentum=0.1, eps=1e-5)
        if (
            given is None
            or given["training"]
            or given["running_mean"] is None
            or given["running_var"] is None
        ):
            return False
        mean, variance, weight, bias = (given[name] for name in tensors)
        chain.operation.norm = Norm(mean, variance, weight, bias, given["eps"])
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
        if not isinstance(residual, fx.Node) or _is_inert(residual):
            return False
        is_spent = self._is_spent(residual, node)
        if is_first and node.target in _ADDS_IN_PLACE and not is_spent:
            return False
        chain.residual, chain.residual_is_first, chain.residual_is_spent = residual, is_first, is_spent
        return True

    def _absorb_activation(self, chain: Chain, node: fx.Node) -> bool:
        if found := read_activation(node):
            chain.operation.activation, chain.operation.leaky_slope = found
        return found is not None


def find_chains(graph: fx.Graph, attributes: dict[str, Any]) -> list[Chain]:
    """One for each convolution or linear layer whose weights are the model's own, in the graph's order."""
    return _Finder(graph, attributes).chains
