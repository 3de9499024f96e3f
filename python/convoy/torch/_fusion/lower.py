"""Rewrites one of Dynamo's graphs to run on Convoy."""

import copy
import functools
import gc
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import fx

from convoy._graph import Op
from convoy._problem import Shape
from convoy.torch._fusion import training
from convoy.torch._fusion.layouts import choose_order, find_hidden, in_order
from convoy.torch._fusion.nodes import ancestors, as_function, compile_routed, extract, need_example, order_of
from convoy.torch._fusion.region import Given, Region, Signature, drop_orphans
from convoy.torch._fusion.regions import Cut, Survey, cut_regions
from convoy.torch._fusion.translate import Like
from convoy.torch._fusion.weights import Constant, Design
from convoy.torch._graphs import TYPES
from convoy.torch._report import current_report

_DTYPES = {number: dtype for dtype, number in TYPES.items()}


class _Border:
    """What a region takes from the rest of the graph, in the groups of `Region.run`."""

    def __init__(self, survey: Survey, cut: Cut) -> None:
        self.tensors = list(dict.fromkeys(each for each in cut.inputs.values() if isinstance(each, fx.Node)))
        self.symbols = survey.symbols.sources_of(
            [size for each in cut.inputs.values() if isinstance(each, Like) for size in each.sizes]
        )
        derived = (each for each in cut.constants.values() if isinstance(each, fx.Node))
        self.weights = list(dict.fromkeys(leaf for each in derived for leaf in _leaves_of(each)))
        known = {*self.tensors, *self.symbols.values(), *self.weights}
        inner = (survey.loose | set(cut.members)) - known
        self.others = sorted(ancestors(cut.members, inner.__contains__) - inner - known)

    def groups(self) -> tuple[list[fx.Node], ...]:
        return self.tensors, list(self.symbols.values()), self.weights, self.others

    def nodes(self) -> list[fx.Node]:
        return [node for group in self.groups() for node in group]


def _leaves_of(node: fx.Node) -> list[fx.Node]:
    return sorted(each for each in ancestors([node], lambda _: True) if each.op == "placeholder")


def _describe_constant(source: fx.Node | float, weights: dict[fx.Node, int]) -> Constant:
    if not isinstance(source, fx.Node):
        return Constant((), repr(source), lambda: torch.tensor(source, dtype=torch.float32, device="cpu"))
    if source.op == "placeholder":
        return Constant((weights[source],), "", lambda weight: weight)
    leaves = _leaves_of(source)
    graph = extract([source], leaves)
    index = {node: number for number, node in enumerate(graph.nodes)}
    code = str(
        [
            (node.target, fx.node.map_arg((node.args, node.kwargs), lambda each: f"%{index[each]}"))
            for node in graph.nodes
        ]
    )
    module = torch.nn.Module()
    return Constant(
        tuple(weights[each] for each in leaves),
        code,
        lambda *given: fx.Interpreter(module, graph=graph).run(*given)[0],
    )


def _make_steps(
    graph: fx.Graph, given: Sequence[Shape | None], orders: Sequence[Shape]
) -> Callable[..., Any]:
    """The first arguments get back the formats that PyTorch would have given them."""
    forward = compile_routed(fx.GraphModule({}, graph))

    def run(*args: Any) -> list[torch.Tensor]:
        first = [in_order(arg, order) if order else arg for arg, order in zip(args, given, strict=False)]
        return list(map(in_order, forward(*first, *args[len(first) :]), orders))

    return run


def _make_region(
    cut: Cut, border: _Border, outputs: Sequence[fx.Node], hidden: Collection[fx.Node]
) -> Region:
    weights = {node: index for index, node in enumerate(border.weights)}
    constants = {number: _describe_constant(source, weights) for number, source in cut.constants.items()}
    inputs = tuple(
        each
        if isinstance(each, Like)
        else Given(border.tensors.index(each), _DTYPES[cut.nodes[number - 1].dtype])
        for number, each in cut.inputs.items()
    )
    orders = tuple(choose_order(node, hidden) for node in outputs)
    layer = next(node for node in cut.nodes if node.operation in (Op.CONVOLUTION, Op.MATRIX_PRODUCT))
    dtype = str(_DTYPES[layer.dtype]).removeprefix("torch.")
    given = [
        order_of(need_example(node)) if node in hidden and node.op != "placeholder" else None
        for node in border.tensors
    ]
    return Region(
        Design(tuple(cut.nodes), tuple(cut.numbers[node] for node in outputs), constants),
        Signature(cut.device, inputs, tuple(border.symbols), orders, dtype),
        cut.names,
        functools.partial(_make_steps, extract(outputs, border.nodes()), given, orders),
    )


