"""Small ONNX models, and sessions that cannot hide a failure of the provider."""

import itertools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import convoy.onnxruntime

RUNTIME = tuple(map(int, onnxruntime.__version__.split(".")[:3]))


class Sketch:
    """`sketch.Relu(x)` adds a node, and gives the name of its result. Arrays and lists become constants."""

    def __init__(self, opset=20, seed=0):
        self.opset, self.random = opset, np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs, self.feed = [], [], [], {}
        self.names = (f"v{number}" for number in itertools.count())

    def noise(self, *shape, scale=1):
        return np.asarray(self.random.standard_normal(shape) * scale, np.float32)

    def input(self, values, shape="fixed"):
        name = f"x{len(self.inputs)}"
        declared = values.shape if shape == "fixed" else shape
        self.inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), declared)
        )
        self.feed[name] = values
        return name

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        is_python = not isinstance(value, np.ndarray | np.generic)
        array = array.astype(np.float32) if is_python and array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, next(self.names)))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*inputs, results=1, **attributes):
            names = [next(self.names) for _ in range(results)]
            self.nodes.append(
                helper.make_node(operator, list(map(self.name_of, inputs)), names, names[0], **attributes)
            )
            return names[0] if results == 1 else names

        return add

    def layer(self, x, inputs, outputs, taps=(3, 3), **attributes):
        w = self.noise(outputs, inputs // attributes.get("group", 1), *taps)
        attributes = {"pads": [tap // 2 for tap in taps] * 2} | attributes
        given = {name: value for name, value in attributes.items() if value is not None}
        return self.Conv(x, w / np.float32(np.sqrt(w[0].size)), self.noise(outputs), **given)

    def model(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "sketch", self.inputs, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def open_session(model, options):
    """Older runtimes fuse a padding of zeros into a max pool, which changes its results."""
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(
        source, options, enable_fallback=False, disabled_optimizers=["Pad_Fusion"]
    )


def on_convoy(model, whole=True, options=None, **provider_options):
    """If it is `whole`, a node that the provider leaves is an error."""
    options = options or onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(whole)))
    convoy.onnxruntime.enable(options, **{"find_mode": "fast"} | provider_options)
    return open_session(model, options)


def on_cpu(model):
    """Node by node: fused, its 8-bit sums can saturate."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return open_session(model, options)


def assert_close(results, expected, tolerance=2e-5):
    assert len(results) == len(expected)
    for result, wanted in zip(results, expected, strict=True):
        size = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=0)
        np.testing.assert_allclose(result, wanted, rtol=0, atol=tolerance * size, strict=True)


def assert_agrees(sketch, *outputs, tolerance=2e-5, **keywords):
    model = sketch.model(*outputs)
    before = convoy.stats()["calls"]
    results = on_convoy(model, **keywords).run(None, sketch.feed)
    assert convoy.stats()["calls"] > before
    assert_close(results, on_cpu(model).run(None, sketch.feed), tolerance)
