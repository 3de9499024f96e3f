"""torch.convolution and its gradients on plain tensors, below autograd. Both functions may raise Declined."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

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
_PYTHON_SECONDS = (
    50e-6  # that lead to a pass, beyond those of PyTorch's own: no kernel's speed makes up for them
)

Result = TypeVar("Result")

_plans: dict[Hashable, Plan] = {}
_lost_passes: dict[Hashable, set[Pass]] = {}  # of each layer, those that PyTorch runs faster


def _remember(key: Hashable, plan: Plan) -> Plan:
    """A full cache starts again. That is cheap, since the library has a cache of its own behind it."""
    if len(_plans) >= _MOST_PLANS:
        _plans.clear()
        _lost_passes.clear()
    _plans[key] = plan
    return plan


def _address(tensor: torch.Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def _key_of_layer(x: torch.Tensor, w: torch.Tensor, geometry: Geometry) -> Hashable:
    return key_of(x), key_of(w), geometry, current_settings(x)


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
    settings = current_settings(x)
    key = (Pass.FORWARD, key_of(x), key_of(w), key_of(bias), geometry, channels_last, settings)
    plan = _plans.get(key)
    if plan is None:
        shape = check_layer(x, w, bias, geometry)
        if channels_last is None:
            channels_last = gives_channels_last(x, w, geometry)
        views = (view_of(x), view_of(w), dense_view(x, shape, channels_last))
        plan = _remember(key, Plan(Pass.FORWARD, geometry, views, settings, has_bias=bias is not None))

    def on_convoy() -> torch.Tensor:
        y = plan.new_result(x)
        plan.run(x=x.data_ptr(), w=w.data_ptr(), out=y.data_ptr(), bias=_address(bias))
        return y

    def on_pytorch() -> torch.Tensor:
        return plan.as_result(torch.convolution(x, w, bias, *geometry))

    return _run_faster(plan, (x, w, geometry), on_convoy, on_pytorch)


def _plan_gradient(
    direction: Pass,
    dy: torch.Tensor,
    x: torch.Tensor,
    w: torch.Tensor,
    geometry: Geometry,
    channels_last: bool | None,
    has_bias: bool = False,
) -> Plan:
    settings = current_settings(x)
    key = (direction, key_of(x), key_of(w), key_of(dy), geometry, channels_last, has_bias, settings)
    if plan := _plans.get(key):
        return plan
    if (dy.shape, dy.dtype, dy.device) != (check_layer(x, w, None, geometry), x.dtype, x.device):
        raise Declined("the gradient does not match the result")
    if direction == Pass.BACKWARD_FILTER:  # autograd would copy a gradient that is not laid out as its weight
        views = (view_of(x), view_of(torch.empty_like(w, device="meta")), view_of(dy))
    else:
        if channels_last is None:
            channels_last = gives_channels_last(x, w, geometry)
        views = (dense_view(x, x.shape, channels_last), view_of(w), view_of(dy))
    return _remember(key, Plan(direction, geometry, views, settings, has_bias=has_bias))


def _pytorchs_gradients(
    dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, wanted: Wanted
) -> Sequence[torch.Tensor]:
    """Those that are not wanted may be anything."""
    return tuple(torch.ops.aten.convolution_backward.default(dy, x, w, dy.shape[1:2], *geometry, wanted))


def _data_gradient(
    dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, channels_last: bool | None
) -> torch.Tensor:
    plan = _plan_gradient(Pass.BACKWARD_DATA, dy, x, w, geometry, channels_last)

    def on_convoy() -> torch.Tensor:
        dx = plan.new_result(x)
        plan.run(dy=dy.data_ptr(), w=w.data_ptr(), out=dx.data_ptr())
        return dx

    def on_pytorch() -> torch.Tensor:
        return plan.as_result(_pytorchs_gradients(dy, x, w, geometry, (True, False, False))[0])

    return _run_faster(plan, (x, w, geometry), on_convoy, on_pytorch)


def _filter_gradients(
    dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, has_bias: bool
) -> tuple[torch.Tensor, torch.Tensor | None]:
    plan = _plan_gradient(Pass.BACKWARD_FILTER, dy, x, w, geometry, None, has_bias)

    def on_convoy() -> tuple[torch.Tensor, torch.Tensor | None]:
        dw, dbias = plan.new_result(w), dy.new_empty(dy.shape[1]) if has_bias else None
        plan.run(x=x.data_ptr(), dy=dy.data_ptr(), out=dw.data_ptr(), bias_gradient=_address(dbias))
        return dw, dbias

    def on_pytorch() -> tuple[torch.Tensor, torch.Tensor | None]:
        _, dw, dbias = _pytorchs_gradients(dy, x, w, geometry, (False, True, has_bias))
        return plan.as_result(dw), dbias if has_bias else None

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


def backward_in_pytorch(
    dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, wanted: Wanted
) -> Gradients:
    gradients = _pytorchs_gradients(dy, x, w, geometry, wanted)
    dx, dw, dbias = (gradient if keep else None for gradient, keep in zip(gradients, wanted, strict=True))
    return dx, dw, dbias
