"""A convolution with its packed filter and its epilogue."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import nn

from convoy.torch._autograd import is_plain
from convoy.torch._formats import in_format, is_channels_last
from convoy.torch._functional import cast_for_autocast
from convoy.torch._fusion.chains import Operation
from convoy.torch._fusion.weights import Format, Ready, Snapshot, Weights, take_snapshot
from convoy.torch._plans import aligned
from convoy.torch._runtime import Declined, Settings

_MOST_SLOWER_INPUTS = 1024


class FusedLayer:
    """Runs a chain that needs no gradients.

    What it cannot fuse, such as an infinite scale, runs in steps. So does what is faster in steps, whose convolution
    may then be PyTorch's.

    Networks such as ConvNeXt write their 1x1 convolutions as linear layers on (batch, height, width, channel). Other
    linear layers, and all on a GPU, stay with PyTorch.
    """

    def __init__(
        self, operation: Operation, in_steps: Callable[..., torch.Tensor], spends_residual: bool
    ) -> None:
        self._operation, self._in_steps, self._spends_residual = operation, in_steps, spends_residual
        self._snapshot: Snapshot | None = None
        self._slower: set[Hashable] = set()  # inputs for which the weights need not even be watched

    def run(
        self,
        settings: Settings,
        wanted: Format,
        x: torch.Tensor,
        residual: torch.Tensor | None,
        *weights: Any,
    ) -> torch.Tensor:
        try:
            return self._run_fused(settings, wanted, x, residual, weights)
        except Declined:
            pass
        return self._run_in_steps(wanted, x, residual, weights)

    def _run_in_steps(
        self, wanted: Format, x: torch.Tensor, residual: torch.Tensor | None, weights: Sequence[Any]
    ) -> torch.Tensor:
        y = self._in_steps(x, residual, *weights)
        return in_format(y, wanted or is_channels_last(weights[0])) if isinstance(wanted, bool) else y

    def _run_fused(
        self,
        settings: Settings,
        wanted: Format,
        x: torch.Tensor,
        residual: torch.Tensor | None,
        weights: Sequence[Any],
    ) -> torch.Tensor:
        if not is_plain(x) or not (residual is None or is_plain(residual)):
            raise Declined("a tensor is not plain")
        is_cast, is_linear = torch._C._is_any_autocast_enabled(), self._operation.is_linear
        if is_linear and not x.is_contiguous():
            raise Declined("the input is not an image")
        given = aligned(cast_for_autocast(x) if is_cast else x)
        x = given.permute(0, 3, 1, 2) if is_linear else given
        key = (x.shape, x.stride(), x.dtype, is_cast, wanted, settings)
        if self._slower and key in self._slower:
            raise Declined("the steps are faster")
        snapshot = self._snapshot
        if snapshot is None or not snapshot.holds(weights):
            snapshot = self._snapshot = take_snapshot(self._operation, Weights(*weights))
        ready = snapshot.ready.get(key) or snapshot.prepare(key, x, wanted, settings)
        race = ready.plan.race
        if race and race.is_due():
            spare = None if residual is None else residual.clone()  # either side may write to it
            race.run(
                lambda: self._run_plan(ready, x, spare),
                lambda: self._run_in_steps(wanted, given, spare, weights),
            )
        if race and race.is_lost:
            snapshot.forget(key)
            self._slower = {key} | (self._slower if len(self._slower) < _MOST_SLOWER_INPUTS else set())
            raise Declined("the steps are faster")
        y = self._run_plan(ready, x, residual)
        return y.permute(0, 2, 3, 1) if is_linear else y

    def _run_plan(self, ready: Ready, x: torch.Tensor, residual: torch.Tensor | None) -> torch.Tensor:
        plan, padding, constants, _keep_alive = ready
        if padding:
            x = nn.functional.pad(x, padding)
        if residual is None:
            return plan.run(x, out=None, x=x.data_ptr(), **constants)
        if (residual.shape, residual.dtype, residual.device) != (plan.result.shape, x.dtype, x.device):
            raise Declined("the residual does not fit the result")
        addend = plan.as_result(aligned(residual))
        out = addend if self._spends_residual or addend is not residual else None  # a copy is ours too
        return plan.run(x, out, x=x.data_ptr(), residual=addend.data_ptr(), **constants)
