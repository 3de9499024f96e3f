"""The operators beneath torch.nn.functional's, which torch.nn.grad and exported programs call.

Each function takes the operator's name, the object that was called, and then that call's arguments.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from convoy.torch import _autograd, _operators
from convoy.torch._formats import gives_channels_last, in_format
from convoy.torch._functional import read_geometry
from convoy.torch._plans import Geometry
from convoy.torch._runtime import Declined, count_once
from convoy.torch._tracing import is_capturing

_GEOMETRY = ("stride", "padding", "dilation", "transposed", "output_padding", "groups")
_SWITCHES = ("benchmark", "deterministic", "cudnn_enabled", "allow_tf32")  # only of _convolution
_FORWARD = ("input", "weight", "bias", *_GEOMETRY)
_BACKWARD = ("grad_output", "input", "weight", "bias_sizes", *_GEOMETRY, "output_mask")


def _in_order(names: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    rest = names[len(args) :]
    if any(name not in kwargs for name in rest) or any(name not in (*rest, *_SWITCHES) for name in kwargs):
        raise Declined("an operator's arguments are not the usual ones")
    return [*args[: len(names)], *(kwargs[name] for name in rest)]


def _read_geometry(x: torch.Tensor, w: torch.Tensor, sizes: Sequence[Any]) -> Geometry:
    if x is None or w is None or x.dim() != w.dim() or w.dim() not in (3, 4, 5):
        raise Declined("a tensor has the wrong number of axes")
    if torch._C._is_any_autocast_enabled():
        raise Declined("a low-level operator was called under autocast")
    geometry, _ = read_geometry(w, sizes)
    if not geometry.transposed and any(geometry.output_padding):
        raise Declined("a convolution that is not transposed has output_padding")
    return geometry


def convolution(name: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        x, w, bias, *sizes = _in_order(_FORWARD, args, kwargs)
        if not torch.compiler.is_compiling():
            _autograd.require_plain(x, w, bias)
            return _autograd.convolution(x, w, bias, _read_geometry(x, w, sizes))
        if not is_capturing() and _operators.can_take(x, w, bias):
            return _operators.convolution(x, w, bias, _read_geometry(x, w, sizes))
        count_once(f"a compiled call of {name} has a tensor that is not plain")
    except Declined as reason:
        count_once(reason.args[0])
    return original(*args, **kwargs)


def convolution_backward(name: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if torch.compiler.is_compiling():
        return fall_back(name, original, *args, **kwargs)
    try:
        dy, x, w, _, *sizes, wanted = _in_order(_BACKWARD, args, kwargs)
        _autograd.require_plain(dy, x, w)
        geometry = _read_geometry(x, w, sizes)
        dx, dw, dbias = _autograd.gradients(dy, x, w, geometry, (wanted[0], wanted[1], wanted[2]))
        return dx, None if dw is None else in_format(dw, gives_channels_last(x, w, geometry)), dbias
    except Declined as reason:
        count_once(reason.args[0])
    return original(*args, **kwargs)


def fall_back(name: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    count_once(f"Convoy does not stand in for this call of {name}")
    return original(*args, **kwargs)
