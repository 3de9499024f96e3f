"""Cuts a graph into regions, and describes each as one of Convoy's graphs.

A region is a run of nodes with nothing of PyTorch's between them, so it moves past no write and no change of mode.
Only *loose* nodes may stand within it: views, numbers, and what is computed from weights alone. A region takes those
in as it needs them, and PyTorch computes them only if something else does. So a region's outputs are all new tensors,
and whatever shares memory in PyTorch still does.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import fx

from convoy import _native
from convoy._errors import InvalidError, UnsupportedError
from convoy._graph import MAX_RANK, Nodes, Op
from convoy.torch._fusion.aliases import Aliases, is_in_place, is_view
from convoy.torch._fusion.nodes import ancestors, example_of, name_of, names, need_example
from convoy.torch._fusion.symbols import Symbols, is_number, size_of
from convoy.torch._fusion.translate import Expression, Like, Operand, Term, translate
from convoy.torch._graphs import TYPES
from convoy.torch._runtime import Declined, current_settings, open_context

# Those that give the same result whenever they are asked, as frozen norms and normalised weights use them.
_PURE = names("""
    _weight_norm abs add cat clamp clamp_min clone contiguous div exp flatten flip float log mean mul
    neg norm pad pow reciprocal repeat reshape reshape_as rsqrt sigmoid softplus sqrt square std sub sum
    tanh to truediv type_as var
""")


def _is_weight(node: fx.Node) -> bool:
    """Dynamo marks the tensors that it finds in a module."""
    is_marked = (node.meta.get("tensor_dict") or {}).get("_dynamo_static_input_type")
    return node.op == "placeholder" and bool(is_marked or node.type is torch.nn.Parameter)


class Survey:
    """What holds of a graph's nodes, wherever it is cut. It changes the graph, as its parts do."""

    def __init__(self, graph: fx.Graph) -> None:
        self.aliases = Aliases(graph)
        self.symbols = Symbols(graph)
        self.may_autocast = torch._C._is_any_autocast_enabled() or any(
            "autocast" in str(node.target) for node in graph.nodes
        )
        self.constant: set[fx.Node] = set()
        self.loose: set[fx.Node] = set()
        for node in graph.nodes:
            if self._is_constant(node):
                self.constant.add(node)
            if node.op != "placeholder" and self._is_loose(node):
                self.loose.add(node)

    def _is_loose(self, node: fx.Node) -> bool:
        is_bookkeeping = node.target is torch._C._log_api_usage_once  # in torchvision's functions
        return (
            node in self.constant
            or is_number(node)
            or is_bookkeeping
            or bool(is_view(node) and name_of(node))
        )

    def _is_constant(self, node: fx.Node) -> bool:
        example = example_of(node)
        if (
            example is None
            or self.aliases.is_written(node)
            or not all(isinstance(size_of(each), int) and size_of(each) for each in example.shape)
        ):
            return False
        is_standardised = name_of(node) == "batch_norm" and node.args[1:3] == (None, None)
        is_pure = (name_of(node) in _PURE or is_standardised or is_view(node)) and "out" not in node.kwargs
        return _is_weight(node) or (
            is_pure and bool(node.all_input_nodes) and self.constant.issuperset(node.all_input_nodes)
        )


