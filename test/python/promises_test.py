"""The names and signatures that people's programs use. These lists only grow."""

import importlib
import inspect
import pkgutil
import typing

import pytest

import convoy

CONV = "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1"
TRANSPOSED = "input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1"
SIGNATURES = {
    "convoy": {
        "Context": "device='cpu', *, threads=None, find_mode=None, solvers=None, max_isa=None, cache_dir=None,"
        " user_db=None, system_db=None, deterministic=None, allow_winograd=None, allow_tf32=None",
        "conv": "x, w, bias=None, *, scale=None, activation='identity', leaky_slope=0.01, x_zero=0,"
        " w_zero=None, y_zero=0, **options",
        "conv_backward_data": "dy, w, x_shape, **options",
        "conv_backward_filter": "x, dy, w_shape, *, bias_gradient=None, **options",
        "stats": "",
    },
    "convoy.onnxruntime": {
        "enable": "options, **provider_options",
        "get_ep_name": "",
        "get_ep_names": "",
        "get_library_path": "",
    },
    "convoy.torch": {
        **{f"conv{rank}d": CONV for rank in (1, 2, 3)},
        **{f"conv_transpose{rank}d": TRANSPOSED for rank in (1, 2, 3)},
        "convert": "model, *, fuse=False",
        "enabled": "",
        "explain": "model, /, *inputs, **keywords",
        "revert": "model",
        "tune": "model, /, *inputs, budget=None, report=None, **keywords",
        "Tuning": "before, after, uncertainty",
        "use_faster_kernel": "mode",
    },
}
BASES = {
    "Error": [RuntimeError],
    "InvalidError": [convoy.Error, ValueError],
    "UnsupportedError": [convoy.Error, NotImplementedError],
    "OutOfMemoryError": [convoy.Error, MemoryError],
    "DeviceError": [convoy.Error],
}
OPTIONS = "stride padding dilation groups transposed output_padding residual out context stream"
ACTIVATIONS = "identity relu relu6 leaky_relu gelu gelu_tanh silu hard_swish"
FIND_MODES = "normal fast hybrid fast_hybrid dynamic_hybrid trust_verify trust_verify_full"
STATS = "calls fallbacks fallback_reasons searches timed compiles db_hits neighbour_hits"
OPERATOR_LAYER = "stride padding dilation transposed output_padding groups channels_last"


def load(module):
    if module == "convoy.torch":
        pytest.importorskip("torch")
    return importlib.import_module(module)


def parameters(function):
    return [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]


def serves(function, signature):
    """Whether each call that fits the signature means the same to the function."""
    old, new = parameters(eval(f"lambda {signature}: None")), parameters(function)
    positional = [each for each in old if each.kind == each.POSITIONAL_OR_KEYWORD]
    required = [each for each in new if each.default is each.empty and each.kind != each.VAR_KEYWORD]
    return (
        new[: len(positional)] == positional
        and all(each in new for each in old)
        and all(each in old for each in required)
    )


def test_only_an_optional_parameter_may_be_added():
    signature = "x, y=1, *, z=2"
    assert serves(lambda x, y=1, later=0, *, other=0, z=2: None, signature)
    for broken in (
        lambda x, y=1: None,
        lambda x, y=0, *, z=2: None,
        lambda x, later=0, y=1, *, z=2: None,
        lambda x, y=1, *, z=2, later: None,
    ):
        assert not serves(broken, signature)


@pytest.mark.parametrize("module", SIGNATURES)
def test_signatures_stay(module):
    for name, signature in SIGNATURES[module].items():
        assert serves(getattr(load(module), name), signature), name


@pytest.mark.parametrize("module", SIGNATURES)
def test_nothing_else_is_public(module):
    package = load(module)
    names = set(SIGNATURES[module]) | ({*BASES, "Stats"} if module == "convoy" else set())
    assert set(package.__all__) == names
    reachable = {
        *vars(package),
        *(each.name for each in pkgutil.iter_modules(package.__path__)),
    }
    assert {name for name in reachable if name[0] != "_" and f"{module}.{name}" not in SIGNATURES} == names


def test_exceptions_keep_their_bases():
    for name, bases in BASES.items():
        assert all(issubclass(getattr(convoy, name), base) for base in bases), name


def test_keywords_values_and_keys_stay():
    hints = typing.get_type_hints(convoy.conv)
    assert set(OPTIONS.split()) <= set(typing.get_args(hints["options"])[0].__annotations__)
    assert set(ACTIVATIONS.split()) <= set(typing.get_args(hints["activation"]))
    assert set(STATS.split()) <= set(convoy.stats()) & set(convoy.Stats.__annotations__)
    for mode in FIND_MODES.split():
        assert convoy.Context(find_mode=mode).device == "cpu"


def test_what_saved_models_name_stays():
    """A pickle names the classes of a converted model, and an exported program the operators."""
    torch = pytest.importorskip("torch")
    modules = importlib.import_module("convoy.torch._modules")
    for name in (f"Conv{kind}{rank}d" for kind in ("", "Transpose") for rank in (1, 2, 3)):
        assert issubclass(getattr(modules, name), getattr(torch.nn, name))
    assert issubclass(importlib.import_module("convoy.torch._fusion.forward").FusedForward, modules.Forward)
    for name, tensors in (("convolution", "x w bias"), ("convolution_backward", "dy x w wanted")):
        arguments = getattr(torch.ops.convoy, name).default._schema.arguments
        wanted = f"{tensors} {OPERATOR_LAYER}".split()
        assert [each.name for each in arguments[: len(wanted)]] == wanted
        assert all(each.has_default_value() for each in arguments[len(wanted) :])
