"""Which tensors can be channels-last without the model's being able to tell."""

from collections.abc import Collection

import torch
from torch import fx

from convoy._problem import Shape, dense_strides
from convoy.torch._fusion.aliases import is_in_place, is_view
from convoy.torch._fusion.nodes import example_of, name_of, names, need_example, order_of

_KEEP_FORMAT = names("""
    adaptive_avg_pool2d adaptive_avg_pool3d add avg_pool2d avg_pool3d batch_norm cat gelu group_norm
    hardsigmoid hardswish hardtanh iadd imul interpolate leaky_relu max_pool2d max_pool3d mean mul pad
    relu relu6 sigmoid silu tanh
""")


def _has_one_reader(node: fx.Node) -> bool:
    """Of its memory, which an operation in place passes on under a new name."""
    return len(node.users) == 1 and (
        not is_in_place(node) or all(map(_has_one_reader, node.all_input_nodes[:1]))
    )


def _is_blind_to_format(node: fx.Node) -> bool:
    """Whether its result is the same tensor, whatever its input's memory format."""
    result = example_of(node)
    if result is None or name_of(node) not in ("flatten", "mean") or result.dim() > 2:
        return False
    return not is_view(node) or _has_one_reader(
        node.all_input_nodes[0]
    )  # or it would matter that it is a view


def find_hidden(graph: fx.Graph, ours: Collection[fx.Node]) -> set[fx.Node]:
    """Their format is passed on only until one of `ours` sets its own, whatever it is given."""
    hidden: set[fx.Node] = set()

    def hides(user: fx.Node) -> bool:
        passes_on = name_of(user).removesuffix("_") in _KEEP_FORMAT
        return user in ours or _is_blind_to_format(user) or (passes_on and user in hidden)

    for node in reversed(graph.nodes):
        if (
            (example := example_of(node)) is not None
            and example.dim() in (4, 5)
            and all(map(hides, node.users))
        ):
            hidden.add(node)
    return hidden


def choose_order(node: fx.Node, hidden: Collection[fx.Node]) -> Shape:
    """Strides that give the order of a result's axes: channels-last in place of a hidden channels-first."""
    order = order_of(need_example(node))
    is_plain = list(order) == sorted(order, reverse=True) and name_of(node) not in ("linear", "layer_norm")
    return (
        dense_strides([2] * len(order), channels_last=True) if node in hidden and is_plain else _ranked(order)
    )


def _ranked(strides: Shape) -> Shape:
    """The same at any size."""
    outermost_first = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    return tuple(len(strides) - outermost_first.index(axis) for axis in range(len(strides)))


def in_order(tensor: torch.Tensor, order: Shape) -> torch.Tensor:
    """Itself, or a dense copy whose axes are in the order of some strides."""
    axes = sorted(range(len(order)), key=lambda axis: -order[axis])
    if tensor.permute(axes).is_contiguous():
        return tensor
    return torch.empty_permuted(tensor.shape, axes, dtype=tensor.dtype, device=tensor.device).copy_(tensor)
