"""Converts a model in place."""

from collections.abc import Iterator
from typing import TypeVar

import torch
from torch import nn

from convoy.torch._checkpoints import move_to_memory
from convoy.torch._modules import Forward, install, is_convolution, uninstall

_Model = TypeVar("_Model", bound=nn.Module)


def _may_convolve(module: nn.Module) -> bool:
    """Functional code has no convolution modules, but it has their filters."""
    return any(map(is_convolution, module.modules())) or any(
        not nn.parameter.is_lazy(each) and each.dim() > 2 for each in module.parameters()
    )


def _convert_module(module: nn.Module, fuse: bool) -> None:
    uninstall(module)
    inner = vars(module).get("forward")
    if fuse and inner is None and _may_convolve(module):
        from convoy.torch._fusion.forward import FusedForward  # which imports Dynamo, and that is slow

        install(FusedForward(module))
    elif is_convolution(module):
        install(Forward(module, inner))


def _list_weights(model: nn.Module, fuse: bool) -> Iterator[torch.Tensor]:
    """Those that Convoy may read."""
    for module in model.modules():
        if is_convolution(module) or (fuse and not isinstance(module, (nn.Embedding, nn.EmbeddingBag))):
            yield from (*module.parameters(is_convolution(module)), *module.buffers(is_convolution(module)))


def check_model(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, but must be a torch.nn.Module")


def convert(model: _Model, *, fuse: bool = False) -> _Model:
    """Makes a model's convolution modules run on Convoy. Changes it in place, and returns it.

    The model keeps its classes, its parameters and its state_dict, and follows any change to them.

    With `fuse`, it is faster. Where no gradients are needed, whole regions of it run as Convoy's graphs. In
    training, batch norms and their activations do.
    """
    check_model(model)
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise TypeError(
            "model holds TorchScript, which cannot be changed: convert the model that it came from"
        )
    move_to_memory(_list_weights(model, fuse))
    for module in model.modules():
        _convert_module(module, fuse)
    return model


def revert(model: _Model) -> _Model:
    """Undoes `convert`, and frees what Convoy kept for the model. Changes it in place, and returns it."""
    check_model(model)
    for module in model.modules():
        uninstall(module)
    return model
