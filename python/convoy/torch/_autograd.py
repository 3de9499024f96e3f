"""Derivatives of any order. A convolution is linear in x and in w, so each is made of the same three passes."""

from typing import Any

import torch
from torch.autograd import forward_ad

from convoy._stats import count_fallback
from convoy.torch import _passes
from convoy.torch._passes import Gradients, Wanted
from convoy.torch._plans import Geometry
from convoy.torch._race import SLOWER
from convoy.torch._runtime import Declined, count_once

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether its values lie at its address."""
    return (
        type(tensor) in PLAIN_TYPES
        and torch._C._has_storage(tensor)
        and not tensor.is_nested
        and not tensor.is_neg()
    )


def require_plain(*tensors: torch.Tensor | None) -> None:
    """Declines unless the tensors are plain, and nothing else must see the call."""
    for tensor in tensors:
        if tensor is None or is_plain(tensor):
            continue
        if type(tensor) not in PLAIN_TYPES:
            raise Declined(f"an argument is a {type(tensor).__name__}")
        raise Declined("a tensor is sparse, opaque, nested, batched or lazily negated")
    if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        raise Declined("forward-mode differentiation or a transform of torch.func is active")
    if torch._C._len_torch_dispatch_stack() or torch._C._is_tracing():
        raise Declined("a dispatch mode or torch.jit.trace is active")


def convolution(
    x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None, geometry: Geometry
) -> torch.Tensor:
    """Takes plain tensors, and may raise Declined."""
    if _passes.is_wholly_lost(x, w, geometry):  # PyTorch's own autograd is quicker than one in Python
        count_fallback(SLOWER)
        with torch._C.DisableTorchFunction():
            return torch.convolution(x, w, bias, *geometry)
    if torch.is_grad_enabled() and (
        w.requires_grad or x.requires_grad or (bias is not None and bias.requires_grad)
    ):
        y: torch.Tensor = Convolution.apply(x, w, bias, geometry)
        return y
    return _passes.forward(x, w, bias, geometry)


def gradients(
    dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, wanted: Wanted
) -> Gradients:
    """Takes plain tensors, and may raise Declined."""
    run = _Gradients.apply if torch.is_grad_enabled() else _passes.backward
    return run(dy, x, w, geometry, wanted)


def _convolution_anywhere(x: torch.Tensor, w: torch.Tensor, geometry: Geometry) -> torch.Tensor:
    try:
        require_plain(x, w)
        return convolution(x, w, None, geometry)
    except Declined as reason:
        count_once(str(reason))
    return torch.convolution(x, w, None, *geometry)


def _gradients_anywhere(
    dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, wanted: Wanted
) -> Gradients:
    if not torch.compiler.is_compiling():
        try:
            require_plain(dy, x, w)
            return gradients(dy, x, w, geometry, wanted)
        except Declined as reason:
            count_once(str(reason))
    return _passes.backward_in_pytorch(dy, x, w, geometry, wanted)


def _will_be_used(node: Any) -> bool:
    try:
        return node is not None and torch._C._will_engine_execute_node(node)
    except RuntimeError:  # for a leaf that torch.autograd.grad asks for, and outside a backward pass
        return True


def _find_wanted(ctx: Any) -> Wanted:
    """For the first three inputs. needs_input_grad tells which have gradients, not which this pass asks for."""
    wanted = ctx.needs_input_grad[:3]
    if not torch.compiler.is_compiling():
        wanted = [_will_be_used(node) for node, _ in ctx.next_functions] + [False]  # there may be no bias
    return wanted[0], wanted[1], wanted[2]


class Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None, geometry: Geometry
    ) -> torch.Tensor:
        ctx.save_for_backward(x, w)
        ctx.geometry = geometry
        return _passes.forward(x, w, bias, geometry)

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        x, w = ctx.saved_tensors
        return *_gradients_anywhere(dy, x, w, ctx.geometry, _find_wanted(ctx)), None


class _Gradients(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor, geometry: Geometry, wanted: Wanted
    ) -> Gradients:
        ctx.save_for_backward(dy, x, w)
        ctx.geometry = geometry
        ctx.set_materialize_grads(False)
        return _passes.backward(dy, x, w, geometry, wanted)

    @staticmethod
    def backward(
        ctx: Any, of_dx: torch.Tensor | None, of_dw: torch.Tensor | None, of_dbias: torch.Tensor | None
    ) -> tuple[torch.Tensor | None, ...]:
        dy, x, w = ctx.saved_tensors
        wants_dy, wants_x, wants_w = _find_wanted(ctx)
        terms = []
        if wants_dy and of_dx is not None:
            terms.append(_convolution_anywhere(of_dx, w, ctx.geometry))
        if wants_dy and of_dw is not None:
            terms.append(_convolution_anywhere(x, of_dw, ctx.geometry))
        if wants_dy and of_dbias is not None:
            terms.append(of_dbias.reshape(-1, *[1] * (dy.dim() - 2)).expand_as(dy))
        of_x = of_w = None
        if wants_x and of_dw is not None:
            of_x = _gradients_anywhere(dy, x, of_dw, ctx.geometry, (True, False, False))[0]
        if wants_w and of_dx is not None:
            of_w = _gradients_anywhere(dy, of_dx, w, ctx.geometry, (False, True, False))[1]
        return sum(terms[1:], terms[0]) if terms else None, of_x, of_w, None, None
