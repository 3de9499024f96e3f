"""Which of a graph's tensors share memory, and which writes in place are as good as new tensors."""

import inspect
from collections import defaultdict

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from convoy.torch._fusion.nodes import argument_of, example_of, name_of, names, nodes_in

_WRITING_OPERATORS = {
    f"i{name}" for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
}
_CHANGES_OF_SHAPE = names("""
    _set_data as_strided_ resize_ resize_as_ set_ squeeze_ swapaxes_ swapdims_ t_ transpose_ unsqueeze_
""")


def storages_of(node: fx.Node) -> set[int]:
    """As `Aliases` has noted them."""
    storages: set[int] = node.meta.get("storages", set())
    return storages


def _is_idle_dropout(node: fx.Node) -> bool:
    if not name_of(node).removesuffix("_").endswith(("dropout", "dropout1d", "dropout2d", "dropout3d")):
        return False
    given: dict[str, object] = dict(zip(("input", "p", "training"), node.args, strict=False), **node.kwargs)
    return given.get("training", given.get("train")) is False or given.get("p") == 0


def _note_storages(graph: fx.Graph) -> None:
    """Takes out the dropouts that do nothing: they give their very input, though their examples are copies."""
    same: dict[int, int] = {}
    for node in graph.nodes:
        tensors = (
            each for each in tree_leaves(node.meta.get("example_value")) if isinstance(each, torch.Tensor)
        )
        own = {each.untyped_storage()._cdata for each in tensors if torch._C._has_storage(each)}
        node.meta["storages"] = {same.get(each, each) for each in own}
        if _is_idle_dropout(node):
            source = node.all_input_nodes[0]
            same |= dict(zip(own, storages_of(source), strict=False))
            node.replace_all_uses_with(source)
            graph.erase_node(node)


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
        written: object = node.args[:1] or node.all_input_nodes
    elif name_of(node):
        updates = argument_of(node, "training") or argument_of(node, "use_input_stats")
        statistics = [argument_of(node, name) for name in ("running_mean", "running_var") if updates]
        is_low_level = name_of(node).endswith(("batch_norm", "instance_norm")) and not inspect.isfunction(
            node.target
        )
        written = [node.kwargs.get("out"), statistics, node.args[1:] if is_low_level else ()]
    else:
        only_reads = (
            node.op == "output" or node.target in (getattr, torch.ops.convoy.convolution) or is_view(node)
        )
        written = [] if only_reads else node.all_input_nodes
    return nodes_in(written)


class Aliases:
    """It changes the graph: what reads a tensor after a harmless write reads that write's node."""

    def __init__(self, graph: fx.Graph) -> None:
        _note_storages(graph)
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
            else:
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
