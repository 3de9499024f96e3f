"""Runs a region as one of Convoy's graphs, or else in steps: as it was, with only its convolutions on Convoy."""

import functools
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch

from convoy._problem import Shape
from convoy.torch._autograd import require_plain
from convoy.torch._fusion.symbols import evaluate
from convoy.torch._fusion.translate import Like
from convoy.torch._fusion.weights import Design, Instance, find_instance
from convoy.torch._graphs import GraphPlan, Outline
from convoy.torch._plans import aligned
from convoy.torch._race import SLOWER, find_race, is_in_capture
from convoy.torch._report import Report, current_report
from convoy.torch._runtime import Declined, Settings, current_settings

_MOST_DECLINED = 1024

_regions: weakref.WeakValueDictionary[int, "Region"] = weakref.WeakValueDictionary()


class Given(NamedTuple):
    """An input of the graph that is one of the region's tensors."""

    position: int
    dtype: torch.dtype


class Signature(NamedTuple):
    """A call has the tensors, the values of the symbols, the weights, and what else the steps need."""

    device: torch.device
    inputs: tuple[Given | Like, ...]
    symbols: tuple[Any, ...]
    orders: tuple[Shape, ...]  # of the outputs
    dtype: str  # of the first convolution


class Region:
    def __init__(
        self,
        design: Design,
        signature: Signature,
        names: dict[int, str],
        make_steps: Callable[[], Callable[..., Any]],
    ) -> None:
        self._design, self._signature, self._names = design, signature, names
        self._steps = functools.cache(make_steps)  # few are ever called
        self._given = [each for each in signature.inputs if isinstance(each, Given)]
        self._instances: dict[Hashable, Instance] = {}  # torch.compile runs one graph for many modules
        self._declined: dict[Hashable, str] = {}  # inputs for which the weights need not even be watched
        self._token = object()  # which stands for it among the races, and keeps nothing alive
        _regions[id(self)] = self

    def run(
        self,
        tensors: Sequence[torch.Tensor],
        sizes: Sequence[int],
        weights: Sequence[torch.Tensor],
        others: Sequence[Any],
    ) -> Sequence[torch.Tensor]:
        try:
            return self._run_graph(tensors, tuple(sizes), weights, others)
        except Declined as reason:
            if report := current_report():
                for name in dict.fromkeys(self._names.values()):
                    report.add_left(name, str(reason))
        outputs: Sequence[torch.Tensor] = self._steps()(*tensors, *sizes, *weights, *others)
        return outputs

    def _run_graph(
        self,
        tensors: Sequence[torch.Tensor],
        sizes: tuple[int, ...],
        weights: Sequence[torch.Tensor],
        others: Sequence[Any],
    ) -> Sequence[torch.Tensor]:
        require_plain(*tensors)
        settings = current_settings(self._signature.device)
        inputs = [aligned(_in_type(tensors[position], dtype)) for position, dtype in self._given]
        key = (*[(each.shape, each.stride()) for each in inputs], sizes, self._signature.orders, settings)
        if self._declined and (reason := self._declined.get(key)):
            raise Declined(reason)
        try:
            plan = self._find_plan(key, inputs, sizes, weights, settings)
        except Declined as error:
            if not is_in_capture(settings.device):
                self._decline(key, str(error))
            raise
        given = iter(inputs)
        addresses = tuple(
            [next(given).data_ptr() if isinstance(each, Given) else 0 for each in self._signature.inputs]
        )
        if race := find_race((self._token, key), self._signature.dtype, settings):
            if race.is_due():
                spare = [each.clone() for each in tensors]  # the steps may write to them
                race.run(
                    lambda: plan.run(addresses), lambda: self._steps()(*spare, *sizes, *weights, *others)
                )
            if race.is_lost:
                self._instances = {}
                raise self._decline(key, SLOWER)
        report = current_report()
        return self._run_and_report(plan, addresses, report) if report else plan.run(addresses)

    def drop_orphans(self) -> None:
        self._instances = {
            name: each for name, each in self._instances.copy().items() if not each.is_orphan()
        }

    def _decline(self, key: Hashable, reason: str) -> Declined:
        self._declined = {key: reason} | (self._declined if len(self._declined) < _MOST_DECLINED else {})
        return Declined(reason)

    def _find_plan(
        self,
        key: Hashable,
        inputs: Sequence[torch.Tensor],
        sizes: Sequence[int],
        weights: Sequence[torch.Tensor],
        settings: Settings,
    ) -> GraphPlan:
        owner = (settings.threads, settings.edition, *map(id, weights))
        instance = self._instances.get(owner)
        if instance and instance.holds() and (plan := instance.plans.get(key)):
            return plan
        if is_in_capture(settings.device):
            raise Declined("its first call is within a stream's capture")
        if not instance:
            self.drop_orphans()
            instance = self._instances[owner] = find_instance(self._design, weights, settings)
        if not instance.holds():
            instance.refresh()
        return instance.plans.get(key) or instance.plan(
            key, self._outline(inputs, sizes), self._signature.orders, settings
        )

    def _outline(self, inputs: Sequence[torch.Tensor], sizes: Sequence[int]) -> list[Outline]:
        given = (Outline(each.shape, each.stride()) for each in inputs)
        return [
            next(given)
            if isinstance(each, Given)
            else Outline(evaluate(each.sizes, self._signature.symbols, sizes), ())
            for each in self._signature.inputs
        ]

    def _run_and_report(
        self, plan: GraphPlan, addresses: tuple[int, ...], report: Report
    ) -> list[torch.Tensor]:
        seconds: list[float] = []
        outputs = plan.run(addresses, seconds)
        steps = [
            (
                step.solver,
                list(dict.fromkeys(self._names[node] for node in step.nodes if node in self._names)),
                time,
            )
            for step, time in zip(plan.list_steps(), seconds, strict=True)
        ]
        report.add_region(len(set(self._names.values())), steps)
        return outputs


def _in_type(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def drop_orphans(phase: str, details: dict[str, int]) -> None:
    """For `gc.callbacks`: after a full collection, lets go of the weights that no model has any more."""
    if phase == "stop" and details["generation"] == 2:
        for reference in _regions.valuerefs():
            if region := reference():
                region.drop_orphans()