class Cut:
    """A region while it grows. Its graph's constants are nodes or numbers, and its inputs nodes or shapes."""

    def __init__(self, survey: Survey, device: torch.device, obstacle: str | None) -> None:
        """`obstacle` is what kept its first node from the region before."""
        self._survey, self.device, self.obstacle = survey, device, obstacle
        self.members: list[fx.Node] = []
        self.numbers: dict[Any, int] = {}  # of members and loose nodes, and of operands from outside
        self.nodes = Nodes()
        self.names: dict[int, str] = {}
        self.constants: dict[int, fx.Node | float] = {}
        self.inputs: dict[int, fx.Node | Like] = {}
        self._shared: set[int] = set()  # which can join no epilogue

    def has_convolution(self) -> bool:
        """A linear layer on two axes is none, since PyTorch's is as good."""
        layers = {Op.CONVOLUTION: 0, Op.MATRIX_PRODUCT: 3}
        return any(
            need_example(member).dim()
            >= layers.get(self.nodes[self.numbers[member] - 1].operation, MAX_RANK + 1)
            for member in self.members
        )

    def take(self, node: fx.Node) -> None:
        """May raise Declined, and is then as it was."""
        count = len(self.nodes)
        try:
            self._add_node(node)
        except Declined:
            self._truncate(count)
            raise
        self.members.append(node)

    def _truncate(self, count: int) -> None:
        del self.nodes[count:]
        self.numbers = {key: number for key, number in self.numbers.items() if number <= count}
        self._shared = {number for number in self._shared if number <= count}
        for table in (self.names, self.constants, self.inputs):
            for number in [number for number in table if number > count]:
                del table[number]

    def _add_node(self, node: fx.Node) -> int:
        number = self.numbers[node] = self._add_term(translate(node), node)
        if len(node.users) > 1:
            self._shared.add(number)
        return number

    def _add(self, operation: Op, dtype: torch.dtype, /, *inputs: int, **fields: Any) -> int:
        if dtype not in TYPES:
            raise Declined(f"a tensor is of type {dtype}")
        sources = tuple(
            number and (Op.INPUT if number in self._shared else self.nodes[number - 1].operation)
            for number in inputs
        )
        number = self.nodes.add(operation, TYPES[dtype], *inputs, **fields)
        settings = current_settings(self.device)
        try:
            _native.graph_check_node(open_context(settings), sources, **self.nodes[-1].keywords())
        except (InvalidError, UnsupportedError, OverflowError, TypeError, ValueError) as error:
            raise Declined(str(error).rpartition("): ")[2]) from None
        return number

    def _add_term(self, term: Term, node: fx.Node) -> int:
        if isinstance(term, Operand):
            return self._add_operand(term)
        if isinstance(term, Expression):
            inputs = [self._add_term(each, node) for each in term.inputs]
            if term.operation == Op.ADD and self.device.type != "cpu" and not _keeps_shape(node):
                raise Declined("a GPU's graphs have no sums that broadcast")
            number = self._add(term.operation, need_example(node).dtype, *inputs, **term.fields)
            self.names[number] = node.name
            return number
        if term is None:
            return 0
        if isinstance(term, Like):
            self._survey.symbols.sources_of(term.sizes)
            self.inputs[number := self._add(Op.INPUT, torch.float32)] = term
        else:
            self.constants[number := self._add(Op.CONSTANT, torch.float32, rank=0, shape=())] = term
        return number

    def _add_operand(self, operand: Operand) -> int:
        node, example = operand.node, need_example(operand.node)
        dtype = operand.dtype or example.dtype
        if example.device != self.device or example.dim() > MAX_RANK:
            raise Declined("a tensor is on another device, or has too many axes")
        if dtype != example.dtype and not self._survey.may_autocast:
            raise Declined("the tensors differ in type")
        is_constant = node in self._survey.constant and (
            operand.is_weight or sum(size_of(each) != 1 for each in example.shape) <= 1
        )
        key = (node, dtype, is_constant)
        if key in self.numbers:
            return self.numbers[key]
        if is_constant:
            shape = tuple(map(size_of, example.shape))
            self.constants[number := self._add(Op.CONSTANT, dtype, rank=len(shape), shape=shape)] = node
        elif self._is_within(node):
            number = self.numbers.get(node) or self._add_node(node)
            number = number if dtype == example.dtype else self._add(Op.CAST, dtype, number)
        else:
            self.inputs[number := self._add(Op.INPUT, dtype)] = node
        self.numbers[key] = number
        return number

    def _is_within(self, node: fx.Node) -> bool:
        return any(each in self.numbers for each in ancestors([node], self._survey.loose.__contains__))


def _keeps_shape(node: fx.Node) -> bool:
    shapes = {tuple(map(size_of, need_example(each).shape)) for each in node.all_input_nodes}
    return len(shapes) == 1


def _check_member(survey: Survey, node: fx.Node) -> torch.device:
    translate(node)
    example = need_example(node)
    if example.requires_grad:
        raise Declined("it needs gradients")
    if example.device.type not in ("cpu", "cuda"):
        raise Declined(f"a tensor is on the device {example.device.type}")
    if is_in_place(node) and node not in survey.aliases.harmless:
        raise Declined("it writes to a tensor that is seen elsewhere")
    return example.device


def _grow(survey: Survey, graph: fx.Graph, left: dict[fx.Node, str]) -> Iterator[Cut]:
    cut: Cut | None = None
    for node in graph.nodes:
        if node.op in ("placeholder", "get_attr", "output") or node in survey.loose:
            continue
        obstacle = None
        try:
            device = _check_member(survey, node)
            if cut and cut.device == device:
                try:
                    cut.take(node)
                    continue
                except Declined as reason:  # as it may be for a view that it reads within the region
                    obstacle = str(reason)
            fresh = Cut(survey, device, obstacle)
            fresh.take(node)
        except Declined as reason:
            left[node], fresh = str(reason), None
        if cut:
            yield cut
        cut = fresh
    if cut:
        yield cut


def cut_regions(survey: Survey, graph: fx.Graph) -> tuple[list[Cut], dict[fx.Node, str]]:
    """Also gives the nodes that are left to PyTorch, but for loose ones, and why."""
    left: dict[fx.Node, str] = {}
    cuts = []
    for cut in _grow(survey, graph, left):
        if cut.has_convolution():
            cuts.append(cut)
        else:
            left |= dict.fromkeys(cut.members, "no convolution is next to it")
    return cuts, left
