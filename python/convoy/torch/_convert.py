"""Converts a model in place."""

from typing import TypeVar

import torch
from torch import nn

from convoy.torch._fusion.forward import FusedForward
from convoy.torch._modules import REPLACEMENTS, Forward, is_convolution, needs_mode

_Model = TypeVar("_Model", bound=nn.Module)


def _convert_module(module: nn.Module, fuse: bool) -> None:
    if type(module) in REPLACEMENTS:
        module.__class__ = REPLACEMENTS[type(module)]
    own = vars(module).pop("forward", None)
    if isinstance(own, Forward):
        own = own.inner
    if fuse and own is None and any(map(is_convolution, module.modules())):
        module.forward = FusedForward(module)
    elif needs_mode(module):
        module.forward = Forward(module, own)
    elif own is not None:
        module.forward = own


def convert(model: _Model, *, fuse: bool = False) -> _Model:
    """Makes a model's convolution modules run on Convoy. Changes it in place, and returns it.

    The model keeps its class, its parameters and its state_dict, and reads its weights at every call.

    With `fuse`, calls in eval mode that need no gradients use a snapshot of the weights: filters stay packed,
    and batch norms, residual sums and activations run within the convolutions. After writing to a weight
    through `.data`, or to one that was made under inference mode, convert the model again: neither leaves a trace.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, but must be a torch.nn.Module")
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise TypeError(
            "model holds TorchScript, which cannot be changed: convert the model that it came from"
        )
    for module in model.modules():
        _convert_module(module, fuse)
    return model
