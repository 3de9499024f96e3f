"""Replaces a graph's chains by fused layers, and keeps the tensors between them channels-last.

The graph holds PyTorch's functions, needs no gradients, and takes its weights as inputs. Each node has an
`example_value`, of which only the type, the device, the rank and the axes of size 1 are used.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.nn import functional

from convoy.torch._enabled import ROUTES
from convoy.torch._formats import is_channels_last
from convoy.torch._fusion.chains import Chain, arguments_of, find_chains, operation_of, read_activation
from convoy.torch._fusion.layer import FusedLayer
from convoy.torch._runtime import current_settings

_DROPOUTS = (functional.dropout, functional.dropout1d, functional.dropout2d, functional.dropout3d)

# By name, since PyTorch's pooling functions reach a graph under other objects than their public ones.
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


def _as_function(route: Callable[..., Any]) -> Callable[..., Any]:
    """A graph can call only what has a name."""

    def routed(*args: Any, **kwargs: Any) -> Any:
        return route(*args, **kwargs)

    return routed


def _route(module: fx.GraphModule) -> Callable[..., Any]:
    """Sends its remaining convolutions to Convoy, and those of the graphs within it."""
    for each in module.modules():
        if isinstance(each, fx.GraphModule):
            for node in each.graph.nodes:
                if route := ROUTES.get(operation_of(node)):
                    node.target = _as_function(route)
            each.recompile()
    forward: Callable[..., Any] = module.forward
    return forward


def _inputs_of(chain: Chain) -> list[fx.Node | None]:
    return [chain.input, chain.residual, *chain.weights]


def _in_steps(chain: Chain) -> Callable[..., torch.Tensor]:
    """The chain as it was, as a function of its inputs. Few are ever called, so it is built only then."""
    graph = fx.Graph()
    copies = {node: graph.placeholder(f"input_{index}") for index, node in enumerate(_inputs_of(chain))}
    for node in chain.nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
        copies[node].meta.clear()
    graph.output(copies[chain.nodes[-1]])
    compiled = functools.cache(lambda: _route(fx.GraphModule({}, graph)))
    return lambda *inputs: compiled()(*inputs)


def _name_of(node: fx.Node) -> str:
    function = operation_of(node)
    return function if isinstance(function, str) else getattr(function, "__name__", "")


def _is_in_place(node: fx.Node) -> bool:
    """Right for the operations that keep a format, and it may say so of others."""
    has_switch = any(each is True for each in (*node.args, *node.kwargs.values()))
    return has_switch or _name_of(node) in ("iadd", "imul", "add_", "relu_")


def _has_one_reader(node: fx.Node) -> bool:
    """Of its memory, which an operation in place passes on under a new name."""
    return len(node.users) == 1 and (
        not _is_in_place(node) or all(map(_has_one_reader, node.all_input_nodes[:1]))
    )


def _is_blind_to_format(node: fx.Node) -> bool:
    """Whether its result is the same tensor, whatever its input's memory format."""
    if _name_of(node) == "flatten":
        given = arguments_of(node, input=None, start_dim=0, end_dim=-1)
        is_only_reader = _has_one_reader(given["input"])  # or it would matter whether the result is a view
        return is_only_reader and (given["start_dim"], given["end_dim"]) == (1, -1)
    return operation_of(node) == "size"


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


def lower(module: fx.GraphModule) -> Callable[..., Any]:
    """Gives a function that computes what the graph does."""
    graph = copy.deepcopy(module.graph)
    _remove_dropouts(graph)
    chains = find_chains(graph)
    formats = _choose_formats(graph, [chain for chain in chains if not chain.operation.is_linear])
    calls: list[fx.Node] = []
    settings: dict[torch.device, fx.Node] = {}
    for chain in chains:
        layer = FusedLayer(chain.operation, _in_steps(chain), chain.residual_is_spent)
        wanted = formats.get(chain.nodes[-1], "channels_last" if chain.operation.is_linear else "as_pytorch")
        with graph.inserting_before(chain.nodes[0]):
            if (device := chain.input.meta["example_value"].device) not in settings:
                settings[device] = graph.call_function(current_settings, (chain.input,))
            calls.append(graph.call_function(layer.run, (settings[device], wanted, *_inputs_of(chain))))
    for chain, call in zip(chains, calls, strict=True):
        for node in reversed(chain.nodes):
            node.replace_all_uses_with(call)
            graph.erase_node(node)
    for node in graph.nodes:
        node.meta.clear()  # the examples keep all of Dynamo's trace alive
    return _route(fx.GraphModule(module, graph))
