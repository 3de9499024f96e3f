"""Has Dynamo turn a module's forward into graphs, and guard them against all that the Python read.

A forward is captured whole or not at all. After a graph break Dynamo would go on in the model's own code objects,
whose caches and limits are shared with other models and with the user's torch.compile.
"""

import contextlib
import itertools
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any

import torch
import torch._dynamo
from torch import fx, nn
from torch._C._dynamo.eval_frame import reset_code
from torch._dynamo.convert_frame import compile_lock
from torch._dynamo.mutation_guard import install_generation_tagging_init
from torch._subclasses import FakeTensor
from torch.compiler import is_dynamo_compiling
from torch.utils._pytree import tree_leaves

from convoy.torch._fusion.blind_spots import blind_spots_covered
from convoy.torch._fusion.sizes import keep_sizes_free
from convoy.torch._fusion.structure import Structure
from convoy.torch._tracing import this_thread

Lower = Callable[[fx.GraphModule], Callable[..., Any]]

MISSED = object()

# A module that needs more is left to its parts.
_MOST_GRAPHS = 8
_MOST_IN_A_ROW = 3  # for inputs of the same sizes, as when each call adds to a list

# In force only while capturing. No release of PyTorch has them all.
_SETTINGS = {
    # By default Dynamo saves some guards, on the assumption that these things never change.
    "skip_nnmodule_hook_guards": False,
    "skip_tensor_guards_with_matching_dict_tags": False,
    "skip_guards_on_constant_func_defaults": False,
    "assume_dunder_attributes_remain_unchanged": False,
    "use_recursive_dict_tags_for_guards": False,
    "guard_nn_modules": True,
    # NumPy, assertions and floats stay what they are, and do not become operations on tensors.
    "trace_numpy": False,
    "rewrite_assert_with_torch_assert": False,
    "specialize_float": True,
    # A size or a counter that has changed once is an input from then on.
    "assume_static_by_default": True,
    "automatic_dynamic_shapes": True,
    "allow_unspec_int_on_nn_module": True,
    # Whatever the user has chosen for torch.compile.
    "cache_size_limit": _MOST_GRAPHS + 1,
    "suppress_errors": False,
    "optimize_ddp": False,
    "enable_cpp_symbolic_shape_guards": False,
    "caching_precompile": False,
}

_numbers = itertools.count()


class Uncapturable(Exception):
    """Nothing of the call has run."""


