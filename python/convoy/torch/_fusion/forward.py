"""Stands in for a module's forward, and runs a captured graph whenever one holds."""

import logging
from collections.abc import Hashable
from typing import Any

import torch
from torch import nn
from torch.utils._device import DeviceContext
from torch.utils._pytree import tree_leaves

from convoy.torch._autograd import require_plain
from convoy.torch._fusion.capture import MISSED, Capture, Uncapturable
from convoy.torch._fusion.lower import lower
from convoy.torch._modules import Forward
from convoy.torch._report import current_report
from convoy.torch._runtime import Declined, Mode
from convoy.torch._tracing import is_capturing

_log = logging.getLogger("convoy")
_ON_CPU = torch.empty(0, device="cpu")


def _trains_on_a_gpu(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Fusion has nothing to offer there."""
    if not torch.is_grad_enabled() or next(module.parameters(), _ON_CPU).is_cpu:
        return False
    given = (*module.parameters(), *tree_leaves((args, kwargs)))
    return any(isinstance(each, torch.Tensor) and each.requires_grad for each in given)


def _can_fuse(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return False
    if nn.Module.__call__ is not nn.Module._wrapped_call_impl:  # torch.fx is tracing
        return False
    if _trains_on_a_gpu(module, args, kwargs):
        return False
    values = (*args, *kwargs.values())
    try:
        require_plain(*(value for value in values if isinstance(value, torch.Tensor)))
    except Declined:
        return False
    return True


def _form_of_call(module: nn.Module) -> Hashable:
    """Each form has its own captures, so that trouble with one does not spoil the others."""
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch._C._is_any_autocast_enabled()
    return module.training, modes


class FusedForward(Forward):
    """Every module that holds a convolution has one. The outermost that can be captured serves all within it."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__(module)
        self._captures: dict[Hashable, Capture] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(FusedForward(state["module"])))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            if is_capturing():
                return type(self.module).forward(self.module, *args, **kwargs)
            return super().__call__(*args, **kwargs)
        form, obstacle = _form_of_call(self.module), None
        try:
            result = self._run_fused(form, args, kwargs)
        except Uncapturable as error:
            result, obstacle = MISSED, str(error)
        if result is MISSED:
            result = super().__call__(*args, **kwargs)
        if obstacle is not None:  # the call has not raised, so its input was not to blame
            _log.info("fusing only within the parts of %s: %s", type(self.module).__name__, obstacle)
            self._captures[form].stop(obstacle)
        return result

    @torch.compiler.disable  # type: ignore[untyped-decorator,unused-ignore]
    def _run_fused(self, form: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        modes = torch.overrides._get_current_function_mode_stack()
        if modes and isinstance(modes[-1], Mode):  # lowering does its work
            with torch.overrides._pop_mode_temporarily():
                return self._run_fused(form, args, kwargs)
        if not all(isinstance(mode, DeviceContext) for mode in modes) or not _can_fuse(
            self.module, args, kwargs
        ):
            return MISSED
        capture = self._captures.get(form) or self._captures.setdefault(form, Capture(lower))
        result = capture.run(self.module, args, kwargs)
        if result is MISSED and capture.obstacle is not None and (report := current_report()):
            report.add_obstacle(type(self.module).__name__, capture.obstacle)
        return result
