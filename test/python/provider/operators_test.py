"""What ONNX's own tests leave out: shapes that vary, patterns, 8 bits, and how regions are cut."""

import platform
import re

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from sketches import RUNTIME, Sketch, assert_agrees, assert_close, on_convoy, on_cpu


def start(opset=20, shape=(2, 4, 9, 8), declared="fixed"):
    sketch = Sketch(opset)
    return sketch, sketch.layer(sketch.input(sketch.noise(*shape), declared), shape[1], 8)


def log_of(model, capfd, **options):
    capfd.readouterr()
    on_convoy(model, whole=False, log_level="info", **options)
    return capfd.readouterr().err


@pytest.mark.parametrize("rule", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_automatic_padding_follows_the_image(rule, rank):
    sketch = Sketch()
    x = sketch.input(sketch.noise(1), [None] * (rank + 2))
    how = {"auto_pad": rule, "pads": None, "strides": [3, 2, 1][:rank], "dilations": [1, 2, 1][:rank]}
    model = sketch.model(sketch.layer(x, 2, 3, [4, 2, 3][:rank], **how))
    session = on_convoy(model)
    for size in range(4, 9):
        feed = {x: sketch.noise(1, 2, *[size] * rank)}
        assert_close(session.run(None, feed), ReferenceEvaluator(model).run(None, feed))


def test_an_empty_batch_gives_an_empty_result():
    sketch, x = start(declared=[None, 4, 9, 8])
    model = sketch.model(sketch.Gemm(sketch.Flatten(sketch.GlobalAveragePool(x)), sketch.noise(8, 3)))
    assert on_convoy(model).run(None, {"x0": sketch.noise(0, 4, 9, 8)})[0].shape == (0, 3)


def test_weights_that_are_inputs_are_read_on_every_call():
    sketch = Sketch()
    x, w, bias = (sketch.input(sketch.noise(*shape)) for shape in [(1, 4, 8, 8), (6, 4, 3, 3), (6,)])
    model = sketch.model(sketch.Relu(sketch.Conv(x, w, bias)))
    session = on_convoy(model)
    for _ in range(2):
        feed = {name: sketch.noise(*values.shape) for name, values in sketch.feed.items()}
        assert_close(session.run(None, feed), on_cpu(model).run(None, feed))


def test_a_default_can_be_replaced():
    sketch, y = start()
    w = sketch.constants[0]
    sketch.inputs.append(onnx.helper.make_tensor_value_info(w.name, w.data_type, w.dims))
    session, plain = on_convoy(sketch.model(y)), on_cpu(sketch.model(y))
    for feed in (sketch.feed, sketch.feed | {w.name: sketch.noise(*w.dims)}, sketch.feed):
        assert_close(session.run(None, feed), plain.run(None, feed))


def test_weights_can_be_external(tmp_path):
    sketch, y = start()
    expected = on_cpu(sketch.model(y)).run(None, sketch.feed)
    onnx.save(
        sketch.model(y), tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0
    )
    session = on_convoy(tmp_path / "m.onnx")
    (tmp_path / "weights").unlink()
    assert_close(session.run(None, sketch.feed), expected)


def test_half_precision():
    sketch = Sketch()
    x = sketch.input(sketch.noise(1, 4, 8, 8).astype(np.float16))
    y = sketch.Div(sketch.Conv(x, sketch.noise(6, 4, 3, 3).astype(np.float16)), np.float16(3))
    assert_agrees(
        sketch, sketch.MaxPool(sketch.Clip(y, np.float16(-0.7)), kernel_shape=[2, 2]), tolerance=2e-3
    )


def test_a_nan_reaches_only_the_results_that_read_it():
    sketch, y = start(shape=(1, 32, 24, 24))
    sketch.feed["x0"][0, 3, 7, 9] = np.nan
    sketch.feed["x0"][0, :, 12:] *= 1e6
    assert_agrees(sketch, sketch.layer(sketch.Tanh(sketch.Div(y, 1e6)), 8, 8))


@pytest.mark.parametrize("order", range(3))
def test_gelu_is_put_together(order):
    sketch, x = start(opset=13)
    share = sketch.Add(1.0, sketch.Erf(sketch.Div(x, 2**0.5)))
    a, b, c = [(x, share, 0.5), (0.5, x, share), (share, 0.5, x)][order]
    assert_agrees(sketch, sketch.Mul(c, sketch.Mul(a, b)))


@pytest.mark.parametrize("fault", ["another number", "a part is read elsewhere"])
def test_what_only_looks_like_gelu_keeps_its_meaning(fault):
    sketch, x = start(opset=13)
    erf = sketch.Erf(sketch.Div(x, 1.41 if fault == "another number" else 2**0.5))
    y = sketch.Mul(sketch.Mul(x, sketch.Add(erf, 1.0)), 0.5)
    assert_agrees(sketch, y, *[erf] * (fault != "another number"), whole=False)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "reason"),
    [
        ("Softmax", [], {}, "no such operation"),
        ("Resize", ["", [1.0, 1.0, 1.7, 1.3]], {}, "does not just repeat"),
        ("Resize", ["", [1.0, 1.0, 2.0, 2.0]], {"mode": "cubic"}, 'mode is "cubic"'),
        ("Resize", ["", [1.0, 2.0, 2.0, 2.0]], {}, "the channels"),
        ("Pad", [[0, 1, 0, 0, 0, 1, 0, 0]], {}, "the channels"),
        ("Slice", [[-1], [-99], [2], [-1]], {}, "backwards"),
        ("Div", [1e-42], {}, "no inverse"),
        ("Cast", [], {"to": onnx.TensorProto.DOUBLE}, "f32|type"),
        ("Cast", [], {"to": onnx.TensorProto.INT32}, "type"),
        ("Unsqueeze", [[0, 1, 2]], {}, "axes"),
        ("MaxPool", [], {"kernel_shape": [2, 2], "results": 2}, "also gives"),
    ],
)
def test_a_node_is_left_with_its_reason(operator, inputs, attributes, reason, capfd):
    sketch, x = start()
    results = getattr(sketch, operator)(x, *inputs, **attributes)
    results = [results] if isinstance(results, str) else results
    assert re.search(rf'{operator} "\w+" is left: .*({reason})', log_of(sketch.model(*results), capfd))
    assert_agrees(sketch, *results, whole=False)


