"""Replaces a graph's chains by fused layers, and keeps the tensors between them channels-last."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn
from torch.nn import functional

from convoy.torch._formats import is_channels_last
from convoy.torch._functional import FUNCTIONS
from convoy.torch._fusion.chains import (
    Chain,
    arguments_of,
    asks_rank,
    find_chains,
    operation_of,
    read_activation,
    reads_attribute,
)
from convoy.torch._fusion.layer import FusedLayer, FusedLinear

_DROPOUTS = (functional.dropout, functional.dropout1d, functional.dropout2d, functional.dropout3d)

# By name, since PyTorch's pooling functions reach a proxy under other objects than their public ones.
_KEEP_FORMAT = {
    *("add", "iadd", "mul", "imul", "cat", "sigmoid", "hardsigmoid", "tanh", "batch_norm"),
    *("interpolate", "mean", "pad"),
    *(f"{kind}_pool{rank}d" for kind in ("max", "avg", "adaptive_avg") for rank in (2, 3)),
}


def _remove_dropouts(graph: fx.Graph) -> None:
    for node in graph.nodes:
        if operation_of(node) in _DROPOUTS:
            given = arguments_of(node, input=None, p=0.5, training=True)
            if given["training"] is False:
                node.replace_all_uses_with(given["input"])
                graph.erase_node(node)


def _compile(graph: fx.Graph, attributes: dict[str, Any]) -> Callable[..., Any]:
    for node in reversed(graph.nodes):
        if node.op == "get_attr" and not node.users:
            graph.erase_node(node)
        elif operation_of(node) in FUNCTIONS:
            node.target = FUNCTIONS[node.target]
    forward: Callable[..., Any] = fx.GraphModule(attributes, graph).forward
    return forward


def _in_steps(chain: Chain, attributes: dict[str, Any]) -> Callable[..., torch.Tensor]:
    """The chain as it was, as a function of its input and its residual."""
    graph = fx.Graph()
    copies = {chain.input: graph.placeholder("x")}
    if chain.residual:
        copies[chain.residual] = graph.placeholder("residual")
    for node in chain.nodes:
        for each in [*node.all_input_nodes, node]:
            if each not in copies:
                copies[each] = graph.node_copy(each, copies.__getitem__)
    graph.output(copies[chain.nodes[-1]])
    return _compile(graph, attributes)


def _name_of(node: fx.Node) -> str:
    function = operation_of(node)
    return function if isinstance(function, str) else getattr(function, "__name__", "")


def _is_blind_to_format(node: fx.Node) -> bool:
    """Whether its result is the same tensor, whatever its input's memory format."""
    if _name_of(node) == "flatten":
        given = arguments_of(node, input=None, start_dim=0, end_dim=-1)
        return bool(given["start_dim"] == 1 and given["end_dim"] == -1)
    return asks_rank(node) or operation_of(node) == "size" or reads_attribute(node, "shape")


def _find_hidden(graph: fx.Graph, chains: list[Chain]) -> set[fx.Node]:
    """The values whose memory format nothing can tell: it is passed on only until a fused layer sets its own."""
    in_chains = {node for chain in chains for node in chain.nodes}
    hidden: set[fx.Node] = set()

    def hides(user: fx.Node) -> bool:
        passes_on = _name_of(user) in _KEEP_FORMAT or read_activation(user) is not None
        return user in in_chains or _is_blind_to_format(user) or (passes_on and user in hidden)

    for node in reversed(graph.nodes):
        if all(map(hides, node.users)):
            hidden.add(node)
    return hidden


def _find_origins(graph: fx.Graph, chains: list[Chain], hidden: set[fx.Node]) -> dict[fx.Node, fx.Node]:
    """For each chain's result, and each value whose format is ours, the tensor that PyTorch would take it from."""
    ends = {chain.nodes[-1]: chain for chain in chains}
    inner = {node for chain in chains for node in chain.nodes[:-1]}
    origins: dict[fx.Node, fx.Node] = {}
    for node in graph.nodes:
        if chain := ends.get(node):
            source = chain.residual if chain.residual and chain.residual_is_first else chain.input
        elif node not in inner and any(each in origins and each in hidden for each in node.all_input_nodes):
            source = node.all_input_nodes[0]
        else:
            continue
        origins[node] = origins.get(source, source) if source in hidden else source
    return origins


def _was_channels_last(value: object) -> bool:
    return isinstance(value, torch.Tensor) and is_channels_last(value)


def _choose_formats(graph: fx.Graph, chains: list[Chain]) -> dict[fx.Node, str | fx.Node]:
    """The Format of each chain's result, or a node that computes it. Those left out are as PyTorch's."""
    hidden = _find_hidden(graph, chains)
    origins = _find_origins(graph, chains, hidden)
    formats: dict[fx.Node, str | fx.Node] = {}
    for chain in chains:
        end = chain.nodes[-1]
        if end in hidden:
            formats[end] = "channels_last"
        elif origins[end] is not chain.input:
            with graph.inserting_before(origins[end].next):
                formats[end] = graph.call_function(_was_channels_last, (origins[end],))
    return formats


class _Call(nn.Module):
    """The form in which a graph can hold a layer."""

    def __init__(self, layer: FusedLayer) -> None:
        super().__init__()
        self.forward = layer.run


def fuse(graph: fx.Graph, attributes: dict[str, Any]) -> Callable[..., Any]:
    """Gives a function that computes what the graph does."""
    _remove_dropouts(graph)
    chains = find_chains(graph, attributes)
    formats = _choose_formats(graph, [chain for chain in chains if not chain.operation.is_linear])
    calls: list[fx.Node] = []
    for chain in chains:
        kind = FusedLinear if chain.operation.is_linear else FusedLayer
        name = f"fused_{len(calls)}"
        attributes[name] = _Call(kind(chain.operation, _in_steps(chain, attributes), chain.residual_is_spent))
        wanted = formats.get(chain.nodes[-1], "as_pytorch")
        with graph.inserting_before(chain.nodes[0]):
            calls.append(graph.call_module(name, (chain.input, wanted, *filter(None, [chain.residual]))))
    for chain, call in zip(chains, calls, strict=True):
        for node in reversed(chain.nodes):
            node.replace_all_uses_with(call)
            graph.erase_node(node)
    return _compile(graph, attributes)
