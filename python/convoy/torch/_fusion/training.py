"""What is left of a graph that needs gradients: its batch norms, and the layers that join no region."""

import inspect
import operator
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import torch
from torch import fx
from torch.nn import functional

from convoy._graph import Op
from convoy._problem import ACTIVATIONS, Shape
from convoy.torch import _norms
from convoy.torch._enabled import ROUTES
from convoy.torch._functional import FUNCTIONS, cast_for_autocast, conv2d
from convoy.torch._fusion.aliases import is_in_place
from convoy.torch._fusion.layouts import choose_order, in_order
from convoy.torch._fusion.nodes import argument_of, as_function, example_of, need_example
from convoy.torch._fusion.regions import Survey
from convoy.torch._fusion.symbols import size_of
from convoy.torch._fusion.translate import Expression, Operand, check_norm_types, translate
from convoy.torch._plans import Geometry
from convoy.torch._race import has_unused_matrix_units
from convoy.torch._runtime import Declined

_TYPES = (torch.float32, torch.bfloat16, torch.float16)
_ACTIVATIONS: dict[object, Any] = {number: name for name, number in ACTIVATIONS.items()}


class Unit(NamedTuple):
    """A batch norm, and then a sum and an activation where they directly follow it."""

    nodes: list[fx.Node]
    given: dict[str, Any]  # the norm's arguments
    residual: fx.Node | None
    norm: _norms.Norm


def _try_translating(node: fx.Node) -> Expression | None:
    try:
        term = translate(node)
    except Declined:
        return None
    return term if isinstance(term, Expression) else None


def _next_step(survey: Survey, node: fx.Node) -> tuple[fx.Node, Expression] | None:
    """Its only reader, if nothing comes between that could see or change what they read."""
    step = node.next
    while step in survey.loose:
        step = step.next
    if list(node.users) != [step] or (is_in_place(step) and step not in survey.aliases.harmless):
        return None
    term = _try_translating(step)
    return (step, term) if term and need_example(step).dtype == need_example(node).dtype else None


def _outline(node: fx.Node) -> object:
    example = example_of(node)
    return example is not None and (example.dtype, example.device, tuple(map(size_of, example.shape)))


def _read_norm(node: fx.Node) -> dict[str, Any] | None:
    if node.target is not functional.batch_norm or (result := example_of(node)) is None:
        return None
    arguments = inspect.signature(functional.batch_norm).bind(*node.args, **node.kwargs)
    arguments.apply_defaults()
    given = arguments.arguments
    try:
        check_norm_types(
            *(given[name] for name in ("input", "running_mean", "running_var", "weight", "bias"))
        )
    except Declined:
        return None
    is_literal = all(isinstance(given[name], (int, float)) for name in ("momentum", "eps"))
    is_image = result.dim() in (3, 4, 5) and result.dtype in _TYPES and result.is_cpu
    return given if given["training"] is True and is_literal and is_image else None


def find_units(survey: Survey, nodes: Collection[fx.Node]) -> list[Unit]:
    units = []
    for node in nodes:
        if not (given := _read_norm(node)):
            continue
        steps, residual, norm = [node], None, _norms.Norm(given["eps"])
        if (found := _next_step(survey, node)) and found[1].operation == Op.ADD and found[0] in nodes:
            others = [
                each.node for each in found[1].inputs if isinstance(each, Operand) and each.node is not node
            ]
            if others and _outline(others[0]) == _outline(node):
                steps, residual = [node, found[0]], others[0]
        if (
            (found := _next_step(survey, steps[-1]))
            and found[1].operation == Op.ACTIVATION
            and found[0] in nodes
        ):
            fields: Any = found[1].fields
            if residual is None or _ACTIVATIONS[fields["activation"]] == "relu":
                steps.append(found[0])
                norm = _norms.Norm(norm.epsilon, _ACTIVATIONS[fields["activation"]], fields["alpha"])
        units.append(Unit(steps, given, residual, norm))
    return units


def is_convolution(node: fx.Node) -> bool:
    return node.op == "call_function" and node.target in FUNCTIONS and example_of(node) is not None


def _is_channels_last(order: Shape) -> bool:
    return order[1] < order[-1]


