"""Says a node of PyTorch's in the operations of Convoy's graphs, or declines with the reason.

A rule has the node's example and then the arguments of PyTorch's function. Dynamo has run that function on fake
tensors, so most calls that make no sense never get here.
"""

import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch.nn import functional

from convoy._graph import MAX_RANK, Coordinates, Op, PadMode, ResizeMode
from convoy._problem import ACTIVATIONS, Activation
from convoy.torch._functional import for_each_axis, read_geometry
from convoy.torch._fusion.aliases import is_view
from convoy.torch._fusion.nodes import example_of, name_of, need_example, nodes_in
from convoy.torch._fusion.symbols import Size, size_of
from convoy.torch._runtime import Declined

_END = 2**62


class Operand(NamedTuple):
    """A node's value. A weight may become a constant, whatever its shape."""

    node: fx.Node
    is_weight: bool = False
    dtype: torch.dtype | None = None  # that autocast gives it


class Like(NamedTuple):
    """An input that has only a shape."""

    sizes: tuple[Size, ...]


class Expression(NamedTuple):
    operation: Op
    inputs: tuple["Term", ...]
    fields: dict[str, Hashable]


Term = Expression | Operand | Like | float | None
Rule = Callable[..., Term]

_RULES: dict[str, Rule] = {}


def _rule(*names: str) -> Callable[[Rule], Rule]:
    """Also for their forms in place."""

    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _apply(operation: Op, *inputs: Any, **fields: Any) -> Expression:
    _require(not nodes_in(tuple(fields.values())), "a parameter is computed during the call")
    return Expression(
        operation, tuple(Operand(each) if isinstance(each, fx.Node) else each for each in inputs), fields
    )


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise Declined(reason)


def _weights(*nodes: Any) -> list[Term]:
    return [None if node is None else Operand(node, is_weight=True) for node in nodes]


def _fixed(sizes: Sequence[Any]) -> tuple[int, ...]:
    found = tuple(map(size_of, sizes))
    _require(all(isinstance(size, int) for size in found), "a number of channels varies")
    return found


def _axis(dim: Any, rank: int) -> int:
    _require(isinstance(dim, int) and rank > 0, "an axis is no plain number")
    return int(dim) % rank


def _keywords_of(node: fx.Node) -> dict[str, Any]:
    """PyTorch also takes NumPy's names."""
    return {
        {"axis": "dim", "keepdims": "keepdim"}.get(name, name): value for name, value in node.kwargs.items()
    }


def _shaped_as(result: Tensor, x: Any) -> Expression:
    return _apply(Op.RESHAPE, x, Like(tuple(map(size_of, result.shape))))


# ---- Convolutions ----


def _layer(operation: Op, result: Tensor, x: Any, w: Any, bias: Any, **fields: Any) -> Expression:
    operands = Operand(x, dtype=result.dtype), Operand(w, is_weight=True, dtype=result.dtype)
    return _apply(operation, *operands, None if bias is None else Operand(bias, is_weight=True), **fields)


def _convolution(result: Tensor, x: Any, w: Any, bias: Any, *sizes: Any) -> Expression:
    _require(need_example(x).dim() == need_example(w).dim(), "the input has no batch")
    geometry, extra = read_geometry(torch.empty(_fixed(need_example(w).shape), device="meta"), sizes)
    axes = zip(geometry.output_padding, geometry.stride, geometry.dilation, strict=True)
    is_valid = all(0 <= more < max(stride, gap) and min(stride, gap) > 0 for more, stride, gap in axes)
    _require(is_valid and geometry.groups > 0, "PyTorch refuses its geometry")
    layer = geometry.as_layer()
    if extra:
        layer = layer._replace(pad_end=tuple(map(sum, zip(layer.pad_end, extra[::-2], strict=True))))
    return _layer(Op.CONVOLUTION, result, x, w, bias, **layer._asdict())


@_rule("conv1d", "conv2d", "conv3d")
def _plain(
    result: Tensor,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Any = 1,
) -> Term:
    return _convolution(result, input, weight, bias, stride, padding, dilation, False, 0, groups)


