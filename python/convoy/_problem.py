"""Describes a layer to the library, for NumPy and PyTorch alike. The numbers are those of convoy.h."""

import enum
import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar, get_args

from convoy import _native
from convoy._errors import InvalidError

Shape = tuple[int, ...]
Problem = dict[str, object]  # the fields of a convoy_problem
Activation = Literal["identity", "relu", "relu6", "leaky_relu", "gelu", "gelu_tanh", "silu", "hard_swish"]

ACTIVATIONS: dict[str, int] = {name: number for number, name in enumerate(get_args(Activation))}
DTYPES = {"float32": 1, "float16": 2, "bfloat16": 3, "float64": 4, "int8": 5, "uint8": 6, "int32": 7}

STRIDED = 2
_Value = TypeVar("_Value")


class Pass(enum.IntEnum):
    FORWARD = 0
    BACKWARD_DATA = 1
    BACKWARD_FILTER = 2


class View(NamedTuple):
    """All of a tensor but its address. Axes are in channels-first order, and strides count elements."""

    shape: Shape
    strides: Shape
    dtype: str


class Layer(NamedTuple):
    """What the tensors do not tell of a convolution. Each tuple has a value for each spatial axis."""

    stride: Shape
    pad_begin: Shape
    pad_end: Shape
    dilation: Shape
    transposed: bool
    output_padding: Shape
    groups: int


def look_up(argument: str, name: str, table: Mapping[str, _Value]) -> _Value:
    if name not in table:
        raise InvalidError(f"{argument} is {name!r}, but must be one of: {', '.join(table)}")
    return table[name]


def switch(flag: bool | None) -> int:
    """An enum convoy_switch."""
    return 0 if flag is None else 1 if flag else -1


def dense_strides(shape: Sequence[int], channels_last: bool = False) -> Shape:
    extents = [max(extent, 1) for extent in shape]
    if not channels_last:
        return tuple(math.prod(extents[axis + 1 :]) for axis in range(len(extents)))
    batch, *spatial, channel = dense_strides([extents[0], *extents[2:], extents[1]])
    return (batch, channel, *spatial)


def with_same_padding(layer: Layer, in_size: Shape, filter_size: Shape) -> Layer:
    """ONNX's SAME_UPPER: y's size is x's divided by the stride and rounded up, or if transposed, times it."""
    totals = []
    axes = zip(in_size, filter_size, layer.stride, layer.dilation, layer.output_padding, strict=True)
    for size, taps, step, gap, extra in axes:
        span = (taps - 1) * gap + 1
        totals.append(span + extra - step if layer.transposed else span - 1 - (size - 1) % step)
    begin = tuple(max(total, 0) // 2 for total in totals)
    end = tuple((max(total, 0) + 1) // 2 for total in totals)  # an odd one out goes after
    if layer.transposed:  # a filter that is shorter than the stride leaves y's end unreached
        extras = (extra - min(total, 0) for extra, total in zip(layer.output_padding, totals, strict=True))
        layer = layer._replace(output_padding=tuple(extras))
    return layer._replace(pad_begin=begin, pad_end=end)


def check_shapes(layer: Layer, x: Shape, w: Shape) -> None:
    """What the library cannot see."""
    if len(x) != len(w):
        raise InvalidError(f"x has {len(x)} axes and w has {len(w)}, but they must have as many")
    for name, values in (("stride", layer.stride), ("dilation", layer.dilation), ("groups", [layer.groups])):
        if min(values) < 1:  # the library would take 0 for 1
            raise InvalidError(f"{name} is {min(values)}, but must be at least 1")
    in_channels = w[0] if layer.transposed else w[1] * layer.groups
    if x[1] != in_channels:
        raise InvalidError(
            f"x has {x[1]} channels, but w of shape {w} with groups={layer.groups} takes {in_channels}"
        )


def _out_channels(layer: Layer, w: Shape) -> int:
    return w[1] * layer.groups if layer.transposed else w[0]


def _describe_shapes(layer: Layer, x: Shape, w: Shape) -> Problem:
    return {
        **layer._asdict(),
        "spatial_rank": len(w) - 2,
        "batch": x[0],
        "in_channels": x[1],
        "out_channels": _out_channels(layer, w),
        "in_size": x[2:],
        "filter_size": w[2:],
    }


def output_shape(layer: Layer, x: Shape, w: Shape) -> Shape:
    """Checks a layer, and gives the shape of its y."""
    check_shapes(layer, x, w)
    size = _native.output_size({**_describe_shapes(layer, x, w), "dtype": DTYPES["float32"]})
    return (x[0], _out_channels(layer, w), *size[: len(w) - 2])


def describe(direction: Pass, layer: Layer, x: View, w: View, y: View, /, **epilogue: object) -> Problem:
    """One pass of a layer that output_shape has checked. A gradient takes the place of its tensor."""
    problem = {**_describe_shapes(layer, x.shape, w.shape), **epilogue}
    problem |= {"pass": direction, "dtype": DTYPES[x.dtype]}
    for name, view in (("x", x), ("w", w), ("y", y)):
        problem |= {f"{name}_layout": STRIDED, f"{name}_strides": view.strides}
        problem[f"{name}_dtype"] = DTYPES[view.dtype]
    return problem