def replace_convolution(node: fx.Node, hidden: Collection[fx.Node]) -> None:
    """Gives its result the right format, where its input's may not be PyTorch's or its own need not be."""
    route, order = ROUTES[node.target], choose_order(node, hidden)
    source = node.args[0] if node.args else None
    if node in hidden and example_of(source) is not None and _is_channels_last(order):
        node.target = as_function(lambda x, *args, **kwargs: route(in_order(x, order), *args, **kwargs))
    elif any(each in hidden and each.op != "placeholder" for each in node.all_input_nodes):
        node.target = as_function(lambda *args, **kwargs: in_order(route(*args, **kwargs), order))


def _linear_as_convolution(
    x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    pixels = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    return conv2d(pixels, w[:, :, None, None], bias).permute(0, 2, 3, 1).contiguous().view(*x.shape[:-1], -1)


def replace_linear(node: fx.Node) -> None:
    """One on an image's pixels is a 1x1 convolution."""
    term = _try_translating(node) if node.target is functional.linear and not node.kwargs else None
    result = example_of(node)
    if term and result is not None and result.dim() > 2 and result.is_cpu and result.dtype == torch.float32:
        node.target = as_function(
            lambda x, *args: (_linear_as_convolution if x.numel() else functional.linear)(x, *args)
        )


def _with_moments(route: Callable[..., torch.Tensor], geometry: Geometry) -> Callable[..., Any]:
    def run(
        x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None, *sizes: Any
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        if torch._C._is_any_autocast_enabled():
            x, w, bias = (
                cast_for_autocast(x),
                cast_for_autocast(w),
                None if bias is None else cast_for_autocast(bias),
            )
        is_raced = x.itemsize == 2 and has_unused_matrix_units()
        if not is_raced and x.dtype == w.dtype and (bias is None or bias.dtype == x.dtype):
            try:
                return _norms.convolution_with_moments(x, w, bias, geometry)
            except Declined:
                pass
        return route(x, w, bias, *sizes), None

    return as_function(run)


def _take_moments(convolution: fx.Node) -> tuple[fx.Node, fx.Node | None]:
    """Has a convolution that only the norm reads give the moments too. Gives the nodes of both."""
    is_ours = len(convolution.users) == 1 and len(convolution.args) >= 3 and not convolution.kwargs
    term = _try_translating(convolution) if is_ours else None
    fields: Any = term.fields if term else None
    if not fields or fields["pad_begin"] != fields["pad_end"]:
        return convolution, None
    geometry = Geometry(*(fields["pad_begin" if name == "padding" else name] for name in Geometry._fields))
    convolution.target = _with_moments(ROUTES[convolution.target], geometry)
    y, moments = (
        convolution.graph.call_function(operator.getitem, (convolution, index)) for index in range(2)
    )
    return y, moments


def _runner(norm: _norms.Norm, momentum: float, order: Shape) -> Callable[..., torch.Tensor]:
    is_usual = any(
        list(axes) == sorted(axes, reverse=True) for axes in (order, (order[0], *order[2:], order[1]))
    )

    def run(
        x: torch.Tensor, moments: torch.Tensor | None, residual: torch.Tensor | None, *weights: Any
    ) -> torch.Tensor:
        try:
            y = _norms.batch_norm(x, moments, weights, residual, norm, momentum, _is_channels_last(order))
            return y if is_usual else in_order(y, order)
        except Declined:
            y = functional.batch_norm(x, *weights, True, momentum, norm.epsilon)  # type: ignore[call-arg]
            return in_order(norm.activate(y if residual is None else y + residual), order)

    return as_function(run)


def replace_unit(unit: Unit, convolutions: Collection[fx.Node], hidden: Collection[fx.Node]) -> None:
    """`convolutions` are those that no region has."""
    last, given = unit.nodes[-1], unit.given
    run = _runner(unit.norm, given["momentum"], choose_order(last, hidden))
    weights = (given[name] for name in ("running_mean", "running_var", "weight", "bias"))
    with last.graph.inserting_before(last):
        x = argument_of(unit.nodes[0], "input")
        x, moments = _take_moments(x) if x in convolutions else (x, None)
    last.op, last.target = "call_function", run
    last.args, last.kwargs = (x, moments, unit.residual, *weights), {}
    for node in reversed(unit.nodes[:-1]):
        last.graph.erase_node(node)
