"""explain(model, *inputs)."""

import copy
import itertools
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

from convoy import _stats
from convoy.torch._convert import check_model, convert
from convoy.torch._race import clock
from convoy.torch._report import reporting

_CALLS = 3  # of which the first captures and plans, and the fastest is shown


def device_of(model: nn.Module, inputs: Any) -> torch.device:
    tensors = itertools.chain(tree_leaves(inputs), model.parameters())
    return next((each.device for each in tensors if isinstance(each, torch.Tensor)), torch.device("cpu"))


def _fused_twin(model: nn.Module) -> nn.Module:
    """It shares the parameters, which are large, and the weights derived from them, which cannot be copied."""
    check_model(model)
    shared: dict[int, Any] = {id(each): each for each in model.parameters() if not nn.parameter.is_lazy(each)}
    attributes = (each for module in model.modules() for each in vars(module).values())
    shared |= {
        id(each): each.detach() for each in attributes if isinstance(each, torch.Tensor) and not each.is_leaf
    }
    return convert(copy.deepcopy(model, shared), fuse=True).eval()


def explain(model: nn.Module, /, *inputs: Any, **keywords: Any) -> None:
    """Prints how `convert(model, fuse=True)` runs these inputs in eval mode, without gradients.

    That is each region with its steps, their solvers and their times, and what stays with PyTorch and why. The
    model need not be converted, and neither it nor the inputs are changed.
    """
    twin = _fused_twin(model)
    device = device_of(twin, (inputs, keywords))
    outcomes = []
    with torch.no_grad(), _stats.uncounted():
        for _ in range(_CALLS):
            args, kwargs = tree_map_only(torch.Tensor, torch.clone, (inputs, keywords))
            with reporting() as report:
                start = clock(device)
                twin(*args, **kwargs)
                outcomes.append((clock(device) - start, report))
    seconds, report = min(outcomes[1:], key=lambda outcome: outcome[0])
    print(report.format(seconds))
