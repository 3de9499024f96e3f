"""A batch norm in training, with the sum and the activation that follow it, on the CPU.

The convolution before it makes its moments while each strip is in the cache. The norm then takes one pass over
memory, and its backward pass two. It saves x, as PyTorch's does, and works the activation's input out again.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from convoy._graph import Nodes, Op
from convoy._problem import ACTIVATIONS, Activation, Shape, dense_strides
from convoy.torch._autograd import Convolution, is_plain, require_plain
from convoy.torch._graphs import TYPES, Graph, GraphPlan, Outline
from convoy.torch._plans import Geometry, aligned
from convoy.torch._runtime import Declined, Settings, current_settings

_MOST_PLANS = 2048
_F32 = TYPES[torch.float32]

_FUNCTIONS: dict[Activation, Callable[..., torch.Tensor]] = {
    "relu": functional.relu,
    "relu6": functional.relu6,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "hard_swish": functional.hardswish,
}

Tensors = Sequence[torch.Tensor | None]
# Adds nodes to a graph that has its inputs, where 0 stands for one that is absent. Gives the outputs.
Builder = Callable[..., tuple[int, ...]]


class Norm(NamedTuple):
    """With a residual, the activation is at most a ReLU, whose derivative shows in the result."""

    epsilon: float
    activation: Activation = "identity"
    slope: float = 0.0

    def activate(self, x: torch.Tensor) -> torch.Tensor:
        if self.activation == "leaky_relu":
            return functional.leaky_relu(x, self.slope)
        return x if self.activation == "identity" else _FUNCTIONS[self.activation](x)


# ---- Graphs ----


def _add_convolution(nodes: Nodes, geometry: Geometry, x: int, w: int, bias: int) -> tuple[int, ...]:
    y = nodes.add(Op.CONVOLUTION, nodes[x - 1].dtype, x, w, bias, **geometry.as_layer()._asdict())
    return y, nodes.add(Op.MOMENTS, _F32, y)


def _add_moments(nodes: Nodes, _: None, x: int) -> tuple[int, ...]:
    return (nodes.add(Op.MOMENTS, _F32, x),)


def _add_bare_norm(nodes: Nodes, norm: Norm, x: int, moments: int, gain: int, shift: int) -> int:
    rows = (nodes.add(Op.SLICE, _F32, moments, begin=row, end=row + 1) for row in range(2))
    mean, variance = (nodes.add(Op.RESHAPE, _F32, row, rank=1, shape=(-1,)) for row in rows)
    return nodes.add(Op.BATCH_NORM, nodes[x - 1].dtype, x, gain, shift, mean, variance, epsilon=norm.epsilon)


def _add_norm(
    nodes: Nodes, norm: Norm, x: int, moments: int, gain: int, shift: int, residual: int
) -> tuple[int, ...]:
    y, dtype = _add_bare_norm(nodes, norm, x, moments, gain, shift), nodes[x - 1].dtype
    y = nodes.add(Op.ADD, dtype, y, residual) if residual else y
    return (nodes.add(Op.ACTIVATION, dtype, y, activation=ACTIVATIONS[norm.activation], alpha=norm.slope),)


def _add_gradients(
    nodes: Nodes, wish: tuple[Norm, bool], x: int, moments: int, gain: int, shift: int, y: int, dy: int
) -> tuple[int, ...]:
    """Gives those of x and of the parameters, and of the activation's input if that is wished for."""
    (norm, wants_inner), dtype = wish, nodes[x - 1].dtype

    def add_inner_gradient() -> int:
        if norm.activation == "identity":
            return dy
        inner = y or _add_bare_norm(nodes, norm, x, moments, gain, shift)
        return nodes.add(
            Op.ACTIVATION_GRADIENT,
            dtype,
            inner,
            dy,
            activation=ACTIVATIONS[norm.activation],
            alpha=norm.slope,
        )

    first = add_inner_gradient()
    sums = nodes.add(Op.NORM_PARAMETER_GRADIENTS, _F32, x, first, moments, epsilon=norm.epsilon)
    second = first if wants_inner else add_inner_gradient()  # which is cheaper than a trip through memory
    dx = nodes.add(Op.NORM_GRADIENT, dtype, x, second, moments, sums, gain, epsilon=norm.epsilon)
    return (dx, sums, first) if wants_inner else (dx, sums)


@functools.lru_cache(_MOST_PLANS)
def _find_plan(
    build: Builder, detail: Hashable, inputs: tuple[Any, ...], channels_last: bool, settings: Settings
) -> GraphPlan:
    """Each of `inputs` is None, or a type, a shape and strides."""
    nodes = Nodes()
    outputs = build(nodes, detail, *(nodes.add(Op.INPUT, TYPES[each[0]]) if each else 0 for each in inputs))
    of_images = dense_strides([2] * len(inputs[0][1]), channels_last)
    pairs = (Op.MOMENTS, Op.NORM_PARAMETER_GRADIENTS)
    orders: list[Shape] = [
        (1, 0) if nodes[number - 1].operation in pairs else of_images for number in outputs
    ]
    outlines = [Outline(*each[1:]) for each in inputs if each]
    return GraphPlan(Graph(nodes, outputs, settings), outlines, orders, settings)