def test_no_path_leaves_a_region_and_comes_back(capfd):
    sketch, x = start()
    y = sketch.layer(sketch.Add(sketch.Softplus(x), sketch.Relu(x)), 8, 8)
    z = sketch.Tanh(sketch.Abs(y))
    log = log_of(sketch.model(z), capfd)
    assert "4 of 7 nodes are taken, in 2 regions" in log
    assert f'Tanh "{z}" is left: no convolution' in log
    assert_agrees(sketch, z, whole=False)


def test_a_branch_reads_a_region_and_outer_constants(counted):
    sketch, x = start()
    y, outer = sketch.Relu(x), sketch.nodes

    def branch():
        sketch.nodes = []
        result = onnx.ValueInfoProto(name=sketch.layer(x, 8, 8))
        return onnx.helper.make_graph(sketch.nodes, "branch", [], [result])

    branches = {"then_branch": branch(), "else_branch": branch()}
    sketch.nodes = outer
    chosen = sketch.If(sketch.input(np.array(True)), **branches)
    assert_agrees(sketch, sketch.layer(sketch.Add(chosen, y), 8, 8), whole=False)
    assert counted("calls") == (2 if RUNTIME < (1, 24, 4) else 3)


@pytest.mark.parametrize("scale", [0.5, 0.7, 1.1, 1.25, 1.3, 1.5])
def test_a_fractional_scale_gives_the_runtimes_size(scale):
    for side in (3, 5, 10, 50):
        sketch, x = start(shape=(1, 4, side, side), declared=[None] * 4)
        assert_agrees(sketch, sketch.Resize(x, "", [1, 1, scale, scale], mode="linear"), whole=False)


