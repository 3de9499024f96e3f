"""Describes a graph to the library. The numbers are those of convoy_graph.h."""

import enum
from collections.abc import Hashable
from typing import NamedTuple

Op = enum.IntEnum(
    "Op",
    "INPUT CONSTANT CONVOLUTION MATRIX_PRODUCT SCALE_SHIFT BATCH_NORM LAYER_NORM GROUP_NORM ACTIVATION SIGMOID TANH "
    "HARD_SIGMOID CLIP CAST ADD SUBTRACT MULTIPLY MAX_POOL AVERAGE_POOL GLOBAL_MAX_POOL GLOBAL_AVERAGE_POOL PAD "
    "RESIZE CONCATENATE SLICE TRANSPOSE RESHAPE MOMENTS ACTIVATION_GRADIENT NORM_PARAMETER_GRADIENTS NORM_GRADIENT "
    "QUANTIZE",
)
PadMode = enum.IntEnum("PadMode", "CONSTANT REFLECT EDGE WRAP", start=0)
ResizeMode = enum.IntEnum("ResizeMode", "NEAREST LINEAR AREA", start=0)
Coordinates = enum.IntEnum("Coordinates", "ASYMMETRIC HALF_PIXEL ALIGN_CORNERS", start=0)

MAX_RANK = 6


class Node(NamedTuple):
    """A convoy_node, but for its name and a constant's values."""

    operation: Op
    dtype: int
    inputs: tuple[int, ...]
    fields: tuple[tuple[str, Hashable], ...]

    def keywords(self) -> dict[str, object]:
        return dict(self.fields, operation=self.operation, dtype=self.dtype)


class Nodes(list[Node]):
    def add(self, operation: Op, dtype: int, /, *inputs: int, **fields: Hashable) -> int:
        """Gives the node's number."""
        self.append(Node(operation, dtype, inputs, tuple(fields.items())))
        return len(self)
