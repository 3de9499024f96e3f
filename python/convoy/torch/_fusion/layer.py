"""A convolution with its packed filter and its epilogue."""

from collections.abc import Callable, Hashable
from typing import Literal, NamedTuple

import torch
from torch import nn

from convoy._problem import ACTIVATIONS, DTYPES, Pass
from convoy.torch._autograd import require_plain
from convoy.torch._formats import dense_view, gives_channels_last, is_channels_last
from convoy.torch._functional import cast_for_autocast, pad_argument, read_geometry
from convoy.torch._fusion.chains import Operation
from convoy.torch._plans import Plan, check_layer, key_of, remember, view_of
from convoy.torch._runtime import Declined, Settings, current_settings

# True and False say whether the model's input would have reached this layer as channels-last.
Format = Literal["channels_last", "as_pytorch"] | bool


def _stamp(tensors: list[torch.Tensor]) -> list[tuple[int, int]]:
    return [(each.data_ptr(), 0 if each.is_inference() else each._version) for each in tensors]


def _fold(operation: Operation) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    """The scale and the bias of the epilogue, worked out in float64."""
    bias = None if operation.bias is None else operation.bias.detach().double()
    if (norm := operation.norm) is None:
        return None, bias
    scale = (norm.variance.detach().double() + norm.eps).rsqrt()
    if norm.weight is not None:
        scale = scale * norm.weight.detach()
    bias = ((0 if bias is None else bias) - norm.mean.detach().double()) * scale
    return scale, bias if norm.bias is None else bias + norm.bias.detach()


class _Ready(NamedTuple):
    plan: Plan
    padding: list[int]  # beyond the plan's
    constants: dict[str, torch.Tensor | None]


class _Snapshot:
    """All that is derived from the weights as they are now."""

    def __init__(self, operation: Operation, tensors: list[torch.Tensor]) -> None:
        require_plain(*tensors)
        self.operation = operation
        self.stamp = _stamp(tensors)
        self._held = [each.detach() for each in tensors]  # so that no other weights can get their addresses
        self._packed: dict[Hashable, torch.Tensor] = {}
        self.ready: dict[Hashable, _Ready] = {}

    def _check_norm(self, x: torch.Tensor, channels: int) -> None:
        if norm := self.operation.norm:
            vectors = [
                each for each in (norm.mean, norm.variance, norm.weight, norm.bias) if each is not None
            ]
            types = {each.dtype for each in vectors}
            fits = types == {x.dtype} or (types == {torch.float32} and x.itemsize == 2)
            if not fits or any((each.shape, each.device) != ((channels,), x.device) for each in vectors):
                raise Declined("the batch norm does not fit the convolution")

    def prepare(self, x: torch.Tensor, has_residual: bool, wanted: Format, settings: Settings) -> _Ready:
        operation = self.operation
        w = cast_for_autocast(operation.weight.detach())
        w = w[..., None, None] if operation.is_linear else w
        if x.dim() != w.dim():
            raise Declined("the input has no batch")
        geometry, extra = read_geometry(w.dim() - 2, operation.transposed, w, operation.sizes)
        padding = pad_argument((0,) * len(extra), extra) if any(extra) else []
        x = nn.functional.pad(x, padding) if padding else x
        shape = check_layer(
            x, w, None if operation.bias is None else cast_for_autocast(operation.bias), geometry
        )
        self._check_norm(x, shape[1])
        if isinstance(wanted, bool):
            channels_last = wanted or is_channels_last(w)
        else:
            channels_last = wanted == "channels_last" or gives_channels_last(x, w, geometry)

        # More solvers take a problem without a scale. Within a half filter it would be rounded, though.
        scale, bias = _fold(operation)
        if scale is not None and x.itemsize > 2 and not operation.transposed:
            w, scale = (w * scale.view(-1, *[1] * (w.dim() - 1))).to(w.dtype), None
        wide = torch.promote_types(x.dtype, torch.float32)
        scale, bias = (None if each is None else each.to(wide).contiguous() for each in (scale, bias))
        plan = Plan(
            Pass.FORWARD,
            geometry,
            (view_of(x), view_of(w), dense_view(x, shape, channels_last)),
            settings,
            constant_filter=True,
            has_scale=scale is not None,
            has_bias=bias is not None,
            bias_dtype=DTYPES[view_of(bias).dtype] if bias is not None else 0,
            has_residual=has_residual,
            activation=ACTIVATIONS[operation.activation],
            leaky_slope=operation.leaky_slope,
        )
        if (key := (plan.packed_id, w.dtype)) not in self._packed:
            self._packed[key] = plan.pack(w)
        return _Ready(plan, padding, {"packed_w": self._packed[key], "scale": scale, "bias": bias})


