"""The three passes, on NumPy arrays and DLPack tensors. Each checks what the library cannot see: that the
tensors have the shapes, types and device which the problem says."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsIndex, TypedDict

from typing_extensions import Unpack

from convoy import _native, _stats
from convoy._arrays import Borrowed, Tensor, aligned, allocate_like, borrow, elements_of, repeat_if_single
from convoy._context import Context, default_context
from convoy._errors import InvalidError
from convoy._problem import (
    ACTIVATIONS,
    DTYPES,
    Activation,
    Layer,
    Pass,
    Problem,
    Shape,
    check_shapes,
    describe,
    look_up,
    output_shape,
    with_same_padding,
)

Sizes = int | Sequence[int]
Padding = int | Sequence[int | tuple[int, int]] | Literal["same", "valid"]

_RESULTS = ("out", "bias_gradient")


class Options(TypedDict, total=False):
    """What all passes take. They describe the layer as its forward pass sees it."""

    stride: Sizes
    padding: Padding  # a pair is the padding before and after
    dilation: Sizes
    groups: int
    transposed: bool
    output_padding: Sizes
    residual: Tensor | None  # added to the result, whose type and strides it has; it may be `out`
    out: Tensor | None  # a new NumPy array if None
    context: Context | None  # one with the environment's settings, on the tensors' device, if None
    stream: int  # a cudaStream_t or hipStream_t; 0 is the default stream


def _is_number(value: object) -> bool:
    return isinstance(value, SupportsIndex) and not getattr(value, "ndim", 0)


def _spread(name: str, value: Any, count: int) -> list[Any]:
    """One number stands for `count` of it."""
    if _is_number(value):
        return [value] * count
    if not isinstance(value, Iterable):
        raise TypeError(f"{name} is {value!r}, but must be an integer or a sequence")
    values = list(value)
    if len(values) != count:
        raise InvalidError(f"{name} has {len(values)} values, but must have {count}")
    return values


def _read_layer(options: Options, x_shape: Shape, w_shape: Shape) -> Layer:
    rank = len(w_shape) - 2
    if not 1 <= rank <= 3:
        raise InvalidError(f"w has {len(w_shape)} axes, but must have 3, 4 or 5")
    stride, dilation, output_padding = (
        tuple(_spread(name, options.get(name, default), rank))
        for name, default in (("stride", 1), ("dilation", 1), ("output_padding", 0))
    )
    transposed, padding = bool(options.get("transposed")), options.get("padding", 0)
    is_same = isinstance(padding, str) and look_up("padding", padding, {"same": True, "valid": False})
    pads = _spread("padding", 0 if isinstance(padding, str) else padding, rank)
    begin, end = zip(*(_spread("an axis's padding", pad, 2) for pad in pads), strict=True)
    layer = Layer(stride, begin, end, dilation, transposed, output_padding, options.get("groups", 1))
    check_shapes(layer, x_shape, w_shape)
    return with_same_padding(layer, x_shape[2:], w_shape[2:]) if is_same else layer


class _Call:
    """Gathers the tensors of one run, under the names of convoy_args."""

    def __init__(self, options: Options) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        self.options = options
        self.stream = options.get("stream", 0)
        self.tensors: dict[str, Borrowed] = {}
        self.result: Any = options.get("out")

    def add(self, name: str, tensor: Tensor) -> Borrowed:
        self.tensors[name] = borrow(name, tensor, self.stream)
        return self.tensors[name]

    def expect_shape(self, name: str, shape: Shape) -> None:
        if (found := self.tensors[name].view.shape) != shape:
            raise InvalidError(f"{name} has shape {found}, but the layer needs {shape}")

    def add_vector(self, name: str, tensor: Tensor | None, length: int, dtype: str | None = None) -> None:
        """Adds a value for each channel of y, unless it is absent."""
        if tensor is None:
            return
        view = self.add(name, tensor).view
        self.expect_shape(name, (length,))
        if length > 1 and view.strides != (1,):
            raise InvalidError(f"{name} has a stride of {view.strides[0]}, but must be contiguous")
        if dtype not in (None, view.dtype):
            raise InvalidError(f"{name} is of type {view.dtype}, but must be {dtype}")

    def add_per_channel(self, name: str, value: Tensor | float | None, length: int, dtype: str) -> None:
        """As add_vector, but one value may stand for all."""
        if value is not None:
            self.add_vector(name, repeat_if_single(name, value, length, dtype, self.stream), length, dtype)

    def add_result(self, like: Borrowed, shape: Shape, dtype: str) -> Borrowed:
        if (residual := self.options.get("residual")) is not None:
            like = self.add("residual", residual)
            self.expect_shape("residual", shape)
            dtype = like.view.dtype
        if self.result is None:
            self.result = allocate_like("out", like, shape, dtype)
        out = self.add("out", self.result)
        self.expect_shape("out", shape)
        if residual is not None:
            axes = zip(shape, like.view.strides, out.view.strides, strict=True)
            if dtype != out.view.dtype or (all(shape) and any(n > 1 and a != b for n, a, b in axes)):
                raise InvalidError(f"residual is {like.view}, but must be laid out as out is: {out.view}")
        return out

    def run(self, problem: Problem, **numbers: int) -> Any:
        """Tells the problem which tensors of the epilogue there are."""
        context = self.options.get("context") or default_context(next(iter(self.tensors.values())).device)
        device = context.device
        for name, tensor in self.tensors.items():
            if tensor.device != device:
                raise InvalidError(f"{name} is on {tensor.device}, but the call is on {device}")
            if name in _RESULTS and not tensor.is_writable:
                raise InvalidError(f"{name} is read-only")
        problem |= {f"has_{name}": True for name in self.tensors.keys() & ("scale", "residual", "w_zero")}
        if bias := self.tensors.get("bias") or self.tensors.get("bias_gradient"):
            problem |= {"has_bias": True, "bias_dtype": DTYPES[bias.view.dtype]}
        used = {name: aligned(tensor) for name, tensor in self.tensors.items()}
        addresses = {name: tensor.address for name, tensor in used.items()}
        _native.convolve(context._handle, problem, stream=self.stream, **addresses, **numbers)
        _stats.count_call()
        for name in _RESULTS:
            if used.get(name) is not self.tensors.get(name):
                elements_of(self.tensors[name])[...] = elements_of(used[name])
        return self.result


def conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    scale: Tensor | float | None = None,
    activation: Activation = "identity",
    leaky_slope: float = 0.01,
    x_zero: int = 0,
    w_zero: Tensor | int | None = None,
    y_zero: int = 0,
    **options: Unpack[Options],
) -> Any:
    """Gives activation(convolution(x, w) * scale + bias + residual), in one to three dimensions.

    x is (batch, channels, ...). w is (out, in / groups, ...), or (in, out / groups, ...) if transposed. Both
    may have any strides. The zero points are for 8-bit tensors, whose result is int32 unless `out` differs.
    `scale` and `w_zero` have a value for each channel of the result, or one for all.
    """
    call = _Call(options)
    source, weights = call.add("x", x), call.add("w", w).view
    layer = _read_layer(options, source.view.shape, weights.shape)
    shape = output_shape(layer, source.view.shape, weights.shape)
    dtype = "int32" if "int" in source.view.dtype else source.view.dtype
    y = call.add_result(source, shape, dtype).view
    call.add_vector("bias", bias, shape[1])
    call.add_per_channel("scale", scale, shape[1], dtype if dtype == "float64" else "float32")
    call.add_per_channel("w_zero", w_zero, shape[1], weights.dtype)
    epilogue = {"activation": look_up("activation", activation, ACTIVATIONS), "leaky_slope": leaky_slope}
    problem = describe(Pass.FORWARD, layer, source.view, weights, y, **epilogue)
    return call.run(problem, x_zero=operator.index(x_zero), y_zero=operator.index(y_zero))


def conv_backward_data(dy: Tensor, w: Tensor, x_shape: Sequence[int], **options: Unpack[Options]) -> Any:
    """Gives the gradient of x from that of y."""
    call, shape = _Call(options), tuple(x_shape)
    gradient, weights = call.add("dy", dy), call.add("w", w).view
    layer = _read_layer(options, shape, weights.shape)
    call.expect_shape("dy", output_shape(layer, shape, weights.shape))
    dx = call.add_result(gradient, shape, gradient.view.dtype).view
    return call.run(describe(Pass.BACKWARD_DATA, layer, dx, weights, gradient.view))


def conv_backward_filter(
    x: Tensor,
    dy: Tensor,
    w_shape: Sequence[int],
    *,
    bias_gradient: Tensor | None = None,
    **options: Unpack[Options],
) -> Any:
    """Gives the gradient of w from that of y, and writes the bias's to `bias_gradient` if there is one."""
    call, shape = _Call(options), tuple(w_shape)
    source, gradient = call.add("x", x), call.add("dy", dy).view
    layer = _read_layer(options, source.view.shape, shape)
    call.expect_shape("dy", output_shape(layer, source.view.shape, shape))
    dw = call.add_result(source, shape, source.view.dtype).view
    call.add_vector("bias_gradient", bias_gradient, gradient.shape[1])
    return call.run(describe(Pass.BACKWARD_FILTER, layer, source.view, dw, gradient))
