"""A region's graph for given weights: its constants follow them, and it keeps its plans."""

import os
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch

from convoy._graph import Node
from convoy._problem import Shape
from convoy.torch._autograd import require_plain
from convoy.torch._fusion.watch import Watch, Watches
from convoy.torch._graphs import Graph, GraphPlan, Outline
from convoy.torch._runtime import Settings

_MOST_PLANS = 32  # behind them is the library's cache

_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Constant(NamedTuple):
    weights: tuple[int, ...]  # the indices of those that it is made from
    code: str  # which says how
    compute: Callable[..., torch.Tensor]


class Design(NamedTuple):
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]
    constants: dict[int, Constant]

    def key(self) -> Hashable:
        return self.nodes, self.outputs, tuple(constant[:2] for constant in self.constants.values())


class Instance:
    """All of a model's captures share it, and so its packed filters."""

    def __init__(self, design: Design, weights: Sequence[torch.Tensor], settings: Settings) -> None:
        require_plain(*weights)
        self._design, self._edition = design, settings.edition
        self._watches = Watches(weights)
        self._graph = Graph(
            design.nodes, design.outputs, settings, lambda number: self._compute(number, self._watches)
        )
        self.plans: dict[Hashable, GraphPlan] = {}  # the newest is last; replaced and never changed

    def _compute(self, number: int, watches: Watches) -> torch.Tensor:
        constant = self._design.constants[number]
        with torch.no_grad():
            return constant.compute(*(watches.all[index].tensor for index in constant.weights))

    def holds(self) -> bool:
        return self._watches.hold()

    def is_orphan(self) -> bool:
        return self._edition.is_retired or any(map(Watch.is_orphan, self._watches.all))

    def refresh(self) -> None:
        """Replaces the constants whose weights have changed."""
        with _lock:
            watches = Watches(each.tensor for each in self._watches.all)
            changed = {
                index for index, each in enumerate(watches.all) if each is not self._watches.all[index]
            }
            if changed:
                self.plans = {}
            for number, constant in self._design.constants.items():
                if not changed.isdisjoint(constant.weights):
                    self._graph.set_constant(number, self._compute(number, watches))
            self._watches = watches

    def plan(
        self, key: Hashable, inputs: Sequence[Outline], orders: Sequence[Shape], settings: Settings
    ) -> GraphPlan:
        with _lock:
            plan = GraphPlan(self._graph, inputs, orders, settings)
            self.plans = dict([*self.plans.items(), (key, plan)][-_MOST_PLANS:])
            return plan


_instances: weakref.WeakValueDictionary[Hashable, Instance] = weakref.WeakValueDictionary()


def find_instance(design: Design, weights: Sequence[torch.Tensor], settings: Settings) -> Instance:
    key = (design.key(), settings.device, settings.threads, settings.edition, *map(id, weights))
    with _lock:
        instance = _instances.get(key)
        if instance is None:
            instance = _instances[key] = Instance(design, weights, settings)
        return instance
