"""What is derived from a chain's weights: the folded batch norm, the packed filter, and the plans that read it."""

import operator
import os
import threading
import weakref
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import torch
from torch import nn

from convoy._problem import ACTIVATIONS, DTYPES, Pass
from convoy.torch._autograd import require_plain
from convoy.torch._formats import dense_view, gives_channels_last, is_channels_last
from convoy.torch._functional import cast_for_autocast, read_geometry
from convoy.torch._fusion.chains import Operation
from convoy.torch._fusion.watch import watch
from convoy.torch._plans import Plan, check_layer, view_of
from convoy.torch._runtime import Declined, Settings

# True and False say whether the model's input would have reached this layer as channels-last.
Format = Literal["channels_last", "as_pytorch"] | bool

_MOST_INPUTS = 32  # behind these plans is the library's cache
_MOST_PACKINGS = 2  # the best solver differs from size to size, and each packs in its own way


class Weights(NamedTuple):
    """The last four are the batch norm's."""

    filter: torch.Tensor
    bias: torch.Tensor | None
    mean: torch.Tensor | None = None
    variance: torch.Tensor | None = None
    gain: torch.Tensor | None = None
    shift: torch.Tensor | None = None


class Ready(NamedTuple):
    plan: Plan
    padding: list[int]  # beyond the plan's
    constants: dict[str, int]  # the addresses of `tensors`, under the names of convoy_args
    tensors: tuple[torch.Tensor, ...]  # the first is the packed filter


class _Folded(NamedTuple):
    """The constants of a run, but for the filter itself."""

    filter_scale: torch.Tensor | None
    epilogue: dict[str, torch.Tensor]


def _check_norm(weights: Weights, x: torch.Tensor, channels: int) -> None:
    if vectors := [each for each in weights[2:] if each is not None]:
        types = {each.dtype for each in vectors}
        fits = types == {x.dtype} or (types == {torch.float32} and x.itemsize == 2)
        if not fits or any((each.shape, each.device) != ((channels,), x.device) for each in vectors):
            raise Declined("the batch norm does not fit the convolution")


def _can_scale_filter(w: torch.Tensor, scale: torch.Tensor) -> bool:
    """Not if a weight would become zero or infinite, which would move NaNs, nor if a half one would be rounded."""
    if w.itemsize == 2 or not w.numel():
        return False
    sizes, limits = w.abs().flatten(1), torch.finfo(w.dtype)
    largest = sizes.amax(1) * scale.abs()
    least = sizes.masked_fill_(sizes == 0, 1).amin(1) * scale.abs()
    return bool(((least >= limits.tiny) & (largest <= limits.max)).all())


def _fold(weights: Weights, w: torch.Tensor, eps: float, transposed: bool) -> _Folded:
    """Works in float64. The results share no memory with the weights."""
    wide = torch.promote_types(w.dtype, torch.float32)
    scale, bias = None, None if weights.bias is None else weights.bias.to(torch.float64, copy=True)
    if weights.mean is not None and weights.variance is not None:
        scale = (weights.variance.to(wide) + eps).double().rsqrt()  # zero where PyTorch's sum is
        scale = scale if weights.gain is None else scale * weights.gain
        bias = ((0 if bias is None else bias) - weights.mean.double()) * scale
        bias = bias if weights.shift is None else bias + weights.shift
    given = {"scale": scale, "bias": bias}
    epilogue = {name: each.to(wide).contiguous() for name, each in given.items() if each is not None}
    if scale is None:
        return _Folded(None, epilogue)
    if not all(each.isfinite().all() for each in epilogue.values()):
        raise Declined("which results are NaN depends on the order of the batch norm's steps")
    if not transposed and _can_scale_filter(w, epilogue["scale"]):  # more solvers take a problem without one
        return _Folded(epilogue.pop("scale").view(-1, *[1] * (w.dim() - 1)), epilogue)
    return _Folded(None, epilogue)