@pytest.mark.parametrize(
    "tail", [lambda s, x: s.Flatten(x, axis=2), lambda s, x: s.Mul(*s.Split(x, axis=2, results=2))]
)
def test_shapes_that_were_declared_for_another_input_are_not_believed(tail):
    sketch, x = start(13, shape=(1, 4, 8, 8))
    model = onnx.shape_inference.infer_shapes(sketch.model(sketch.Relu(tail(sketch, x))))
    for axis in (0, 2):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"axis{axis}"
    feed = {"x0": sketch.noise(2, 4, 12, 8)}
    assert_close(on_convoy(model, whole=False).run(None, feed), on_cpu(model).run(None, feed))


@pytest.mark.parametrize(
    ("tail", "whole"),
    [
        (lambda s, x: s.MaxPool(x, kernel_shape=[10, 10], strides=[3, 3]), True),
        (lambda s, x: s.AveragePool(x, kernel_shape=[10, 9], strides=[7, 7]), True),
        (lambda s, x: s.Pad(s.Slice(x, [0], [0], [2]), [0, 0, 2, 1] * 2, 1.5), True),
        (lambda s, x: s.Clip(s.Mul(s.Mul(x, 1e30), s.input(s.noise(8, scale=1e30))), 0.0), True),
        (lambda s, x: s.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 2], auto_pad="SAME_UPPER"), False),
        (lambda s, x: s.Conv(x, s.noise(2, 8, 1, 1), strides=[4, 4], auto_pad="SAME_UPPER"), False),
    ],
)
def test_a_corner_is_as_in_the_runtime(tail, whole):
    sketch, x = start(declared=[None] * 4)
    assert_agrees(sketch, tail(sketch, x), whole=whole)


def test_a_convolution_that_nothing_reads_does_no_harm():
    sketch, y = start()
    sketch.Relu(sketch.layer(sketch.input(sketch.noise(1, 2, 5, 5)), 2, 2))
    assert_agrees(sketch, y, whole=False)


# ---- 8 bits ----


def draw_bytes(sketch, dtype, *shape):
    return sketch.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_nearly_equal(results, expected):
    """A value that lies on a tie, to within the rounding of f32, may go either way."""
    for result, wanted in zip(results, expected, strict=True):
        difference = np.abs(result.astype(int) - wanted)
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        assert difference.max() <= 1 and difference.mean() < 0.002
        assert len(np.unique(wanted)) > 10