def _has_strides(tensor: torch.Tensor, strides: tuple[int, ...]) -> bool:
    own = tensor.stride()
    return own == strides or all(n == 1 or a == b for n, a, b in zip(tensor.shape, own, strides, strict=True))


class FusedLayer:
    """Runs a chain. What it cannot fuse, such as a sum that broadcasts or a call for gradients, runs in steps."""

    def __init__(
        self, operation: Operation, in_steps: Callable[..., torch.Tensor], spends_residual: bool
    ) -> None:
        self._operation, self._in_steps, self._spends_residual = operation, in_steps, spends_residual
        held = [operation.weight, operation.bias, *(vars(operation.norm).values() if operation.norm else ())]
        self._tensors = [each for each in held if isinstance(each, torch.Tensor)]
        self._snapshot: _Snapshot | None = None

    def run(self, x: torch.Tensor, wanted: Format, *residuals: torch.Tensor) -> torch.Tensor:
        """There is one residual or none."""
        try:
            return self._run_fused(x, wanted, *residuals)
        except Declined:
            pass
        return self._in_steps(x, *residuals)

    def _run_fused(self, x: torch.Tensor, wanted: Format, *residuals: torch.Tensor) -> torch.Tensor:
        require_plain(x, *residuals)
        if torch.is_grad_enabled() and any(each.requires_grad for each in (x, *residuals, *self._tensors)):
            raise Declined("gradients are wanted")
        snapshot = self._snapshot
        if snapshot is None or snapshot.stamp != _stamp(self._tensors):
            snapshot = self._snapshot = _Snapshot(self._operation, self._tensors)
        if torch._C._is_any_autocast_enabled():
            x = cast_for_autocast(x)
        settings = current_settings(x)
        key = (key_of(x), wanted, settings)
        ready = snapshot.ready.get(key) or remember(
            snapshot.ready, key, snapshot.prepare(x, bool(residuals), wanted, settings)
        )
        if ready.padding:
            x = nn.functional.pad(x, ready.padding)
        if residuals:
            y, residual = self._place_sum(ready.plan, x, residuals[0])
        else:
            y, residual = ready.plan.new_result(x), None
        ready.plan.run(x=x, out=y, residual=residual, **ready.constants)
        return y

    def _place_sum(
        self, plan: Plan, x: torch.Tensor, residual: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Gives the result's memory, and the residual with the same strides."""
        if (residual.shape, residual.dtype, residual.device) != (plan.result.shape, x.dtype, x.device):
            raise Declined("the sum broadcasts or promotes")
        if not _has_strides(residual, plan.result.strides):
            residual = plan.new_result(x).copy_(residual)
        elif not self._spends_residual or torch.is_grad_enabled():  # autograd may have saved it
            return plan.new_result(x), residual
        return residual, residual


class FusedLinear(FusedLayer):
    """Networks such as ConvNeXt write their 1x1 convolutions as linear layers on (batch, height, width, channel).

    Other linear layers, and all on a GPU, stay with PyTorch.
    """

    def _run_fused(self, x: torch.Tensor, wanted: Format, *residuals: torch.Tensor) -> torch.Tensor:
        require_plain(x)
        if x.dim() != 4 or not x.is_cpu or not x.is_contiguous():
            raise Declined("the input is not an image on the CPU")
        return super()._run_fused(x.permute(0, 3, 1, 2), "channels_last").permute(0, 2, 3, 1)
