"""The six functions and enabled(), beside PyTorch's."""

import copy
import itertools
import pickle
import random

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.flop_counter import FlopCounterMode
from torch_support import assert_near, channels_last, layout, unaligned

import convoy
import convoy.torch
from convoy.torch import _runtime, conv2d


def tensors(requires_grad=False):
    return [torch.randn(shape, requires_grad=requires_grad) for shape in ((2, 4, 7, 9), (6, 4, 3, 3), (6,))]


def random_call(choose):
    rank, transposed, groups = choose((1, 2, 2, 3)), choose((False, True)), choose((1, 1, 2))
    dtype = choose((torch.float32, torch.float32, torch.float64, torch.bfloat16))
    inputs, outputs = choose((1, 3)), choose((1, 2))
    taps = [choose((1, 2, 3)) for _ in range(rank)]
    x = torch.randn(choose((1, 2)), inputs * groups, *(choose((5, 6, 7)) for _ in range(rank)), dtype=dtype)
    w = torch.randn(
        *((inputs * groups, outputs) if transposed else (outputs * groups, inputs)), *taps, dtype=dtype
    )
    x = choose(
        (x, channels_last(x), channels_last(x)[..., 1:], x.transpose(-1, 2), x[0], channels_last(x)[0])
    )
    options = {"groups": groups, "stride": choose((1, 2)), "padding": choose((0, 1))}
    if not transposed and options["stride"] == 1:
        options |= {
            "padding": choose((0, "same", "valid")),
            "dilation": choose((1, 1, 2)) if max(taps) < 3 else 1,
        }
    return f"conv{'_transpose' * transposed}{rank}d", x, choose((w, channels_last(w))), options


@pytest.mark.parametrize("seed_of_layers", range(4))
def test_random_layers_have_pytorchs_values_and_formats(seed_of_layers, counted):
    choose = random.Random(seed_of_layers).choice
    for _ in range(100):
        name, x, w, options = random_call(choose)
        y = getattr(convoy.torch, name)(x, w, **options)
        case = f"{name} {x.dtype} {x.shape} {x.stride()} {w.shape} {w.stride()} {options}"
        assert layout(y) == layout(getattr(torch, name)(x, w, **options)), case
        assert_near(y, getattr(torch, name)(x.double(), w.double(), **options))
    assert (counted("calls"), counted("fallbacks")) == (100, 0)


@pytest.mark.parametrize("wanted", list(itertools.product((False, True), repeat=3))[1:])
@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
def test_only_wanted_gradients_are_computed(wanted, arrange, counted):
    x, w, bias = tensors()
    given = [
        each.requires_grad_(flag) for each, flag in zip((arrange(x), arrange(w), bias), wanted, strict=True)
    ]
    leaves = [each for each in given if each.requires_grad]
    found, expected = (torch.autograd.grad(f(*given).sum(), leaves) for f in (conv2d, torch.conv2d))
    for ours, theirs in zip(found, expected, strict=True):
        assert_near(ours, theirs)
        assert layout(ours) == layout(theirs)
    assert counted("calls") == 1 + wanted[0] + wanted[1]


@pytest.mark.parametrize("asked", range(3), ids=["input", "filter", "bias"])
@pytest.mark.parametrize("is_leaf", [False, True])
def test_only_the_gradient_that_is_asked_for_is_computed(asked, is_leaf, counted):
    given = [each if is_leaf else 2 * each for each in tensors(requires_grad=True)]
    (expected,) = torch.autograd.grad(torch.conv2d(*given).sum(), given[asked])
    assert_near(torch.autograd.grad(conv2d(*given).sum(), given[asked])[0], expected)
    conv2d(*given).sum().backward(inputs=[given[asked]])
    assert_near(given[asked].grad, expected)
    assert counted("calls") == 2 * (1 + (asked < 2))


def test_unaligned_tensors(counted):
    given = [unaligned(each).requires_grad_() for each in tensors()]
    dy, twins = unaligned(torch.randn(2, 6, 5, 7)), [each.detach().clone().requires_grad_() for each in given]
    y, expected = conv2d(*given), torch.conv2d(*twins)
    assert_near(y, expected)
    for pair in zip(
        torch.autograd.grad(y, given, dy), torch.autograd.grad(expected, twins, dy.clone()), strict=True
    ):
        assert_near(*pair)
    assert (counted("calls"), counted("fallbacks")) == (3, 0)


def test_a_third_derivative():
    def third(function):
        x, w = (each.double().requires_grad_() for each in tensors()[:2])
        value = function(x, w, stride=2).sin().sum()
        for leaf in (x, w, x):
            (gradient,) = torch.autograd.grad(value, leaf, create_graph=True)
            value = gradient.square().sum()
        return gradient

    found = third(conv2d)
    torch.manual_seed(0)
    assert_near(found, third(torch.conv2d), 1e-9)


def test_a_changed_input_is_noticed_in_backward():
    x, w, _ = tensors(requires_grad=True)
    x = x.clone()
    y = conv2d(x, w).relu_()
    x.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_an_empty_batch(counted):
    x, w, bias = tensors(requires_grad=True)
    y = conv2d(x[:0], w, bias)
    y.sum().backward()
    assert y.shape == (0, 6, 5, 7)
    assert not w.grad.any()
    assert not bias.grad.any()
    assert counted("fallbacks") == 0


