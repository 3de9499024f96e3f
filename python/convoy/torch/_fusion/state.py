"""Notices changes to the attributes of a tree of modules."""

import operator
from collections.abc import Iterable
from itertools import chain

from torch import nn

HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")

_IRRELEVANT = vars(nn.Module()).keys() - {"_modules", "_parameters", "_buffers", *HOOKS}


class State:
    """Which objects the modules hold, as attributes or in lists and dicts. It does not look into tensors."""

    def __init__(self, root: nn.Module) -> None:
        self._views: list[Iterable[object]] = []
        for module in root.modules():
            self._views.append(vars(module).values())
            for name, value in vars(module).items():
                if name not in _IRRELEVANT and isinstance(value, dict | list | set):
                    self._views.append(value.values() if isinstance(value, dict) else value)
        self._objects = list(chain.from_iterable(self._views))

    def has_changed(self) -> bool:
        objects = list(chain.from_iterable(self._views))
        return len(objects) != len(self._objects) or any(map(operator.is_not, objects, self._objects))
