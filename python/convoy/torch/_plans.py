"""Plans for PyTorch's tensors."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import torch

from convoy import _native, _stats
from convoy._errors import InvalidError, UnsupportedError
from convoy._problem import DTYPES, Layer, Pass, Shape, View, describe, output_shape, switch
from convoy.torch._memory import new_result, workspace
from convoy.torch._race import find_race
from convoy.torch._runtime import Declined, Settings, current_stream, open_context, profiled

_EVENTS = {each: f"convoy::{each.name.lower()}" for each in Pass}


class Geometry(NamedTuple):
    """The arguments that follow the tensors in torch.convolution."""

    stride: Shape
    padding: Shape
    dilation: Shape
    transposed: bool
    output_padding: Shape
    groups: int

    def as_layer(self) -> Layer:
        return Layer(self.stride, self.padding, *self[1:])


def key_of(tensor: torch.Tensor | None) -> Hashable:
    return None if tensor is None else (tensor.shape, tensor.stride(), tensor.dtype, tensor.device)


def aligned(tensor: torch.Tensor) -> torch.Tensor:
    """The library needs each element at a multiple of its size, and a mapped file may put it anywhere."""
    return tensor.clone() if tensor.data_ptr() % tensor.itemsize else tensor


def _has_strides(tensor: torch.Tensor, strides: Shape) -> bool:
    own = tensor.stride()
    return own == strides or all(n == 1 or a == b for n, a, b in zip(tensor.shape, own, strides, strict=True))


def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def view_of(tensor: torch.Tensor) -> View:
    return View(tuple(tensor.shape), tensor.stride(), _name_of(tensor.dtype))


def check_layer(x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None, geometry: Geometry) -> Shape:
    """Gives the shape of y. Declines what Convoy cannot do, and what it could do but PyTorch forbids."""
    if x.device.type not in ("cpu", "cuda"):
        raise Declined(f"a tensor is on the device {x.device.type}")
    if not x.is_floating_point() or _name_of(x.dtype) not in DTYPES:
        raise Declined(f"a tensor is of type {x.dtype}")
    if any(t is not None and (t.dtype, t.device) != (x.dtype, x.device) for t in (w, bias)):
        raise Declined("the tensors differ in type or device")
    axes = zip(geometry.output_padding, geometry.stride, geometry.dilation, strict=True)
    if any(extra >= max(stride, dilation) for extra, stride, dilation in axes):
        raise Declined("output_padding is not smaller than the stride or the dilation")
    try:
        shape = output_shape(geometry.as_layer(), tuple(x.shape), tuple(w.shape))
    except (InvalidError, OverflowError) as error:
        raise Declined(str(error)) from None
    if bias is not None and bias.shape != shape[1:2]:
        raise Declined("the bias is not one value for each channel")
    return shape


class Plan:
    """One pass of one layer, under the settings that were in force when it was made."""

    def __init__(
        self,
        direction: Pass,
        geometry: Geometry,
        views: tuple[View, View, View],
        settings: Settings,
        has_bias: bool,
    ) -> None:
        """`views` are those of x, w and y."""
        self.direction, self._device = direction, settings.device
        try:
            self._handle, self._workspace_size = _native.plan_create(
                open_context(settings),
                describe(direction, geometry.as_layer(), *views, has_bias=has_bias),
                stream=current_stream(settings.device),
                deterministic=switch(settings.deterministic),
                allow_tf32=switch(settings.allow_tf32),
            )
        except UnsupportedError as error:
            raise Declined(str(error)) from None
        self.result = views[{Pass.BACKWARD_DATA: 0, Pass.BACKWARD_FILTER: 1, Pass.FORWARD: 2}[direction]]
        self._elements = math.prod(self.result.shape)
        self.race = find_race((direction, geometry, views, has_bias), self.result.dtype, settings)

    def as_result(self, tensor: torch.Tensor) -> torch.Tensor:
        """Itself, or a copy if it lacks the strides of this plan's result."""
        if _has_strides(tensor, self.result.strides):
            return tensor
        return new_result(tensor, self.result, self._elements).copy_(tensor)

    def run(self, like: torch.Tensor, /, **addresses: int | None) -> torch.Tensor:
        """Gives a new result. The other tensors are addresses, under the names of convoy_args."""
        out = new_result(like, self.result, self._elements)
        scratch = workspace(out, self._workspace_size) if self._workspace_size else None
        with profiled(_EVENTS[self.direction]):
            _native.plan_run(
                self._handle,
                out=out.data_ptr(),
                workspace=None if scratch is None else scratch.data_ptr(),
                workspace_size=self._workspace_size,
                stream=0 if out.is_cpu else current_stream(self._device),
                **addresses,
            )
        _stats.count_call()
        return out
