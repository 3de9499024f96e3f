"""The samples and errors of PyTorch's own database of operators."""

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch_support import assert_near, layout

import convoy.torch

NAMES = [f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)]

for_each_function = pytest.mark.parametrize("name", NAMES)


def info(name):
    return next(each for each in op_db if each.name == f"nn.functional.{name}")


def samples(name, dtype, device):
    """Each as its tensors, and a function that calls a convolution on others like them."""
    found = list(info(name).sample_inputs(str(device), dtype, requires_grad=True))
    assert found
    for sample in found:
        tensors = [each for each in (sample.input, *sample.args) if each is not None]
        yield tensors, lambda function, *given, sample=sample: function(*given, **sample.kwargs)


@for_each_function
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16], ids=str)
def test_forward_and_backward(name, dtype, device, counted):
    for tensors, call in samples(name, dtype, device):
        calls = counted("calls")
        exact = [each.detach().double().requires_grad_() for each in tensors]
        y, expected = call(getattr(convoy.torch, name), *tensors), call(getattr(torch, name), *exact)
        assert (y.dtype, layout(y)) == (dtype, layout(expected))
        assert_near(y, expected)
        dy = torch.randn_like(y)
        gradients = torch.autograd.grad(y, tensors, dy), torch.autograd.grad(expected, exact, dy.double())
        for found, wanted in zip(*gradients, strict=True):
            assert_near(found, wanted)
        assert counted("calls") == calls + 3
    assert counted("fallbacks") == 0


@for_each_function
@pytest.mark.parametrize("exhaustive", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_first_and_second_derivatives(name, exhaustive, device, counted):
    """Along random directions, or else with whole Jacobians, unless those take gigabytes."""
    for tensors, call in samples(name, torch.float64, device):

        def function(*given, call=call):
            return call(getattr(convoy.torch, name), *given)

        fast_mode = not exhaustive or function(*tensors).numel() > 4000
        assert torch.autograd.gradcheck(function, tensors, fast_mode=fast_mode)
        assert torch.autograd.gradgradcheck(function, tensors, fast_mode=fast_mode)
    assert counted("fallbacks") == 0


@for_each_function
def test_complex_numbers_go_to_pytorch(name, counted):
    tensors, call = next(samples(name, torch.complex64, "cpu"))
    assert torch.equal(call(getattr(convoy.torch, name), *tensors), call(getattr(torch, name), *tensors))
    assert (counted("calls"), counted("fallbacks")) == (0, 1)


@pytest.mark.parametrize("name", NAMES[:3])
def test_errors_are_pytorchs(name):
    """The database has none for transposed layers, which functional_test.py covers."""
    for error in info(name).error_inputs("cpu"):
        sample = error.sample_input
        with pytest.raises(error.error_type, match=error.error_regex):
            getattr(convoy.torch, name)(sample.input, *sample.args, **sample.kwargs)
