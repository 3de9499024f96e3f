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


def _for_each_axis(value: Any, rank: int) -> Shape:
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
    stride, dilation = _for_each_axis(stride, rank), _for_each_axis(dilation, rank)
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
        groups = _for_each_axis([groups], 1)[0]
    padding, output_padding = _for_each_axis(padding, rank), _for_each_axis(output_padding, rank)
    return Geometry(stride, padding, dilation, transposed, output_padding, groups), extra


class _Function:
    """Stands in for one of PyTorch's, which gets the calls that Convoy declines."""

    def __init__(self, original: Callable[..., torch.Tensor], rank: int) -> None:
        self._original, self._rank = original, rank
        self.__name__ = self.__qualname__ = original.__name__
        self.__doc__ = f"As torch.nn.functional.{self.__name__}."

    def __reduce__(self) -> str:
        """It is pickled and copied by its name, as a function is."""
        return self.__name__

    def _try(
        self, x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None, *sizes: Any
    ) -> torch.Tensor | None:
        """Gives None for a call that is PyTorch's."""
        try:
            if not torch.compiler.is_compiling():
                _autograd.require_plain(x, w, bias)
                return self._convolve(_autograd.convolution, x, w, bias, sizes)
            if not is_capturing() and _operators.can_take(x, w, bias):
                return self._convolve(_operators.convolution, x, w, bias, sizes)
            count_once(
                "a compiled call has a complex or nested tensor, a subclass, or a transform of torch.func"
            )
        except Declined as reason:
            if not isinstance(x, torch.fx.Proxy):  # a trace computes nothing
                count_once(reason.args[0])
        return None

    def _convolve(
        self,
        run: Callable[..., torch.Tensor],
        x: torch.Tensor,
        w: torch.Tensor,
        bias: torch.Tensor | None,
        sizes: Sequence[Any],
    ) -> torch.Tensor:
        """Brings a call to the form of torch.convolution, and runs it or declines."""
        if x is None or w is None:
            raise Declined("a tensor is missing")
        is_batched = x.ndim == self._rank + 2
        if w.ndim != self._rank + 2 or not (is_batched or x.ndim == self._rank + 1):
            raise Declined("a tensor has the wrong number of axes")
        geometry, extra = read_geometry(w, sizes)
        if torch._C._is_any_autocast_enabled():
            x, w = cast_for_autocast(x), cast_for_autocast(w)
            bias = None if bias is None else cast_for_autocast(bias)
        if not is_batched:
            x = x.unsqueeze(0)
        y = run(torch.nn.functional.pad(x, extra) if extra else x, w, bias, geometry)
        return y if is_batched else y.squeeze(0)


class _Convolution(_Function):
    def __call__(
        self,
        input: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> torch.Tensor:
        y = self._try(input, weight, bias, stride, padding, dilation, False, 0, groups)
        return self._original(input, weight, bias, stride, padding, dilation, groups) if y is None else y


class _TransposedConvolution(_Function):
    def __call__(
        self,
        input: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
    ) -> torch.Tensor:
        y = self._try(input, weight, bias, stride, padding, dilation, True, output_padding, groups)
        if y is None:
            return self._original(input, weight, bias, stride, padding, output_padding, groups, dilation)
        return y


conv1d = _Convolution(torch.conv1d, 1)
conv2d = _Convolution(torch.conv2d, 2)
conv3d = _Convolution(torch.conv3d, 3)
conv_transpose1d = _TransposedConvolution(torch.conv_transpose1d, 1)
conv_transpose2d = _TransposedConvolution(torch.conv_transpose2d, 2)
conv_transpose3d = _TransposedConvolution(torch.conv_transpose3d, 3)

# Under PyTorch's own.
FUNCTIONS: dict[object, Callable[..., torch.Tensor]] = {
    each._original: each
    for each in (conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d)
}
