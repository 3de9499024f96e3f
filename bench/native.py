"""Plans of any build of libconvoy.so on PyTorch's tensors, through the C API, so that two builds can be raced."""

import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cffi
import torch

PASSES = ["forward", "backward-data", "backward-filter"]

# cffi knows the standard types, and reads neither directives nor attributes.
_HEADER = re.sub(r"#include .*", "", (Path(__file__).resolve().parents[1] / "include/convoy.h").read_text())
ffi = cffi.FFI()
ffi.cdef(subprocess.check_output(["cpp", "-P", "-undef"], input=_HEADER, text=True))


def struct(name: str, **fields: object) -> Any:
    return ffi.new(f"{name} *", {"size": ffi.sizeof(name), **fields})


def address(tensor: torch.Tensor) -> Any:
    return ffi.cast("void *", tensor.data_ptr())


@dataclass
class Layer:
    """A 2-D convolution, with its tensors in f32 and channels-last."""

    name: str
    module: torch.nn.Conv2d
    x: torch.Tensor
    w: torch.Tensor
    dy: torch.Tensor


@dataclass
class Run:
    solver: str
    call: Callable[[], None]
    tensors: list[torch.Tensor]  # that it points to; the first is its result


class Build:
    """A context with an empty find-db."""

    def __init__(self, path: str, threads: int, allow_winograd: bool = True) -> None:
        self.library: Any = ffi.dlopen(path)
        self.cache = tempfile.TemporaryDirectory()
        device, folder = (ffi.new("char[]", text.encode()) for text in ("cpu", self.cache.name))
        options = struct("convoy_context_options", device=device, cache_dir=folder, threads=threads)
        options.allow_winograd = 0 if allow_winograd else self.library.CONVOY_OFF
        self.context = ffi.new("convoy_context **")
        self.check(self.library.convoy_context_create(options, self.context))

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(ffi.string(self.library.convoy_last_error()).decode())

    def problem(self, layer: Layer, direction: int) -> Any:
        module = layer.module
        problem = struct(
            "convoy_problem", dtype=self.library.CONVOY_F32, spatial_rank=2, **{"pass": direction}
        )
        problem.batch, problem.in_channels, *problem.in_size = layer.x.shape
        problem.out_channels, _, *problem.filter_size = layer.w.shape
        problem.groups, problem.stride, problem.dilation = module.groups, module.stride, module.dilation
        problem.pad_begin = problem.pad_end = module.padding
        problem.x_layout = problem.w_layout = problem.y_layout = self.library.CONVOY_CHANNELS_LAST
        return problem

    def prepare(self, layer: Layer, direction: int) -> Run:
        """The filter is packed beforehand."""
        library, made = self.library, ffi.new("convoy_plan **")
        options = struct("convoy_plan_options", constant_filter=direction != library.CONVOY_BACKWARD_FILTER)
        self.check(library.convoy_plan_create(self.context[0], self.problem(layer, direction), options, made))
        plan = made[0]
        out = torch.empty_like([layer.dy, layer.x, layer.w][direction])
        workspace = torch.empty(library.convoy_plan_workspace_size(plan), dtype=torch.uint8)
        packed = torch.empty(library.convoy_plan_packed_filter_size(plan), dtype=torch.uint8)
        args = struct("convoy_args", x=address(layer.x), dy=address(layer.dy), out=address(out))
        args.workspace, args.workspace_size = address(workspace), len(workspace)
        if options.constant_filter:
            args.packed_w = address(packed)
            self.check(library.convoy_plan_pack_filter(plan, address(layer.w), address(packed), ffi.NULL))
        return Run(
            ffi.string(library.convoy_plan_solver(plan)).decode(),
            lambda: self.check(library.convoy_plan_run(plan, args)),
            [out, workspace, packed, layer.x, layer.dy],
        )
