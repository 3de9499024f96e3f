"""PyTorch's convolution modules, with their state unchanged and Convoy's functions in `forward`."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, cast

import torch
from torch import nn

from convoy._problem import Shape
from convoy.torch import _functional


class _Conv(nn.modules.conv._ConvNd):
    _function: ClassVar[Callable[..., torch.Tensor]]

    def _get_name(self) -> str:
        return f"convoy.{type(self).__name__}"


class _Plain(_Conv):
    def _conv_forward(
        self, input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        padding: _functional.Sizes | str = self.padding
        if self.padding_mode != "zeros":
            input = nn.functional.pad(input, self._reversed_padding_repeated_twice, mode=self.padding_mode)
            padding = 0
        return type(self)._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)


class _Transposed(_Conv, nn.modules.conv._ConvTransposeNd):
    def forward(self, input: torch.Tensor, output_size: list[int] | None = None) -> torch.Tensor:
        if self.padding_mode != "zeros":
            raise ValueError(
                f"padding_mode is {self.padding_mode!r}, but a transposed layer takes only 'zeros'"
            )
        stride, padding, dilation = self.stride, cast(Shape, self.padding), self.dilation
        sizes = (list(stride), list(padding), list(self.kernel_size), len(stride), list(dilation))
        extra = self._output_padding(input, output_size, *sizes)
        return type(self)._function(
            input, self.weight, self.bias, stride, padding, extra, self.groups, dilation
        )


class Conv1d(_Plain, nn.Conv1d):
    _function = _functional.conv1d


class Conv2d(_Plain, nn.Conv2d):
    _function = _functional.conv2d


class Conv3d(_Plain, nn.Conv3d):
    _function = _functional.conv3d


class ConvTranspose1d(_Transposed, nn.ConvTranspose1d):
    _function = _functional.conv_transpose1d


class ConvTranspose2d(_Transposed, nn.ConvTranspose2d):
    _function = _functional.conv_transpose2d


class ConvTranspose3d(_Transposed, nn.ConvTranspose3d):
    _function = _functional.conv_transpose3d


REPLACEMENTS: dict[type[nn.Module], type[nn.Module]] = {
    nn.Conv1d: Conv1d,
    nn.Conv2d: Conv2d,
    nn.Conv3d: Conv3d,
    nn.ConvTranspose1d: ConvTranspose1d,
    nn.ConvTranspose2d: ConvTranspose2d,
    nn.ConvTranspose3d: ConvTranspose3d,
}


def is_convolution(module: nn.Module) -> bool:
    return isinstance(module, tuple(REPLACEMENTS))


def needs_mode(module: nn.Module) -> bool:
    """Whether this is a convolution of someone else's class, such as a lazy or a parametrized one."""
    return is_convolution(module) and not isinstance(module, _Conv)


class Forward:
    """Stands in a module's attribute `forward`, and runs the real one, under `enabled` where it must."""

    def __init__(self, module: nn.Module, inner: Callable[..., Any] | None = None) -> None:
        """`inner` is what stood there before, if anything did."""
        self.module, self.inner = module, inner

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """Under this name, it also serves those who inspect the signature."""
        return self.inner or functools.partial(type(self.module).forward, self.module)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not needs_mode(self.module):
            return self.__wrapped__(*args, **kwargs)
        with _functional.enabled():
            return self.__wrapped__(*args, **kwargs)
