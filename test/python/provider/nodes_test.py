"""ONNX's own tests of the operators that the provider takes."""

import functools
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors
from sketches import Sketch, on_convoy

REFUSALS = (
    runtime_errors.Fail,
    runtime_errors.InvalidArgument,
    runtime_errors.InvalidGraph,
    runtime_errors.NotImplemented,
)
OPERATORS = """Add AveragePool BatchNormalization Cast Clip Concat Conv ConvInteger ConvTranspose DequantizeLinear Div
Flatten Gelu Gemm GlobalAveragePool GlobalMaxPool GroupNormalization HardSigmoid HardSwish InstanceNormalization
LayerNormalization LeakyRelu MatMul MaxPool Mul Neg PRelu Pad QLinearConv QuantizeLinear ReduceMean Relu Reshape Resize
Sigmoid Slice Split Squeeze Sub Sum Swish Tanh Transpose Unsqueeze"""
CONVOLUTIONS = {"Conv", "ConvInteger", "ConvTranspose", "QLinearConv"}


@functools.cache
def all_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in collect_testcases(None) if len(case.model.graph.node) == 1]


@functools.cache
def newest_opset():
    """That the runtime has. An operator's later versions only add types, which the provider leaves."""
    for opset in range(onnx.defs.onnx_opset_version(), 20, -1):
        sketch = Sketch(opset)
        try:
            on_convoy(sketch.model(sketch.Relu(sketch.layer(sketch.input(sketch.noise(1, 1, 3, 3)), 1, 1))))
        except runtime_errors.Fail as error:
            assert "opset" in str(error).lower()
        else:
            return opset


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def behind_a_convolution(sketch, values):
    """One that changes nothing, since every region needs one."""
    x = sketch.Conv(sketch.input(values.astype(np.float32).reshape(1, 1, -1)), [[[1.0]]])
    if values.dtype == np.float16:
        x = sketch.Cast(x, to=onnx.TensorProto.FLOAT16)
    elif values.dtype != np.float32:
        x = sketch.QuantizeLinear(x, 1.0, values.dtype.type(0))
    return sketch.Reshape(x, np.array(values.shape, np.int64))


def run(case, are_constant):
    """The results, or None if the provider leaves the node."""
    node, (inputs, expected) = case.model.graph.node[0], case.data_sets[0]
    first, *others = map(as_array, inputs)
    if first.dtype not in (np.float32, np.float16, np.uint8, np.int8) or first.size == 0:
        return None
    if any(as_array(result).dtype.kind == "V" for result in expected):
        return None  # the runtime cannot hand such types to Python
    sketch = Sketch(min(case.model.opset_import[0].version, newest_opset()))
    names = [sketch.input(first) if node.op_type in CONVOLUTIONS else behind_a_convolution(sketch, first)]
    names += map(sketch.name_of if are_constant else sketch.input, others)
    by_name = dict(zip((each.name for each in case.model.graph.input), names, strict=True))
    count = 1 if node.op_type == "LayerNormalization" else len(node.output)  # the others are for training
    copy = onnx.helper.make_node(
        node.op_type, [by_name.get(name, "") for name in node.input], node.output[:count]
    )
    copy.attribute.extend(node.attribute)
    sketch.nodes.append(copy)
    try:
        session = on_convoy(sketch.model(*copy.output), quantized=True)
    except REFUSALS as error:
        assert "Convoy:" not in str(error)
        return None  # or the runtime refuses the model by itself
    return session.run(None, sketch.feed)


@pytest.mark.parametrize("operator", OPERATORS.split())
def test_what_is_taken_passes(operator):
    if onnx.defs.has(operator) and not onnx.defs.has(operator, newest_opset()):
        pytest.skip(f"this runtime's opsets have no {operator}")
    taken = 0
    for case in (case for case in all_cases() if case.model.graph.node[0].op_type == operator):
        for results in filter(None, (run(case, are_constant) for are_constant in (True, False))):
            taken += 1
            for result, expected in zip(results, case.data_sets[0][1], strict=False):
                np.testing.assert_allclose(
                    result, as_array(expected), case.rtol, case.atol, err_msg=case.name, strict=True
                )
    assert taken > 0
