"""The convolutions of torch.nn.functional."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from convoy._problem import Shape
from convoy.torch import _autograd, _operators
from convoy.torch._plans import Geometry
from convoy.torch._runtime import Declined, count_once
from convoy.torch._tracing import is_capturing

Sizes = int | Sequence[int]


def for_each_axis(value: Any, rank: int) -> Shape:
    if type(value) is int:
        return (value,) * rank
    try:
        values = tuple(map(operator.index, value if isinstance(value, (tuple, list)) else [value]))
    except TypeError:
        raise Declined("a size is not an integer") from None
    if len(values) not in (1, rank):
        raise Declined("a size has the wrong number of values")
    return values if len(values) == rank else values * rank


def cast_for_autocast(tensor: torch.Tensor) -> torch.Tensor:
    device = tensor.device.type
    if device not in ("cpu", "cuda") or not torch.is_autocast_enabled(device):
        return tensor
    is_eligible = tensor.is_floating_point() and tensor.dtype != torch.float64
    return tensor.to(torch.get_autocast_dtype(device)) if is_eligible else tensor


def read_geometry(w: torch.Tensor, sizes: Sequence[Any]) -> tuple[Geometry, list[int]]:
    """`sizes` are in Geometry's order, as a caller gave them.

    Also gives the padding that x needs beyond the geometry's, as for "same" and an even filter. That is
    for torch.nn.functional.pad, and is empty if there is none.
    """
    stride, padding, dilation, transposed, output_padding, groups = sizes
    rank = w.ndim - 2
    stride, dilation = for_each_axis(stride, rank), for_each_axis(dilation, rank)
    extra = []
    if isinstance(padding, str) and not transposed:
        if padding == "same" and max(stride) == 1 and min(dilation) > 0:
            totals = [(taps - 1) * gap for taps, gap in zip(w.shape[2:], dilation, strict=True)]
            padding = [total // 2 for total in totals]
            if max([total % 2 for total in totals]) > 0:
                extra = [amount for total in totals[::-1] for amount in (0, total % 2)]
        elif padding == "valid":
            padding = 0
    if not isinstance(groups, int):
        groups = for_each_axis([groups], 1)[0]
    padding, output_padding = for_each_axis(padding, rank), for_each_axis(output_padding, rank)
    return Geometry(stride, padding, dilation, transposed, output_padding, groups), extra


def _convolve(
    run: Callable[..., torch.Tensor],
    rank: int,
    x: torch.Tensor,
    w: torch.Tensor,
    bias: torch.Tensor | None,
    sizes: Sequence[Any],
) -> torch.Tensor:
    """Brings a call to the form of torch.convolution, and runs it or declines."""
    if x is None or w is None:
        raise Declined("a tensor is missing")
    is_batched = x.ndim == rank + 2
    if w.ndim != rank + 2 or not (is_batched or x.ndim == rank + 1):
        raise Declined("a tensor has the wrong number of axes")
    geometry, extra = read_geometry(w, sizes)
    if torch._C._is_any_autocast_enabled():
        x, w = cast_for_autocast(x), cast_for_autocast(w)
        bias = None if bias is None else cast_for_autocast(bias)
    if not is_batched:
        x = x.unsqueeze(0)
    y = run(torch.nn.functional.pad(x, extra) if extra else x, w, bias, geometry)
    return y if is_batched else y.squeeze(0)


def _call(
    original: Callable[..., torch.Tensor],
    rank: int,
    transposed: bool,
    x: torch.Tensor,
    w: torch.Tensor,
    bias: torch.Tensor | None,
    *given: Any,
) -> torch.Tensor:
    """`given` are in the order of `original`, which gets the calls that Convoy declines."""
    if transposed:
        stride, padding, output_padding, groups, dilation = given
    else:
        (stride, padding, dilation, groups), output_padding = given, 0
    sizes = stride, padding, dilation, transposed, output_padding, groups
    try:
        if not torch.compiler.is_compiling():
            _autograd.require_plain(x, w, bias)
            return _convolve(_autograd.convolution, rank, x, w, bias, sizes)
        if not is_capturing() and _operators.can_take(x, w, bias):
            return _convolve(_operators.convolution, rank, x, w, bias, sizes)
        count_once("a compiled call has a complex or nested tensor, a subclass, or a transform of torch.func")
    except Declined as reason:
        if not isinstance(x, torch.fx.Proxy):  # a trace computes nothing
            count_once(reason.args[0])
    return original(x, w, bias, *given)


def conv1d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> torch.Tensor:
    """As torch.nn.functional.conv1d."""
    return _call(torch.conv1d, 1, False, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> torch.Tensor:
    """As torch.nn.functional.conv2d."""
    return _call(torch.conv2d, 2, False, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> torch.Tensor:
    """As torch.nn.functional.conv3d."""
    return _call(torch.conv3d, 3, False, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> torch.Tensor:
    """As torch.nn.functional.conv_transpose1d."""
    sizes = (stride, padding, output_padding, groups, dilation)
    return _call(torch.conv_transpose1d, 1, True, input, weight, bias, *sizes)


def conv_transpose2d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> torch.Tensor:
    """As torch.nn.functional.conv_transpose2d."""
    sizes = (stride, padding, output_padding, groups, dilation)
    return _call(torch.conv_transpose2d, 2, True, input, weight, bias, *sizes)


def conv_transpose3d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> torch.Tensor:
    """As torch.nn.functional.conv_transpose3d."""
    sizes = (stride, padding, output_padding, groups, dilation)
    return _call(torch.conv_transpose3d, 3, True, input, weight, bias, *sizes)


FUNCTIONS: dict[object, Callable[..., torch.Tensor]] = {
    torch.conv1d: conv1d,
    torch.conv2d: conv2d,
    torch.conv3d: conv3d,
    torch.conv_transpose1d: conv_transpose1d,
    torch.conv_transpose2d: conv_transpose2d,
    torch.conv_transpose3d: conv_transpose3d,
}