@_rule("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def _transposed(
    result: Tensor,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: Any = 1,
    dilation: Any = 1,
) -> Term:
    return _convolution(result, input, weight, bias, stride, padding, dilation, True, output_padding, groups)


def _own_operator(result: Tensor, x: Any, w: Any, bias: Any, *layer: Any) -> Term:
    return _convolution(result, x, w, bias, *layer[:-1])


@_rule("linear")
def _linear(result: Tensor, input: Any, weight: Any, bias: Any = None) -> Term:
    is_usual = need_example(weight).dim() == 2 and (
        bias is None or need_example(bias).shape == result.shape[-1:]
    )
    _require(is_usual and result.dim() < MAX_RANK, "its weight is no matrix, or its bias no vector")
    return _layer(Op.MATRIX_PRODUCT, result, input, weight, bias)


# ---- Norms ----


def check_norm_types(x: Any, *weights: Any) -> None:
    types, own = {need_example(each).dtype for each in weights if each is not None}, need_example(x).dtype
    _require(
        types <= {own} or (types == {torch.float32} and own.itemsize == 2), "its weights have another type"
    )


def _batch_norm(
    result: Tensor,
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: Any = False,
    momentum: Any = 0.1,
    eps: Any = 1e-5,
) -> Term:
    _require(
        training is False and running_mean is not None and running_var is not None,
        "it takes its statistics from the batch",
    )
    check_norm_types(input, running_mean, running_var, weight, bias)
    return _apply(Op.BATCH_NORM, input, *_weights(weight, bias, running_mean, running_var), epsilon=eps)


def _instance_norm(
    result: Tensor,
    input: Any,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: Any = True,
    momentum: Any = 0.1,
    eps: Any = 1e-5,
) -> Term:
    if use_input_stats is False:
        return _batch_norm(result, input, running_mean, running_var, weight, bias, eps=eps)
    _require(running_mean is None and running_var is None, "it updates running statistics")
    return _group_norm(result, input, 0, weight, bias, eps)


