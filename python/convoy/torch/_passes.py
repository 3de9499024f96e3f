"""torch.convolution and its gradients on plain tensors, below autograd. Both functions may raise Declined."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch

from convoy._problem import Pass
from convoy._stats import count_fallback
from convoy.torch._formats import dense_view, gives_channels_last
from convoy.torch._plans import Geometry, Plan, aligned, check_layer, key_of, view_of
from convoy.torch._race import SLOWER
from convoy.torch._runtime import Declined, current_settings

Wanted = tuple[bool, bool, bool]  # the gradients of x, w and the bias
Gradients = tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]

_MOST_PLANS = 2048
# What leads to a pass, beyond what leads to PyTorch's own. No kernel's speed makes up for it.
_PYTHON_SECONDS = 50e-6

Result = TypeVar("Result")

_plans: dict[Hashable, Plan] = {}
_lost_passes: dict[Hashable, set[Pass]] = {}  # of each layer, those that PyTorch runs faster


def _find_plan(
    direction: Pass,
    x: torch.Tensor,
    w: torch.Tensor,
    third: torch.Tensor | None,
    geometry: Geometry,
    channels_last: bool | None,
    has_bias: bool,
) -> Plan:
    """`third` is the bias in the forward pass, and the gradient of y in the others."""
    settings = current_settings(x.device)
    key = (direction, key_of(x), key_of(w), key_of(third), geometry, channels_last, has_bias, settings)
    if plan := _plans.get(key):
        return plan
    bias, dy = (third, None) if direction == Pass.FORWARD else (None, third)
    shape = check_layer(x, w, bias, geometry)
    if dy is not None and (dy.shape, dy.dtype, dy.device) != (shape, x.dtype, x.device):
        raise Declined("the gradient does not match the result")
    if channels_last is None:
        channels_last = gives_channels_last(x, w, geometry)
    if dy is None:
        views = (view_of(x), view_of(w), dense_view(x, shape, channels_last))
    elif direction == Pass.BACKWARD_DATA:
        views = (dense_view(x, x.shape, channels_last), view_of(w), view_of(dy))
    else:  # autograd would copy a gradient that is not laid out as its weight
        views = (view_of(x), view_of(torch.empty_like(w, device="meta")), view_of(dy))
    if len(_plans) >= _MOST_PLANS:  # to start again is cheap, since the library has a cache of its own
        _plans.clear()
        _lost_passes.clear()
    _plans[key] = plan = Plan(direction, geometry, views, settings, has_bias=has_bias)
    return plan


def _address(tensor: torch.Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def _key_of_layer(x: torch.Tensor, w: torch.Tensor, geometry: Geometry) -> Hashable:
    return key_of(x), key_of(w), geometry, current_settings(x.device)


def _run_faster(
    plan: Plan,
    layer: tuple[torch.Tensor, torch.Tensor, Geometry],
    on_convoy: Callable[[], Result],
    on_pytorch: Callable[[], Result],
) -> Result:
    if not (race := plan.race):
        return on_convoy()

    def rival() -> Result:
        with torch._C.DisableTorchFunction():  # or `enabled` would hand the call back
            return on_pytorch()

    if race.is_due():
        race.run(on_convoy, rival, _PYTHON_SECONDS)
    if not race.is_lost:
        return on_convoy()
    _lost_passes.setdefault(_key_of_layer(*layer), set()).add(plan.direction)
    count_fallback(SLOWER)
    return rival()


def is_wholly_lost(x: torch.Tensor, w: torch.Tensor, geometry: Geometry) -> bool:
    """Whether PyTorch has proved faster in every pass that this call may lead to."""
    lost = _lost_passes and _lost_passes.get(_key_of_layer(x, w, geometry))
    if not lost or Pass.FORWARD not in lost:
        return False
    return not torch.is_grad_enabled() or (
        (not x.requires_grad or Pass.BACKWARD_DATA in lost)
        and (not w.requires_grad or Pass.BACKWARD_FILTER in lost)
    )


def forward(
    x: torch.Tensor,
    w: torch.Tensor,
    bias: torch.Tensor | None,
    geometry: Geometry,
    channels_last: bool | None = None,
) -> torch.Tensor:
    """The result has PyTorch's memory format, unless `channels_last` says which."""
    x, w, bias = aligned(x), aligned(w), None if bias is None else aligned(bias.contiguous())
    plan = _find_plan(Pass.FORWARD, x, w, bias, geometry, channels_last, bias is not None)
    return _run_faster(
        plan,
        (x, w, geometry),
        lambda: plan.run(x, x=x.data_ptr(), w=w.data_ptr(), bias=_address(bias)),
        lambda: plan.as_result(torch.convolution(x, w, bias, *geometry)),
    )


def backward_in_pytorch(
    dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, wanted: Wanted
) -> tuple[Any, Any, Any]:
    """Those that are not wanted are None."""
    dx, dw, dbias = torch.ops.aten.convolution_backward.default(dy, x, w, dy.shape[1:2], *geometry, wanted)
    return dx if wanted[0] else None, dw if wanted[1] else None, dbias if wanted[2] else None


def _data_gradient(
    dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, channels_last: bool | None
) -> torch.Tensor:
    plan = _find_plan(Pass.BACKWARD_DATA, x, w, dy, geometry, channels_last, False)
    return _run_faster(
        plan,
        (x, w, geometry),
        lambda: plan.run(x, dy=dy.data_ptr(), w=w.data_ptr()),
        lambda: plan.as_result(backward_in_pytorch(dy, x, w, geometry, (True, False, False))[0]),
    )


def _filter_gradients(
    dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, has_bias: bool
) -> tuple[torch.Tensor, torch.Tensor | None]:
    plan = _find_plan(Pass.BACKWARD_FILTER, x, w, dy, geometry, False, has_bias)

    def on_convoy() -> tuple[torch.Tensor, torch.Tensor | None]:
        dbias = dy.new_empty(dy.shape[1]) if has_bias else None
        return plan.run(w, x=x.data_ptr(), dy=dy.data_ptr(), bias_gradient=_address(dbias)), dbias

    def on_pytorch() -> tuple[torch.Tensor, torch.Tensor | None]:
        _, dw, dbias = backward_in_pytorch(dy, x, w, geometry, (False, True, has_bias))
        return plan.as_result(dw), dbias

    return _run_faster(plan, (x, w, geometry), on_convoy, on_pytorch)


def backward(
    dy: torch.Tensor,
    x: torch.Tensor,
    w: torch.Tensor,
    geometry: Geometry,
    wanted: Wanted,
    channels_last: bool | None = None,
) -> Gradients:
    """`channels_last` is as for the forward pass, and applies to the gradient of x."""
    dy, x, w = aligned(dy), aligned(x), aligned(w)
    dx = dw = dbias = None
    if wanted[0]:
        dx = _data_gradient(dy, x, w, geometry, channels_last)
    if wanted[1]:
        dw, dbias = _filter_gradients(dy, x, w, geometry, wanted[2])
    elif wanted[2]:
        dbias = dy.sum((0, *range(2, dy.dim())))
    return dx, dw, dbias