def _insert(
    region: Region, cut: Cut, border: _Border, outputs: Sequence[fx.Node], renamed: dict[fx.Node, fx.Node]
) -> None:
    """The call goes where the last member was, and the loose nodes that read a member go after it."""
    graph, members, end = outputs[0].graph, set(cut.members), cut.members[-1].next
    with graph.inserting_before(end):
        groups = tuple([renamed.get(node, node) for node in group] for group in border.groups())
        call = graph.call_function(as_function(region.run), groups)
        for index, node in enumerate(outputs):
            renamed[node] = graph.call_function(operator.getitem, (call, index))
    node = cut.members[0]
    while node is not call:
        node, current = node.next, node
        if current not in members and not members.isdisjoint(current.all_input_nodes):
            members.add(current)
            end.prepend(current)
    for node in outputs:
        node.replace_all_uses_with(renamed[node])


def _erase_unused(graph: fx.Graph, nodes: Collection[fx.Node]) -> None:
    roots = [node for node in graph.nodes if node not in nodes]
    needed = ancestors(roots, lambda _: True)
    unused = [node for node in graph.nodes if node not in needed]
    for node in unused:
        node.args, node.kwargs = (), {}
    for node in unused:
        graph.erase_node(node)


def _rewrite(graph: fx.Graph) -> list[tuple[str, str]]:
    """Gives the names of the operations that stay with PyTorch, and why."""
    survey = Survey(graph)
    cuts, left = cut_regions(survey, graph)
    borders = [_Border(survey, cut) for cut in cuts]
    members = {node for cut in cuts for node in cut.members}
    read = [
        each
        for node in graph.nodes
        if node not in members and node not in survey.loose
        for each in node.all_input_nodes
    ]
    needed = ancestors(
        [*read, *(node for border in borders for node in border.nodes())], survey.loose.__contains__
    )
    units = training.find_units(survey, left)
    in_units = {node for unit in units for node in unit.nodes}
    convolutions = list(filter(training.is_convolution, left))
    hidden = find_hidden(graph, members | (survey.loose - needed) | in_units | set(convolutions))
    notes = [(node.name, reason) for node, reason in left.items() if node not in in_units]
    notes += [(f"what {cut.members[0].name} reads", cut.obstacle) for cut in cuts if cut.obstacle]

    outputs = [[node for node in cut.members if node in needed] or cut.members[-1:] for cut in cuts]
    regions = [_make_region(*each, hidden) for each in zip(cuts, borders, outputs, strict=True)]
    for node in left:
        training.replace_linear(node)
    for unit in units:
        training.replace_unit(unit, convolutions, hidden)
    for node in filter(training.is_convolution, convolutions):  # those that no unit has taken
        training.replace_convolution(node, hidden)
    renamed: dict[fx.Node, fx.Node] = {}
    for each in zip(regions, cuts, borders, outputs, strict=True):
        _insert(*each, renamed)
    _erase_unused(graph, members | survey.loose)
    return notes


def lower(module: fx.GraphModule) -> Callable[..., Any]:
    """Gives a function that computes what the graph does."""
    graph = copy.deepcopy(module.graph)
    notes = _rewrite(graph)
    for node in graph.nodes:
        node.meta.clear()  # the examples keep all of Dynamo's trace alive
    forward = compile_routed(fx.GraphModule(module, graph))

    def run(*inputs: object) -> Any:
        if report := current_report():
            for note in notes:
                report.add_left(*note)
        return forward(*inputs)

    return run


def backend(module: fx.GraphModule, example_inputs: Sequence[object]) -> Callable[..., Any]:
    """torch.compile(model, backend="convoy"). Dynamo keeps its graphs after the model is gone."""
    if drop_orphans not in gc.callbacks:
        gc.callbacks.append(drop_orphans)
    return lower(module)