class Snapshot:
    """Serves while `holds` does. It never takes a weight's address, which would count as a write."""

    def __init__(self, operation: Operation, weights: Weights) -> None:
        require_plain(*weights)
        self._operation, self._weights = operation, weights
        self._watches = [watch(each) for each in weights if each is not None]
        self._folded: dict[torch.dtype, _Folded] = {}
        # The newest is last. It is replaced and never changed, since other threads may be reading it.
        self.ready: dict[Hashable, Ready] = {}

    def holds(self, weights: Sequence[torch.Tensor | None]) -> bool:
        for each in self._watches:
            if not each.holds():
                return False
        return all(map(operator.is_, weights, self._weights))

    def forget(self, key: Hashable) -> None:
        """Takes an input out of `ready`, which frees a packed filter that only it read."""
        self.ready = {each: value for each, value in self.ready.items() if each != key}

    def prepare(self, key: Hashable, x: torch.Tensor, wanted: Format, settings: Settings) -> Ready:
        """Adds to `ready`, which keeps the newest inputs that read the newest packed filters."""
        with torch.no_grad():
            ready = self._prepare(x, wanted, settings)
        inputs = [*self.ready.items(), (key, ready)][-_MOST_INPUTS:]
        packings = [*dict.fromkeys(id(value.tensors[0]) for _, value in reversed(inputs))][:_MOST_PACKINGS]
        self.ready = {each: value for each, value in inputs if id(value.tensors[0]) in packings}
        return ready

    def _prepare(self, x: torch.Tensor, wanted: Format, settings: Settings) -> Ready:
        operation, weights = self._operation, self._weights
        w = cast_for_autocast(weights.filter)
        w = w[..., None, None] if operation.is_linear else w
        geometry, padding = read_geometry(w, operation.sizes)
        x = nn.functional.pad(x, padding) if padding else x
        shape = check_layer(x, w, None if weights.bias is None else cast_for_autocast(weights.bias), geometry)
        _check_norm(weights, x, shape[1])
        if isinstance(wanted, bool):
            channels_last = wanted or is_channels_last(w)
        else:
            channels_last = wanted == "channels_last" or gives_channels_last(x, w, geometry)
        if not (folded := self._folded.get(w.dtype)):
            folded = self._folded[w.dtype] = _fold(weights, w, operation.eps, geometry.transposed)
        bias = folded.epilogue.get("bias")
        plan = Plan(
            Pass.FORWARD,
            geometry,
            (view_of(x), view_of(torch.empty_like(w, device="meta")), dense_view(x, shape, channels_last)),
            settings,
            constant_filter=True,
            has_scale="scale" in folded.epilogue,
            has_bias=bias is not None,
            bias_dtype=0 if bias is None else DTYPES[view_of(bias).dtype],
            has_residual=operation.has_residual,
            activation=ACTIVATIONS[operation.activation],
            leaky_slope=operation.leaky_slope,
        )
        constants = {"packed_w": self._pack(plan, w, folded.filter_scale), **folded.epilogue}
        addresses = {name: tensor.data_ptr() for name, tensor in constants.items()}
        return Ready(plan, padding, addresses, tuple(constants.values()))

    def _pack(self, plan: Plan, w: torch.Tensor, scale: torch.Tensor | None) -> torch.Tensor:
        """Inputs whose plans pack alike share one copy."""
        for other in self.ready.values():
            if (other.plan.packed_id, other.plan.result.dtype) == (plan.packed_id, plan.result.dtype):
                return other.tensors[0]
        copy = torch.empty_like(w)
        return plan.pack(copy.copy_(w) if scale is None else torch.mul(w, scale, out=copy))


_snapshots: weakref.WeakValueDictionary[Hashable, Snapshot] = weakref.WeakValueDictionary()
_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def take_snapshot(operation: Operation, weights: Weights) -> Snapshot:
    """Gives one that holds. All of a model's graphs share it."""
    key = (operation, *map(id, weights))
    with _lock:
        snapshot = _snapshots.get(key)
        if snapshot and snapshot.holds(weights):
            return snapshot
        if snapshot:
            snapshot.ready = {}  # a graph that no longer runs would keep its packed filters
        _snapshots[key] = snapshot = Snapshot(operation, weights)
        return snapshot
