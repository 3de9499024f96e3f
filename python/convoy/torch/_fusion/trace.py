"""Turns a call of a module into a graph of PyTorch's functions.

torch.fx.symbolic_trace would patch nn.Module for all threads, leave proxies in the model, take `a += b` for
`a = a + b`, and give up on a whole model for one module. This runs a shadow of the model on fx's proxies instead.
A module that cannot be traced, or not safely, stays in the graph as a call of the real one.
"""

import copy
import functools
import operator
from collections.abc import Callable, Hashable
from types import CodeType, FunctionType, MethodType
from typing import Any

import torch
from torch import fx, nn

from convoy.torch._fusion.state import HOOKS, State
from convoy.torch._modules import REPLACEMENTS, Forward, is_convolution

_ORIGINALS = {ours: theirs for theirs, ours in REPLACEMENTS.items()}
_TYPE_TESTS = {"isinstance", "is_tensor", "type"}


class Untraceable(Exception):
    pass


def modes() -> Hashable:
    """What a `with` statement may set, and a graph would not record."""
    autocast = [(torch.is_autocast_enabled(each), torch.get_autocast_dtype(each)) for each in ("cpu", "cuda")]
    return torch.is_grad_enabled(), torch.is_inference_mode_enabled(), *autocast


def _tests_types(function: object, owner: type, seen: set[CodeType]) -> bool:
    """Whether it, or a function that it names, might take a proxy for something other than a tensor."""
    if not isinstance(function, FunctionType):
        return False
    if (function.__module__ or "").partition(".")[0] in ("torch", "convoy"):  # these know of proxies
        return False
    names: set[str] = set()
    codes = [function.__code__]
    for code in codes:
        if code not in seen:
            seen.add(code)
            names.update(code.co_names)
            codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    scopes = [function.__globals__, *map(vars, owner.__mro__)]
    named = [scope.get(name) for name in names for scope in scopes] + [getattr(function, "__wrapped__", None)]
    return bool(names & _TYPE_TESTS) or any(_tests_types(each, owner, seen) for each in named)


def _is_plain_python(module: nn.Module) -> bool:
    """Whether its class's forward, on proxies, does what the module would do on tensors."""
    own = vars(module).get("forward")
    is_replaced = own is not None and not (isinstance(own, Forward) and own.inner is None)
    kind = _ORIGINALS.get(type(module), type(module))
    return not module.training and not is_replaced and not _tests_types(kind.forward, kind, set())


def _is_worth_entering(module: nn.Module) -> bool:
    """Those that may hold a part of a chain."""
    if any(getattr(module, hooks) for hooks in HOOKS):
        return False
    is_flat = not any(child._modules for child in module.children())
    return is_flat or any(map(is_convolution, module.modules()))


class _Proxy(fx.Proxy):
    """Adds the operators that work in place."""


def _record_in_place(function: Callable[[Any, Any], Any]) -> Callable[[_Proxy, object], fx.Proxy]:
    return lambda self, other: self.tracer.create_proxy("call_function", function, (self, other), {})


for _name in ("iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "iand", "ior", "ixor"):
    setattr(_Proxy, f"__{_name}__", _record_in_place(getattr(operator, _name)))


class _Tracer(fx.proxy.GraphAppendingTracer):
    def __init__(self) -> None:
        super().__init__(fx.Graph())
        self.attributes: dict[str, Any] = {}  # the targets of get_attr and call_module
        self._shadows: dict[int, Any] = {}
        self._modes = modes()

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)

    def create_arg(self, a: Any) -> Any:
        if modes() != self._modes:
            raise Untraceable("it switches autocast or gradients")
        if isinstance(a, torch.Tensor):
            raise Untraceable("it makes a tensor, which may differ from call to call")
        if isinstance(a, dict | list) and type(a) not in (dict, list):
            raise Untraceable(f"a graph would not keep the type {type(a).__name__}")
        return super().create_arg(a)

    def _name_for(self, target: object) -> str:
        name = f"attribute_{len(self.attributes)}"
        self.attributes[name] = target
        return name

    def shadow(self, value: Any) -> Any:
        """A copy of a module or of an attribute, with proxies for tensors, that tracing may spoil."""
        if isinstance(value, torch.Tensor | nn.Module):
            if id(value) not in self._shadows:
                self._shadow_once(value)
            return self._shadows[id(value)]
        if isinstance(value, MethodType) and isinstance(value.__self__, nn.Module):
            return MethodType(value.__func__, self.shadow(value.__self__))
        if isinstance(value, dict):
            shadow = copy.copy(value)
            shadow.update({key: self.shadow(item) for key, item in value.items()})
            return shadow
        return type(value)(map(self.shadow, value)) if type(value) in (list, set, tuple) else value

    def _shadow_once(self, value: torch.Tensor | nn.Module) -> None:
        if isinstance(value, torch.Tensor):
            self._shadows[id(value)] = self.create_proxy("get_attr", self._name_for(value), (), {})
            return
        shadow = self._shadows[id(value)] = object.__new__(_ORIGINALS.get(type(value), type(value)))
        vars(shadow).update(self.shadow(vars(value)), **{hooks: {} for hooks in HOOKS})
        vars(shadow).update(forward=functools.partial(self._call, value, shadow), _compiled_call_impl=None)
        if isinstance(value, nn.modules.batchnorm._BatchNorm):  # its test of the rank is control flow
            vars(shadow)["_check_input_dim"] = lambda input: None

    def _call(self, module: nn.Module, shadow: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if _is_worth_entering(module) and _is_plain_python(module):
            count = len(self.graph.nodes)
            try:
                return type(shadow).forward(shadow, *args, **kwargs)
            except Exception:  # noqa: BLE001 (if it is the module's own fault, the real call raises it)
                for node in reversed(list(self.graph.nodes)[count:]):
                    self.graph.erase_node(node)
        return self.create_proxy("call_module", self._name_for(module), args, kwargs)


def trace(
    module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[fx.Graph, dict[str, Any]]:
    """Gives a graph, which takes the tensors among the arguments, and the objects that it names."""
    if not _is_plain_python(module):
        raise Untraceable("its forward was replaced, or tests types")
    tracer = _Tracer()

    def stand_in(value: object) -> object:
        if not isinstance(value, torch.Tensor):
            return value
        return tracer.create_proxy("placeholder", f"input_{len(tracer.graph.nodes)}", (), {})

    args, kwargs = tuple(map(stand_in, args)), {name: stand_in(value) for name, value in kwargs.items()}
    try:
        shadow = tracer.shadow(module)
        before = State(shadow)
        tracer.graph.output(tracer.create_arg(type(shadow).forward(shadow, *args, **kwargs)))
        tracer.graph.lint()
    except Exception as error:
        raise Untraceable(str(error)) from error
    if before.has_changed():
        raise Untraceable("it changes its attributes")
    return tracer.graph, tracer.attributes
