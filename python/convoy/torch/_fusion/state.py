"""Notices changes to the attributes of a tree of modules."""

import functools
import operator
from collections.abc import Iterable
from itertools import chain

import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook

HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")

_IRRELEVANT = vars(nn.Module()).keys() - {"_modules", "_parameters", "_buffers", *HOOKS}


def _mark_step(optimizer: torch.optim.Optimizer, *_: object) -> None:
    for group in optimizer.param_groups:
        for parameter in group["params"] if group.get("fused") else ():
            if parameter.grad is not None:
                torch.autograd.graph.increment_version(parameter)


@functools.cache
def _watch_optimizers() -> None:
    """Fused optimizers write to the weights without raising their versions, as all others do."""
    register_optimizer_step_post_hook(_mark_step)


class State:
    """Which objects the modules hold, as attributes or in lists and dicts, and whether a batch norm has trained."""

    def __init__(self, root: nn.Module) -> None:
        _watch_optimizers()
        self._views: list[Iterable[object]] = []
        for module in root.modules():
            self._views.append(vars(module).values())
            for name, value in vars(module).items():
                if name not in _IRRELEVANT and isinstance(value, dict | list | set):
                    self._views.append(value.values() if isinstance(value, dict) else value)
        self._objects = list(chain.from_iterable(self._views))
        # A batch norm raises the version of its counter, but not those of its statistics.
        counters = (module._buffers.get("num_batches_tracked") for module in root.modules())
        self._counters = [each for each in counters if type(each) is torch.Tensor and not each.is_inference()]
        self._versions = [each._version for each in self._counters]

    def has_changed(self) -> bool:
        if self._versions != [each._version for each in self._counters]:
            return True
        objects = list(chain.from_iterable(self._views))
        return len(objects) != len(self._objects) or any(map(operator.is_not, objects, self._objects))
