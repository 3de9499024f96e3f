"""Rules for the results of fake tensors, so that one graph serves all sizes of image and has PyTorch's formats.

To find the size of a result, PyTorch asks whether the input's is odd, or large enough for oneDNN. Dynamo guards
on each answer, and so would capture a network dozens of times. These rules give the same sizes without asking.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from convoy.torch._formats import is_channels_last, memory_format
from convoy.torch._tracing import run_while_tracing

_aten = torch.ops.aten


def _spread(values: Sequence[int], rank: int) -> list[int]:
    return list(values) * (rank // len(values))


def _new_result(x: torch.Tensor, shape: Sequence[int], channels_last: bool) -> torch.Tensor:
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=memory_format(x, channels_last))


def _convolution(x: torch.Tensor, w: torch.Tensor, bias: object, *geometry: Any) -> torch.Tensor:
    stride, padding, dilation, transposed, output_padding, groups = geometry
    axes = (_spread(each, x.dim() - 2) for each in (stride, padding, dilation, output_padding))
    shape = [x.shape[0], w.shape[1] * groups if transposed else w.shape[0]]
    for size, taps, step, pad, gap, extra in zip(x.shape[2:], w.shape[2:], *axes, strict=True):
        lost = gap * (taps - 1) + 1 - 2 * pad
        shape.append((size - 1) * step + lost + extra if transposed else (size - lost) // step + 1)
    return _new_result(x, shape, is_channels_last(x) or is_channels_last(w))


def _pool(
    rank: int,
    x: torch.Tensor,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    rounds_up: bool = False,
) -> torch.Tensor:
    axes = (_spread(each, rank) for each in (window, stride or window, padding, dilation))
    shape = list(x.shape[:-rank])
    for size, taps, step, pad, gap in zip(x.shape[-rank:], *axes, strict=True):
        last_start = size + 2 * pad - gap * (taps - 1) - 1
        if rounds_up:  # but no window starts in the padding at the end
            last_start = size + min(2 * pad - gap * (taps - 1) + step - 2, pad - 1)
        shape.append(last_start // step + 1)
    return _new_result(x, shape, x.dim() == rank + 2 and is_channels_last(x))


def _max_pool(rank: int, *args: Any) -> tuple[torch.Tensor, torch.Tensor]:
    y = _pool(rank, *args)
    return y, torch.empty_like(y, dtype=torch.int64)


def _average_pool(
    rank: int,
    x: torch.Tensor,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    rounds_up: bool = False,
    *_: object,
) -> torch.Tensor:
    y = _pool(rank, x, window, stride, padding, (1,), rounds_up)
    return y if rank == 2 else _new_result(x, y.shape, channels_last=False)


_RULES: dict[object, Callable[..., object]] = {
    _aten.convolution.default: _convolution,
    _aten.max_pool2d_with_indices.default: partial(_max_pool, 2),
    _aten.max_pool3d_with_indices.default: partial(_max_pool, 3),
    _aten.avg_pool2d.default: partial(_average_pool, 2),
    _aten.avg_pool3d.default: partial(_average_pool, 3),
}


# On so many axes, the CPU's kernels give a result that is channels-last or plain, as their input is nearest to. Their
# own rules for fake tensors say otherwise.
_SUGGEST_FORMAT: dict[object, int] = {
    **{
        getattr(_aten, f"{kind}_pad{rank}d").default: rank + 2
        for kind in ("reflection", "replication")
        for rank in (2, 3)
    },
    **dict.fromkeys((_aten.upsample_nearest3d.default, _aten._upsample_nearest_exact3d.default), 5),
    **dict.fromkeys(
        (
            _aten.native_batch_norm.default,
            _aten._native_batch_norm_legit.default,
            _aten._native_batch_norm_legit.no_stats,
        ),
        3,
    ),
}


@run_while_tracing
def keep_sizes_free() -> None:
    """Teaches the rules to the fake mode of the current trace, which no other trace uses."""
    mode: Any = torch._guards.TracingContext.get().fake_mode
    dispatch = mode.dispatch

    def dispatch_by_rules(
        function: object, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if (
            function in _RULES
            and not kwargs
            and any(isinstance(size, torch.SymInt) for size in args[0].shape)
        ):
            with mode:
                return _RULES[function](*args)
        result = dispatch(function, types, args, kwargs)
        if (
            function not in _SUGGEST_FORMAT
            or args[0].dim() != _SUGGEST_FORMAT[function]
            or not args[0].is_cpu
        ):
            return result
        with mode:
            first = result[0] if isinstance(result, tuple) else result
            first = _new_result(first, first.shape, is_channels_last(args[0]))
        return (first, *result[1:]) if isinstance(result, tuple) else first

    mode.dispatch = dispatch_by_rules
