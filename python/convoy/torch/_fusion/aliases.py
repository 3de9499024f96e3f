"""Which of a graph's tensors share memory, and which writes in place are as good as new tensors."""

from collections import defaultdict

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from convoy.torch._fusion.nodes import argument_of, example_of, name_of

_WRITING_OPERATORS = {
    f"i{name}" for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
}
_CHANGES_OF_SHAPE = {
    *(
        "unsqueeze_",
        "squeeze_",
        "t_",
        "transpose_",
        "swapaxes_",
        "swapdims_",
        "as_strided_",
        "resize_",
        "resize_as_",
    ),
    *("set_", "_set_data"),
}


def _storages_of(value: object) -> set[int]:
    tensors = (each for each in tree_leaves(value) if isinstance(each, torch.Tensor))
    return {each.untyped_storage()._cdata for each in tensors if torch._C._has_storage(each)}


def storages_of(node: fx.Node) -> set[int]:
    return _storages_of(node.meta.get("example_value"))


def is_in_place(node: fx.Node) -> bool:
    """Whether it writes to its first argument."""
    name = name_of(node)
    has_mark = name.endswith("_") and not name.endswith("__")
    return (
        has_mark or name.strip("_") in (*_WRITING_OPERATORS, "setitem") or bool(argument_of(node, "inplace"))
    )


def is_view(node: fx.Node) -> bool:
    """Whether its result, or each of its results, is of its first argument's memory."""
    own = storages_of(node)
    return (
        bool(own and node.all_input_nodes)
        and not is_in_place(node)
        and own == storages_of(node.all_input_nodes[0])
    )


def _may_write(node: fx.Node) -> list[fx.Node]:
    """The inputs that it may write to. Of a function that is not PyTorch's, that is all."""
    if is_in_place(node):
        return node.all_input_nodes[:1]
    is_unknown = node.op != "output" and not name_of(node) and not is_view(node)
    updates = name_of(node).endswith("_norm") and (
        argument_of(node, "training") or argument_of(node, "use_input_stats")
    )
    return node.all_input_nodes if is_unknown or updates or "out" in node.kwargs else []


class Aliases:
    """It changes the graph: what reads a tensor after a harmless write reads that write's node."""

    def __init__(self, graph: fx.Graph) -> None:
        self._sharers: dict[int, list[fx.Node]] = defaultdict(list)
        for node in graph.nodes:
            for storage in storages_of(node):
                self._sharers[storage].append(node)
        self._forget_changed_shapes(graph)
        self.harmless: set[fx.Node] = set()  # writes in place whose old values nothing can see
        self._written: set[int] = set()
        for node in graph.nodes:
            if is_in_place(node) and self._hand_over(node):
                self.harmless.add(node)
            elif node.target is not torch.ops.convoy.convolution:
                self._written.update(*map(storages_of, _may_write(node)))

    def is_written(self, node: fx.Node) -> bool:
        return not self._written.isdisjoint(storages_of(node))

    def _forget_changed_shapes(self, graph: fx.Graph) -> None:
        """Their examples show only the last shape, so none of them can be translated."""
        for node in [node for node in graph.nodes if name_of(node) in _CHANGES_OF_SHAPE]:
            for storage in storages_of(node.all_input_nodes[0]):
                for sharer in self._sharers[storage]:
                    sharer.meta.pop("example_value", None)

    def _hand_over(self, write: fx.Node) -> bool:
        target = write.args[0] if write.args else None
        if not isinstance(target, fx.Node) or example_of(target) is None or example_of(write) is None:
            return False
        earlier = [node for storage in storages_of(target) for node in self._sharers[storage] if node < write]
        if any(node.op in ("placeholder", "get_attr") for node in earlier) or self.is_written(target):
            return False
        if any(user > write for node in earlier if node is not target for user in node.users):
            return False
        target.replace_all_uses_with(write, lambda user: user > write)
        return True