def test_sizes_in_any_form_and_a_strided_bias(counted):
    x, w, _ = tensors()
    bias = torch.randn(12)[::2]
    options = {
        "stride": [np.int64(2)],
        "padding": torch.Size([1, 2]),
        "dilation": np.int32(1),
        "groups": np.int64(1),
    }
    assert_near(conv2d(input=x, weight=w, bias=bias, **options), torch.conv2d(x, w, bias, **options))
    assert counted("fallbacks") == 0


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_autocast(dtype, counted):
    x, w, bias = tensors(requires_grad=True)
    with torch.autocast("cpu", dtype):
        y, expected = conv2d(x, w, bias), torch.conv2d(x, w, bias)
        assert conv2d(x.double(), w.double()).dtype == torch.float64
        assert convoy.torch.conv_transpose2d(y, w).dtype == torch.conv_transpose2d(y, w).dtype
    assert y.dtype == expected.dtype == dtype
    assert_near(y, expected.float())
    (gradient,) = torch.autograd.grad(y.sum(), w)
    assert gradient.dtype == torch.float32
    assert_near(gradient, torch.autograd.grad(torch.conv2d(x, w).sum(), w)[0], 1e-2)
    assert counted("fallbacks") == 0


@pytest.mark.parametrize(
    "change",
    [
        {"stride": 0},
        {"stride": 1.0},
        {"stride": (1, 1, 1)},
        {"groups": 0},
        {"groups": 4},
        {"padding": -1},
        {"padding": "same"},
        {"padding": 2**70},
        {"output_padding": 1},
        {"output_padding": -1},
        {"bias": torch.zeros(5)},
        {"bias": torch.zeros(4, dtype=torch.float64)},
        {"weight": None},
        {"input": torch.zeros(6, 7)},
        {"input": torch.zeros(2, 5, 7, 9)},
        {"input": torch.zeros(2, 6, 0, 9)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_mistake_gets_pytorchs_error(change):
    arguments = {"input": torch.zeros(2, 6, 7, 9), "weight": torch.zeros(6, 4, 3, 3)} | change
    with pytest.raises((RuntimeError, TypeError, ValueError)) as expected:
        torch.conv_transpose2d(**arguments)
    with pytest.raises(expected.type):
        convoy.torch.conv_transpose2d(**arguments)


class Subclass(torch.Tensor):
    pass


def with_tangent(function, x, w):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.cos()), w)).tangent


def counting_flops(function, x, w):
    with FlopCounterMode(display=False) as counter:
        function(x, w)
    return torch.tensor(counter.get_total_flops())


def traced(function, x, w):
    if not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no torch.jit.trace")
    return torch.jit.trace(lambda x, w: function(x, w), (x, w), check_trace=False)(2 * x, w)


def with_batched_gradients(function, x, w):
    y = function(x.requires_grad_(), w)
    return torch.autograd.grad(y, x, torch.stack([y.sin(), y.cos()]), is_grads_batched=True)[0]


FALLBACKS = {
    "integers": lambda function, x, w: function(x.long(), w.long()),
    "subclass": lambda function, x, w: function(x.as_subclass(Subclass), w),
    "negated": lambda function, x, w: function(torch.complex(x, x).conj().imag, w),
    "mkldnn": lambda function, x, w: function(x.to_mkldnn(), w).to_dense(),
    "meta": lambda function, x, w: torch.tensor(function(x.to("meta"), w.to("meta")).shape),
    "vmap": lambda function, x, w: torch.vmap(function, (0, None))(x, w),
    "grad": lambda function, x, w: torch.func.grad(lambda w: function(x, w).square().sum())(w),
    "tangent": with_tangent,
    "flops": counting_flops,
    "trace": traced,
    "batched": with_batched_gradients,
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("use", FALLBACKS.values(), ids=FALLBACKS)
def test_what_convoy_cannot_do_is_done_and_counted(use, counted):
    x, w, _ = tensors()
    found, expected = use(conv2d, x, w), use(torch.conv2d, x, w)
    assert type(found) is type(expected)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert counted("fallbacks") == 1


def test_inference_mode_and_a_default_device(counted):
    x, w, _ = tensors()
    with torch.inference_mode(), torch.device("meta"):
        y = conv2d(x, w)
    assert_near(y, torch.conv2d(x, w))
    assert counted("fallbacks") == 0


def test_deterministic_times_nothing_and_keeps_the_bits(counted):
    x, w = torch.randn(8, 20, 30, 30), torch.randn(24, 20, 3, 3, requires_grad=True)
    threads, gradients = torch.get_num_threads(), []
    torch.use_deterministic_algorithms(True)
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            gradients += torch.autograd.grad(conv2d(x, w), w, x[:, :1, 2:, 2:].expand(8, 24, 28, 28))
    finally:
        torch.use_deterministic_algorithms(False)
        torch.set_num_threads(threads)
    assert torch.equal(*gradients)
    assert counted("timed") == 0


@pytest.mark.filterwarnings("ignore:.*TF32")
@pytest.mark.parametrize(("deterministic", "allow_tf32"), [(False, True), (True, False)])
def test_a_gpu_follows_cudnns_switches(deterministic, allow_tf32):
    with torch.backends.cudnn.flags(deterministic=deterministic, allow_tf32=allow_tf32):
        settings = _runtime.current_settings(torch.device("cuda", 0))
    assert (settings.deterministic, settings.allow_tf32) == (deterministic, allow_tf32)


def test_convoy_takes_its_tensors_through_dlpack():
    x, w, bias = (each.bfloat16() for each in tensors())
    out = channels_last(torch.empty(2, 6, 5, 7, dtype=torch.bfloat16))
    assert convoy.conv(channels_last(x), w, bias, out=out) is out
    assert_near(out, torch.conv2d(x.double(), w.double(), bias.double()))


def test_a_model_may_hold_one_of_the_functions():
    for name in (f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)):
        function = getattr(convoy.torch, name)
        assert function.__name__ == name
        assert pickle.loads(pickle.dumps(function)) is copy.deepcopy(function) is function
