"""Convoy's graphs, for PyTorch's tensors."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from convoy import _native, _stats
from convoy._errors import InvalidError, UnsupportedError
from convoy._graph import Node, Op
from convoy._problem import DTYPES, STRIDED, Shape, View, switch
from convoy.torch._memory import new_result, workspace
from convoy.torch._runtime import Declined, Settings, current_stream, open_context, profiled

TYPES = {getattr(torch, name): number for name, number in DTYPES.items()}
_NAMES = {number: name for name, number in DTYPES.items()}


class Outline(NamedTuple):
    """An input without its address."""

    shape: Shape
    strides: Shape


class Step(NamedTuple):
    solver: str
    nodes: tuple[int, ...]
    convolutions: int


def _in_host_memory(tensor: torch.Tensor, node: Node) -> torch.Tensor:
    """Always a copy, since to take a weight's own address would count as a write."""
    dtype = getattr(torch, _NAMES[node.dtype])
    if tensor.shape != dict(node.fields)["shape"]:
        raise Declined("a weight has changed its shape")
    return torch.empty(tensor.shape, dtype=dtype, device="cpu").copy_(tensor.detach())


class GraphPlan:
    def __init__(
        self, graph: "Graph", inputs: Sequence[Outline], orders: Sequence[Shape], settings: Settings
    ) -> None:
        """Each of `orders` has strides that give the order of an output's axes."""
        self._device = settings.device
        try:
            self._handle, self._workspace_size, outputs = _native.graph_plan_create(
                graph.handle,
                tuple({"rank": len(each.shape), "layout": STRIDED, **each._asdict()} for each in inputs),
                tuple({"layout": STRIDED, "strides": order} for order in orders),
                stream=current_stream(settings.device),
                deterministic=switch(settings.deterministic),
                allow_tf32=switch(settings.allow_tf32),
            )
        except (InvalidError, UnsupportedError) as error:
            raise Declined(str(error)) from None
        self._results = [
            (like, View(*output, str(like.dtype)), math.prod(output[0]))
            for like, output in zip(graph.results, outputs, strict=True)
        ]
        self._convolutions = graph.convolutions

    def list_steps(self) -> list[Step]:
        return [Step(*each) for each in _native.graph_plan_steps(self._handle)]

    def run(self, addresses: tuple[int, ...], seconds: list[float] | None = None) -> list[torch.Tensor]:
        """Gives the outputs. `seconds` gets the time of each step."""
        outputs = [new_result(*each) for each in self._results]
        scratch = workspace(outputs[0], self._workspace_size)
        with profiled("convoy::graph"):
            times = _native.graph_plan_run(
                self._handle,
                addresses,
                tuple([each.data_ptr() for each in outputs]),
                scratch.data_ptr(),
                self._workspace_size,
                0 if scratch.is_cpu else current_stream(self._device),
                seconds is not None,
            )
        if seconds is not None:
            seconds += times
        _stats.count_call(self._convolutions)
        return outputs


class Graph:
    def __init__(
        self,
        nodes: Sequence[Node],
        outputs: tuple[int, ...],
        settings: Settings,
        value_of: Callable[[int], torch.Tensor] | None = None,
    ) -> None:
        """It is for the device and the threads of `settings`. `value_of` gives a constant by its number."""
        self._nodes = nodes
        self.convolutions = sum(node.operation in (Op.CONVOLUTION, Op.MATRIX_PRODUCT) for node in nodes)
        self.handle = _native.graph_create(open_context(settings))
        for number, node in enumerate(nodes, 1):
            values = (
                _in_host_memory(value_of(number), node)
                if value_of and node.operation == Op.CONSTANT
                else None
            )
            address = None if values is None else values.data_ptr()
            _native.graph_add(self.handle, node.inputs, values=address, **node.keywords())
        _native.graph_finish(self.handle, outputs)
        self.results = [  # an empty tensor like each output
            torch.empty(0, dtype=getattr(torch, _NAMES[nodes[number - 1].dtype]), device=settings.device)
            for number in outputs
        ]

    def set_constant(self, number: int, tensor: torch.Tensor) -> None:
        values = _in_host_memory(tensor, self._nodes[number - 1])
        _native.graph_set_constant(self.handle, number, values.data_ptr())