def _run(
    build: Builder, detail: Hashable, x: torch.Tensor, *others: torch.Tensor | None, channels_last: bool
) -> list[torch.Tensor]:
    tensors = [None if each is None else aligned(each) for each in (x, *others)]
    inputs = tuple([None if each is None else (each.dtype, each.shape, each.stride()) for each in tensors])
    plan = _find_plan(build, detail, inputs, channels_last, current_settings(x.device))
    return plan.run(tuple([each.data_ptr() for each in tensors if each is not None]))


# ---- Derivatives ----


class _ConvolutionWithMoments(Convolution):
    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None, geometry: Geometry
    ) -> Any:
        y, moments = _run(_add_convolution, geometry, x, w, bias, channels_last=True)
        ctx.save_for_backward(x, w)
        ctx.geometry = geometry
        ctx.mark_non_differentiable(moments)
        return y, moments

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor, *_: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return Convolution.backward(ctx, dy)


def _differentiate_in_pytorch(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    """For a backward pass that is itself differentiated, or batched."""
    x, _, gain, shift, y = ctx.saved_tensors
    norm, wanted = ctx.norm, ctx.needs_input_grad
    if y is not None:
        dy, norm = torch.ops.aten.threshold_backward(dy, y, 0), Norm(norm.epsilon)
    is_differentiated = torch.is_grad_enabled()
    with torch.enable_grad():  # on views, so that this goes no further back and runs no hook
        views: list[Any] = [None if each is None else each.view_as(each) for each in (x, gain, shift)]
        x, gain, shift = views
        given = [each for each, is_wanted in zip(views, wanted, strict=False) if is_wanted]
        result = norm.activate(functional.batch_norm(x, None, None, gain, shift, True, eps=norm.epsilon))
    found = iter(torch.autograd.grad(result, given, dy, create_graph=is_differentiated) if given else ())
    return *(next(found) if is_wanted else None for is_wanted in wanted[:3]), dy if wanted[3] else None


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: torch.Tensor,
        gain: torch.Tensor | None,
        shift: torch.Tensor | None,
        residual: torch.Tensor | None,
        moments: torch.Tensor,
        norm: Norm,
        channels_last: bool,
    ) -> torch.Tensor:
        (y,) = _run(_add_norm, norm, x, moments, gain, shift, residual, channels_last=channels_last)
        ctx.save_for_backward(
            x, moments, gain, shift, y if residual is not None and norm.activation == "relu" else None
        )
        ctx.norm = norm
        return y

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled() or not is_plain(dy) or torch._C._len_torch_dispatch_stack():
            return *_differentiate_in_pytorch(ctx, dy), None, None, None
        x, moments, gain, shift, y = ctx.saved_tensors
        wanted = ctx.needs_input_grad
        wish = (ctx.norm, wanted[3] and y is not None)
        dx, sums, *inner = _run(
            _add_gradients, wish, x, moments, gain, shift, y, dy, channels_last=x.stride(1) == 1
        )
        dgain, dshift = map(torch.clone, sums.unbind())
        found = (dx, dgain, dshift, inner[0] if inner else dy)
        return (
            *(each if is_wanted else None for each, is_wanted in zip(found, wanted, strict=False)),
            None,
            None,
            None,
        )


def convolution_with_moments(
    x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None, geometry: Geometry
) -> tuple[torch.Tensor, torch.Tensor]:
    """y is channels-last. May raise Declined."""
    require_plain(x, w, bias)
    results: tuple[torch.Tensor, torch.Tensor] = _ConvolutionWithMoments.apply(x, w, bias, geometry)
    return results


def batch_norm(
    x: torch.Tensor,
    moments: torch.Tensor | None,
    weights: Tensors,
    residual: torch.Tensor | None,
    norm: Norm,
    momentum: float,
    channels_last: bool,
) -> torch.Tensor:
    """`weights` are the running mean and variance, the gain and the shift. May raise Declined, with nothing done."""
    require_plain(x, residual, *weights)
    mean, variance, gain, shift = weights
    count = x.numel() // x.shape[1]
    if count < 2 or (residual is not None and residual.shape != x.shape):
        raise Declined("the batch norm has too few values, or its residual broadcasts")
    if moments is None:
        (moments,) = _run(_add_moments, None, x.detach(), channels_last=True)
    if mean is not None and variance is not None:  # through `data`, since PyTorch's raises no version either
        of_mean, of_variance = moments.unbind()
        mean.data.mul_(1 - momentum).add_(of_mean, alpha=momentum)
        variance.data.mul_(1 - momentum).add_(of_variance, alpha=momentum * count / (count - 1))
    # Last, since a checkpoint's second run may stop within it.
    y: torch.Tensor = _Norm.apply(x, gain, shift, residual, moments, norm, channels_last)
    return y