@_rule("group_norm")
def _group_norm(
    result: Tensor, input: Any, num_groups: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Term:
    check_norm_types(input, weight, bias)
    return _apply(Op.GROUP_NORM, input, *_weights(weight, bias), groups=num_groups, epsilon=eps)


@_rule("layer_norm")
def _layer_norm(
    result: Tensor, input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Term:
    _require(isinstance(normalized_shape, Sequence), "its shape is computed during the call")
    check_norm_types(input, weight, bias)
    return _apply(Op.LAYER_NORM, input, *_weights(weight, bias), axis=-len(normalized_shape), epsilon=eps)


# ---- Arithmetic ----


def _activation(x: Any, activation: Activation, slope: Any = 0.0) -> Term:
    return _apply(Op.ACTIVATION, x, activation=ACTIVATIONS[activation], alpha=slope)


def _simple_activation(activation: Activation) -> Rule:
    return lambda result, input, inplace=False: _activation(input, activation)


_RULES.update(
    relu=_simple_activation("relu"),
    relu6=_simple_activation("relu6"),
    silu=_simple_activation("silu"),
    hardswish=_simple_activation("hard_swish"),
    sigmoid=lambda result, input: _apply(Op.SIGMOID, input),
    tanh=lambda result, input: _apply(Op.TANH, input),
    hardsigmoid=lambda result, input, inplace=False: _apply(Op.HARD_SIGMOID, input, alpha=1 / 6, beta=0.5),
    leaky_relu=lambda result, input, negative_slope=0.01, inplace=False: _activation(
        input, "leaky_relu", negative_slope
    ),
    gelu=lambda result, input, approximate="none": _activation(
        input, "gelu" if approximate == "none" else "gelu_tanh"
    ),
    clamp_min=lambda result, input, min: _clamp(result, input, min),
    clamp_max=lambda result, input, max: _clamp(result, input, None, max),
    neg=lambda result, input: _apply(Op.MULTIPLY, input, -1.0),
)


@_rule("clamp", "clip")
def _clamp(result: Tensor, input: Any, min: Any = None, max: Any = None) -> Term:
    return _apply(
        Op.CLIP, input, alpha=-math.inf if min is None else min, beta=math.inf if max is None else max
    )


@_rule("hardtanh")
def _hard_tanh(
    result: Tensor, input: Any, min_val: Any = -1.0, max_val: Any = 1.0, inplace: Any = False
) -> Term:
    """It differs from a clamp in its gradient at the bounds."""
    return (
        _activation(input, "relu6")
        if (min_val, max_val) == (0, 6)
        else _clamp(result, input, min_val, max_val)
    )


def _unexpanded(operand: Any, other: Any, result: Tensor) -> Any:
    """What the other operand would broadcast anyway."""
    is_expanded = isinstance(operand, fx.Node) and name_of(operand) in ("expand", "expand_as")
    example = example_of(other)
    is_whole = example is not None and list(map(size_of, example.shape)) == list(map(size_of, result.shape))
    return operand.all_input_nodes[0] if is_expanded and is_whole else operand


def _binary(operation: Op) -> Rule:
    def rule(result: Tensor, input: Any, other: Any, *, alpha: Any = 1) -> Term:
        _require(alpha == 1, "it has a factor")
        _require(
            all(isinstance(each, (fx.Node, int, float)) for each in (input, other)), "a number is not real"
        )
        other = _unexpanded(other, input, result)
        input = _unexpanded(input, other, result)
        return _apply(
            operation, *(each if isinstance(each, fx.Node) else float(each) for each in (input, other))
        )

    return rule


_RULES |= dict.fromkeys(("add", "iadd"), _binary(Op.ADD))
_RULES |= dict.fromkeys(("sub", "isub", "subtract"), _binary(Op.SUBTRACT))
_RULES |= dict.fromkeys(("mul", "imul", "multiply"), _binary(Op.MULTIPLY))


@_rule("truediv", "itruediv", "div", "divide")
def _divide(result: Tensor, input: Any, other: Any) -> Term:
    _require(
        isinstance(other, (int, float)) and 2**-100 < abs(other) < 2**100, "graphs divide only by numbers"
    )
    return _apply(Op.MULTIPLY, input, 1 / other)


@_rule("to", "type", "type_as", "float", "double", "bfloat16", "half", "contiguous", "clone", "detach")
def _cast(result: Tensor, input: Any, *_: Any, **__: Any) -> Term:
    return Operand(input) if need_example(input).dtype == result.dtype else _apply(Op.CAST, input)


# ---- Pools, padding and resizing ----


def _pool(
    operation: Op, rank: int, result: Tensor, x: Any, window: Any, stride: Any, padding: Any, **fields: Any
) -> Term:
    _require(result.dim() == rank + 2, "the input has no batch")
    window, stride, padding = (for_each_axis(each, rank) for each in (window, stride or window, padding))
    return _apply(
        operation, x, rank=rank, window=window, stride=stride, pad_begin=padding, pad_end=padding, **fields
    )


def _add_pools(rank: int) -> None:
    @_rule(f"max_pool{rank}d")
    def max_pool(
        result: Tensor,
        input: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: Any = False,
        return_indices: Any = False,
    ) -> Term:
        gaps = for_each_axis(dilation, rank)
        return _pool(
            Op.MAX_POOL, rank, result, input, kernel_size, stride, padding, dilation=gaps, rounding=ceil_mode
        )

    @_rule(f"avg_pool{rank}d")
    def average_pool(
        result: Tensor,
        input: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: Any = False,
        count_include_pad: Any = True,
        divisor_override: Any = None,
    ) -> Term:
        _require(divisor_override is None, "it has a divisor of its own")
        fields = {"rounding": ceil_mode, "counts_padding": count_include_pad}
        return _pool(Op.AVERAGE_POOL, rank, result, input, kernel_size, stride, padding, **fields)

    @_rule(f"adaptive_avg_pool{rank}d")
    def adaptive_average_pool(result: Tensor, input: Any, output_size: Any) -> Term:
        _require(result.dim() == rank + 2, "the input has no batch")
        return (
            _apply(Op.GLOBAL_AVERAGE_POOL, input)
            if _is_one_pixel(result)
            else _resize(result, input, ResizeMode.AREA)
        )

    @_rule(f"adaptive_max_pool{rank}d")
    def adaptive_max_pool(result: Tensor, input: Any, output_size: Any, return_indices: Any = False) -> Term:
        _require(result.dim() == rank + 2 and _is_one_pixel(result), "its result has several pixels")
        return _apply(Op.GLOBAL_MAX_POOL, input)


for _rank in (1, 2, 3):
    _add_pools(_rank)


def _is_one_pixel(result: Tensor) -> bool:
    return all(size_of(size) == 1 for size in result.shape[2:])


def _over_pixels(operation: Op) -> Rule:
    def rule(result: Tensor, input: Any, dim: Any = None, keepdim: Any = False) -> Term:
        rank = need_example(input).dim()
        axes = {_axis(each, rank) for each in (dim if isinstance(dim, Sequence) else [dim])}
        _require(rank > 2 and axes == set(range(2, rank)), "it is not over an image's pixels")
        return _shaped_as(result, _apply(operation, input))

    return rule


_RULES.update(mean=_over_pixels(Op.GLOBAL_AVERAGE_POOL), amax=_over_pixels(Op.GLOBAL_MAX_POOL))


def _resize(result: Tensor, x: Any, mode: ResizeMode, **fields: Any) -> Term:
    return _apply(Op.RESIZE, x, Like(tuple(map(size_of, result.shape[2:]))), mode=mode, **fields)


@_rule("interpolate")
def _interpolate(
    result: Tensor,
    input: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: Any = "nearest",
    align_corners: Any = None,
    recompute_scale_factor: Any = None,
    antialias: Any = False,
) -> Term:
    """PyTorch's kernels disagree on a scale that rounds to the same size or to twice it."""
    if mode == "area":
        return _resize(result, input, ResizeMode.AREA)
    _require(mode != "bicubic" and not antialias, "graphs have only nearest and linear resizing")
    scales = () if scale_factor is None or recompute_scale_factor else scale_factor
    scales = tuple(scales) if isinstance(scales, Sequence) else (scales,) * (result.dim() - 2)
    _require(
        all(isinstance(each, (int, float)) and (each < 1 or each % 1 == 0) for each in scales),
        "its scale is a fraction above 1",
    )
    if mode.startswith("nearest"):
        coordinates = Coordinates.ASYMMETRIC if mode == "nearest" else Coordinates.HALF_PIXEL
        return _resize(result, input, ResizeMode.NEAREST, coordinates=coordinates, scales=scales)
    coordinates = Coordinates.ALIGN_CORNERS if align_corners else Coordinates.HALF_PIXEL
    return _resize(result, input, ResizeMode.LINEAR, coordinates=coordinates, scales=scales)


_PAD_MODES = {
    "constant": PadMode.CONSTANT,
    "reflect": PadMode.REFLECT,
    "replicate": PadMode.EDGE,
    "circular": PadMode.WRAP,
}


@_rule("pad")
def _pad(result: Tensor, input: Any, pad: Any, mode: Any = "constant", value: Any = None) -> Term:
    rank = result.dim() - 2
    _require(isinstance(pad, Sequence) and all(isinstance(each, int) for each in pad), "its amounts vary")
    _require(0 < rank <= 3 and not any(pad[2 * rank :]), "it pads other axes than an image's pixels")
    _require(mode == "constant" or min(pad) >= 0, "it both crops and repeats")
    amounts = (*pad, *[0] * 2 * rank)[: 2 * rank]
    return _apply(
        Op.PAD,
        input,
        rank=rank,
        pad_begin=amounts[-2::-2],
        pad_end=amounts[::-2],
        mode=_PAD_MODES[mode],
        alpha=value or 0.0,
    )


# ---- Views ----


@_rule("cat", "concat", "concatenate")
def _concatenate(result: Tensor, tensors: Any, dim: Any = 0) -> Term:
    _require(isinstance(tensors, Sequence), "its parts come as one")
    _require(all(need_example(each).dim() == result.dim() for each in tensors), "a part has another rank")
    parts = (each if need_example(each).dtype == result.dtype else _apply(Op.CAST, each) for each in tensors)
    return _apply(Op.CONCATENATE, *parts, axis=dim)


@_rule("view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze")
def _reshape(result: Tensor, input: Any, *_: Any, **__: Any) -> Term:
    _require(need_example(input).dtype == result.dtype, "it reads the bits as another type")
    return _shaped_as(result, input)


@_rule("permute")
def _permute(result: Tensor, input: Any, *given: Any, dims: Any = None) -> Term:
    order = dims or (given[0] if len(given) == 1 and isinstance(given[0], Sequence) else given)
    return _apply(
        Op.TRANSPOSE, input, rank=result.dim(), order=tuple(_axis(each, result.dim()) for each in order)
    )


@_rule("transpose", "swapaxes")
def _transpose(result: Tensor, input: Any, dim0: Any, dim1: Any) -> Term:
    first, second = _axis(dim0, result.dim()), _axis(dim1, result.dim())
    return _permute(
        result, input, [{first: second, second: first}.get(axis, axis) for axis in range(result.dim())]
    )


def _piece(split: fx.Node, index: Any) -> Term:
    _require(
        name_of(split) in ("chunk", "split", "split_with_sizes") and isinstance(index, int),
        "it takes one of several results",
    )
    pieces = split.meta["example_value"]
    axis = _axis(_keywords_of(split).get("dim", split.args[2] if len(split.args) > 2 else 0), pieces[0].dim())
    lengths = _fixed([piece.shape[axis] for piece in pieces])
    begin = sum(lengths[:index])
    return _apply(Op.SLICE, split.all_input_nodes[0], axis=axis, begin=begin, end=begin + lengths[index])


@_rule("getitem")
def _index(result: Tensor, input: Any, index: Any) -> Term:
    if isinstance(input, fx.Node) and isinstance(input.meta.get("example_value"), Sequence):
        return _piece(input, index)
    items = [each for each in (index if isinstance(index, tuple) else [index]) if each is not None]
    _require(all(each is ... or type(each) in (int, slice) for each in items), "its index is no plain slice")
    term: Any = input
    axis = 0
    for item in items:
        part = slice(item, item + 1 or None) if isinstance(item, int) else item
        if part is not ... and part != slice(None):
            end = _END if part.stop is None else part.stop
            term = _apply(Op.SLICE, term, axis=axis, begin=part.start or 0, end=end, step=part.step or 1)
        axis += need_example(input).dim() - len(items) + 1 if item is ... else 1
    return _shaped_as(result, term)


# These have namesakes with other parameters.
_BY_FUNCTION: dict[object, Rule] = {
    functional.batch_norm: _batch_norm,
    functional.instance_norm: _instance_norm,
    torch.ops.convoy.convolution: _own_operator,
}


def translate(node: fx.Node) -> Term:
    """All of its operations have the type of the node's example."""
    name = name_of(node)
    rule = (_BY_FUNCTION.get(node.target) if node.op == "call_function" else None) or _RULES.get(
        name.removesuffix("_")
    )
    if not rule:
        raise Declined("graphs have no such operation")
    result = need_example(node)
    _require(result.dim() <= MAX_RANK, f"its result has more than {MAX_RANK} axes")
    _require(is_view(node) or name != "getitem", "its index is no plain slice")
    try:
        arguments = inspect.signature(rule).bind(result, *node.args, **_keywords_of(node))
    except TypeError:
        raise Declined("graphs lack one of its options") from None
    return rule(*arguments.args, **arguments.kwargs)