@pytest.mark.parametrize("x_type", [np.uint8, np.int8])
@pytest.mark.parametrize("w_type", [np.uint8, np.int8])
@pytest.mark.parametrize("groups", [1, 24])
def test_integer_sums_are_exact(x_type, w_type, groups):
    sketch = Sketch()
    x, zero = sketch.input(draw_bytes(sketch, x_type, 2, 24, 11, 9)), sketch.input(np.array(7, x_type))
    w = draw_bytes(sketch, w_type, 24, 24 // groups, 3, 3)
    model = sketch.model(sketch.ConvInteger(x, w, zero, w_type(3), pads=[1, 0, 2, 1], group=groups))
    session = on_convoy(model, quantized=True)
    for value in (7, 100):
        feed = sketch.feed | {zero: np.array(value, x_type)}
        np.testing.assert_array_equal(
            session.run(None, feed)[0], ReferenceEvaluator(model).run(None, feed)[0], strict=True
        )


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("is_per_channel", [False, True])
@pytest.mark.parametrize("tail", ["Relu", "Clip", "Add", "Concat", "MaxPool", "AveragePool", "Gemm"])
def test_the_form_with_pairs_of_nodes(dtype, is_per_channel, tail):
    sketch = Sketch()

    def rounded(x, scale, zero):
        return sketch.DequantizeLinear(sketch.QuantizeLinear(x, scale, dtype(zero)), scale, dtype(zero))

    def weights(*shape):
        scales = sketch.random.uniform(5e-4, 1e-3, shape[0] if is_per_channel else ()).astype(np.float32)
        zeros = sketch.random.integers(-3, 4, scales.shape, np.int8)
        return sketch.DequantizeLinear(draw_bytes(sketch, np.int8, *shape), scales, zeros, axis=0)

    x = rounded(sketch.input(sketch.noise(4, 16, 13, 10)), 0.031, 90)
    bias = sketch.DequantizeLinear(sketch.random.integers(-9999, 9999, 16, np.int32), 3e-5)
    y = sketch.Conv(x, weights(16, 16, 3, 3), bias, pads=[1] * 4)
    z = {
        "Relu": lambda: sketch.Relu(y),
        "Clip": lambda: sketch.Clip(y, -0.2, 0.6),
        "Add": lambda: sketch.Add(rounded(y, 0.0173, 60), x),
        "Concat": lambda: sketch.Concat(rounded(y, 0.031, 90), x, axis=1),
        "MaxPool": lambda: sketch.MaxPool(rounded(y, 0.0237, 20), kernel_shape=[3, 3], pads=[1] * 4),
        "AveragePool": lambda: sketch.AveragePool(rounded(y, 0.0173, 60), kernel_shape=[3, 3], pads=[1] * 4),
        "Gemm": lambda: sketch.Gemm(sketch.Flatten(x), weights(300, 2080), transB=1),
    }[tail]()
    model = sketch.model(
        *(sketch.QuantizeLinear(each, 0.0237, dtype(20)) for each in [z, y][: 1 + (tail == "Gemm")])
    )
    assert_nearly_equal(
        on_convoy(model, quantized=True).run(None, sketch.feed), on_cpu(model).run(None, sketch.feed)
    )


@pytest.mark.parametrize(
    ("dtype", "has_residual", "option", "is_taken"),
    [
        (np.uint8, True, None, False),
        (np.int8, False, None, False),
        (np.int8, True, None, platform.machine() == "x86_64"),
        (np.int8, True, False, False),
        (np.uint8, False, True, True),
    ],
)
def test_bytes_are_left_where_the_runtime_is_faster(dtype, has_residual, option, is_taken, counted):
    sketch = Sketch()

    def rounded(x):
        return sketch.DequantizeLinear(sketch.QuantizeLinear(x, 0.05, dtype(3)), 0.05, dtype(3))

    x = rounded(sketch.input(sketch.noise(1, 8, 6, 6)))
    y = rounded(
        sketch.Conv(x, sketch.DequantizeLinear(draw_bytes(sketch, np.int8, 8, 8, 1, 1), 0.003, np.int8(0)))
    )
    on_convoy(
        sketch.model(rounded(sketch.Add(y, x)) if has_residual else y), whole=False, quantized=option
    ).run(None, sketch.feed)
    assert counted("calls") == is_taken


def test_the_form_with_quantized_operators():
    sketch = Sketch()
    x = sketch.input(draw_bytes(sketch, np.uint8, 3, 16, 9, 9)), 0.02, np.uint8(120)
    w = (
        draw_bytes(sketch, np.uint8, 16, 16, 3, 3),
        np.linspace(1e-3, 2e-3, 16, dtype=np.float32),
        np.full(16, 128, np.uint8),
    )
    units, own = (0.0513, np.uint8(110)), {"domain": "com.microsoft"}
    y = sketch.QLinearConv(*x, *w, *units, np.arange(16, dtype=np.int32) * 999, pads=[1] * 4)
    total = sketch.QLinearAdd(y, *units, *x, *units, **own)
    product = sketch.QLinearMul(total, *units, *x, 0.117, np.uint8(128), **own)
    pooled = sketch.QLinearAveragePool(product, *units, *x[1:], kernel_shape=[2, 2], **own)
    model = sketch.model(y, total, product, pooled, sketch.QLinearGlobalAveragePool(y, *units, *x[1:], **own))
    assert_nearly_equal(
        on_convoy(model, quantized=True).run(None, sketch.feed), on_cpu(model).run(None, sketch.feed)
    )
