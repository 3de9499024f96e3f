"""Stands in for a module's forward, and runs a fused graph whenever one is valid."""

import logging
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import nn

from convoy.torch._autograd import require_plain
from convoy.torch._fusion.rewrite import fuse
from convoy.torch._fusion.state import State
from convoy.torch._fusion.trace import Untraceable, modes, trace
from convoy.torch._modules import Forward
from convoy.torch._runtime import Declined

# A module whose arguments or attributes never settle is left to its children.
_MOST_TRACES = 8
_LITERALS = (type(None), bool, int, float, str)

_log = logging.getLogger("convoy")


class _Graph(NamedTuple):
    run: Callable[..., Any] | None  # None if the module could not be traced
    state: State


class FusedForward(Forward):
    """Every module that holds a convolution has one. The outermost that can be traced serves all within it."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__(module)
        self._graphs: dict[Hashable, _Graph] = {}
        self._traces_in_a_row = 0

    def __getstate__(self) -> dict[str, Any]:
        """A copy traces and packs for itself."""
        return vars(FusedForward(self.module))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or (run := self._find_graph(args, kwargs)) is None:
            return super().__call__(*args, **kwargs)
        return run(*(value for value in (*args, *kwargs.values()) if isinstance(value, torch.Tensor)))

    def _find_graph(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any] | None:
        if self.module.training:
            self._graphs = {}  # a batch norm updates its statistics without a trace
            self._traces_in_a_row = 0
            return None
        if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
            return None
        values = (*args, *kwargs.values())
        try:
            require_plain(*(value for value in values if type(value) not in _LITERALS))
        except Declined:
            return None
        literals = [(type(value), value) if type(value) in _LITERALS else None for value in values]
        key: Any = (*literals, *kwargs, modes())
        graph = self._graphs.get(key)
        if graph and (graph.run is None or not graph.state.has_changed()):
            self._traces_in_a_row = 0
            return graph.run
        if self._traces_in_a_row >= _MOST_TRACES or (graph is None and len(self._graphs) >= _MOST_TRACES):
            return None
        self._traces_in_a_row += 1
        try:
            run = fuse(*trace(self.module, args, kwargs))
        except Untraceable as reason:
            _log.info("fusing only within the parts of %s: %s", type(self.module).__name__, reason)
            run = None
        self._graphs[key] = _Graph(run, State(self.module))
        return run