def _enter(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Python gets here by itself only if no graph holds."""
    if not is_dynamo_compiling():
        return MISSED
    keep_sizes_free()
    return type(module).forward(module, *args, **kwargs)


def _new_entry() -> Callable[..., Any]:
    """Dynamo keeps guards with the code, graphs among its globals, and the sizes that changed under its name."""
    code = _enter.__code__.replace(co_name=f"fused_forward_{next(_numbers)}")
    return FunctionType(code, dict(_enter.__globals__))


def _forget(entry: Any) -> None:
    """The collector cannot see the cycles that pass through Dynamo's cache."""
    reset_code(entry.__code__)
    entry.__globals__.clear()


@contextlib.contextmanager
def _modes_restored_on_error() -> Iterator[None]:
    """In a graph, the end of a `with` block is a mere call, which an exception skips."""
    grad = torch.is_grad_enabled()
    casts = [
        (each, torch.is_autocast_enabled(each), torch.get_autocast_dtype(each)) for each in ("cpu", "cuda")
    ]
    torch.autocast_increment_nesting()
    depth = torch.autocast_decrement_nesting()
    try:
        yield
    except BaseException:
        torch.set_grad_enabled(grad)
        for device, is_enabled, dtype in casts:
            torch.set_autocast_enabled(device, is_enabled)
            torch.set_autocast_dtype(device, dtype)
        for _ in range(torch.autocast_increment_nesting() - depth):
            torch.autocast_decrement_nesting()
        torch.clear_autocast_cache()
        raise


def _drop_weak_references(graph: fx.GraphModule) -> None:
    """Those of the finished trace would keep torch.utils.swap_tensors from taking the model's weights."""
    examples = (node.meta.get("example_value") for node in graph.graph.nodes)
    for mode in {each.fake_mode for each in examples if isinstance(each, FakeTensor)}:
        mode.fake_tensor_converter.meta_converter.describer.lookup_tensor.clear()


def _takes_over_autograd(node: fx.Node) -> bool:
    """Dynamo has traced the backward pass of those too, and so would leave out what else it does."""
    return isinstance(node.target, torch._ops.HigherOrderOperator) or "hook" in str(node.target)


def _backend(graph: fx.GraphModule, example_inputs: Sequence[object]) -> Callable[..., Any]:
    """One function serves all captures, since Dynamo never lets go of a backend."""
    values = (node.meta.get("example_value") for node in graph.graph.nodes if node.op != "placeholder")
    needs_gradients = any(
        isinstance(value, torch.Tensor) and value.grad_fn is not None for value in tree_leaves(list(values))
    )
    if needs_gradients and any(map(_takes_over_autograd, graph.graph.nodes)):
        raise Uncapturable("it trains through a custom function, a checkpoint or a tensor's hook")
    guards = torch._guards.TracingContext.get().guards_context.dynamo_guards
    for guard in list(filter(this_thread.structure.covers, guards)):
        guards.inner.discard(guard)
    _drop_weak_references(graph)
    run = this_thread.lower(graph)

    def start(*inputs: object) -> Any:
        this_thread.is_capturing = False
        with _modes_restored_on_error():
            return run(*inputs)

    return start


def _is_lazy(module: nn.Module) -> bool:
    """Dynamo would make its weights and then rewind the random generator."""
    return any(map(nn.parameter.is_lazy, module.parameters()))


class Capture:
    """The graphs of one module, each of which runs as `lower` has rewritten it."""

    def __init__(self, lower: Lower) -> None:
        self._lower = lower
        self._entry = _new_entry()
        self._run_known = torch._dynamo.run(self._entry)
        self._structure: Structure | None = None
        self.obstacle: str | None = None  # to any further graph
        self._count = 0
        self._unused: list[object] = []  # the sizes of the inputs at each capture since a graph last held
        weakref.finalize(self, _forget, self._entry).atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy captures for itself."""
        return Capture, (self._lower,)

    def run(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Gives what the forward does, or MISSED with nothing done. May raise Uncapturable."""
        result = self._run_if_known(module, args, kwargs)
        if result is not MISSED or self.obstacle is not None or _is_lazy(module):
            return result
        with compile_lock:  # so that no other thread's compilation gets our settings
            result = self._run_if_known(module, args, kwargs)
            return (
                self._capture(module, args, kwargs) if result is MISSED and self.obstacle is None else result
            )

    def stop(self, obstacle: str) -> None:
        """The graphs that there are go on serving."""
        self.obstacle = obstacle

    def _run_if_known(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._structure is None or not self._structure.holds():
            return MISSED
        result = self._run_known(module, args, kwargs)
        if result is not MISSED:
            self._unused = []
        return result

    def _renew_structure(self, module: nn.Module) -> Structure:
        if self._structure is None or not self._structure.holds():
            reset_code(self._entry.__code__)
            install_generation_tagging_init()  # or the first capture would, and so change nn.Module
            self._structure = Structure(module, self._structure)
        return self._structure

    def _capture(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        sizes = [leaf.shape for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if self._count >= _MOST_GRAPHS:
            raise Uncapturable(f"it has needed {self._count} graphs")
        if self._unused.count(sizes) >= _MOST_IN_A_ROW:
            raise Uncapturable("each call needs another graph")
        settings = {name: value for name, value in _SETTINGS.items() if hasattr(torch._dynamo.config, name)}
        this_thread.is_capturing = True
        try:
            with torch._dynamo.config.patch(settings), blind_spots_covered(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", module=r"torch\._dynamo")
                this_thread.lower, this_thread.structure = self._lower, self._renew_structure(module)
                result = torch.compile(self._entry, backend=_backend, fullgraph=True)(module, args, kwargs)
        except Exception as error:
            if not this_thread.is_capturing:  # the graph has begun, so this is the model's own error
                raise
            cause = getattr(error, "inner_exception", error)  # the backend's, if it raised
            raise Uncapturable(str(cause).strip().partition("\n")[0]) from None
        finally:
            this_thread.structure, this_thread.is_capturing = None, False
        self._count += 1
        self._unused.append(sizes)
        return result
