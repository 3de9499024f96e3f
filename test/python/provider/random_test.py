"""Seeded random models, beside the CPU's provider."""

import numpy as np
import pytest
from sketches import RUNTIME, Sketch, assert_close, on_convoy, on_cpu


class Network(Sketch):
    """Each step takes an image and its channels, and gives others."""

    def __init__(self, seed):
        super().__init__(seed=seed)
        self.opset, self.rank = self.pick(11, 13, 17, 18, 20, 21), self.pick(1, 2, 2, 2, 3)
        self.growth = 0

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def each_axis(self, *choices):
        return [self.pick(*choices) for _ in range(self.rank)]

    def by_channel(self, channels):
        return self.noise(channels, *[1] * self.rank)

    def listing(self, operator, x, name, values, since, **attributes):
        """For a list that was an attribute before it became an input."""
        add = getattr(self, operator)
        return add(x, values, **attributes) if self.opset >= since else add(x, **attributes, **{name: values})

    def convolution(self, x, channels):
        groups = self.pick(1, 1, channels)
        outputs = channels if groups > 1 else self.pick(1, 3, 8, 20, 32)
        how = self.pick(
            {"auto_pad": "SAME_UPPER", "pads": None}, {"auto_pad": "SAME_LOWER", "pads": None}, {}
        )
        strides = self.each_axis(1, 1, 1, 2)
        return self.layer(
            x, channels, outputs, self.each_axis(1, 2, 3, 5), group=groups, strides=strides, **how
        ), outputs

    def transposed(self, x, channels):
        self.growth += 1
        strides, outputs = self.each_axis(1, 2 if self.growth < 3 else 1), self.pick(2, 8)
        w = self.noise(channels, outputs, *self.each_axis(3, 4), scale=(3**self.rank * channels) ** -0.5)
        how = self.pick({"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"pads": [1] * 2 * self.rank})
        return self.ConvTranspose(x, w, strides=strides, **how), outputs

    def activation(self, x, channels):
        return self.pick(
            lambda: self.Relu(x),
            lambda: self.LeakyRelu(x, alpha=0.1),
            lambda: self.Clip(x, 0.0, self.pick(6.0, 1.0)),
            lambda: self.Tanh(x),
            lambda: self.Mul(x, self.Sigmoid(x)),
            lambda: self.Mul(self.HardSigmoid(x, alpha=self.pick(0.2, 1 / 6)), x),
            lambda: self.PRelu(x, self.by_channel(channels)),
            lambda: self.Mul(self.Mul(x, self.Add(self.Erf(self.Div(x, 2**0.5)), 1.0)), 0.5),
            lambda: self.Div(self.Sub(self.by_channel(channels), self.Neg(x)), 3.0),
        )(), channels

    def left_to_the_runtime(self, x, channels):
        return self.pick(self.Softplus, self.Abs, self.Elu)(x), channels

    def pool(self, x, channels):
        how = self.pick(
            {"auto_pad": "SAME_UPPER"}, {"pads": [1] * 2 * self.rank}, {"pads": [1, 2] * self.rank}
        )
        operator, own = self.pick(
            (self.MaxPool, {}), (self.AveragePool, {"count_include_pad": self.pick(0, 1)})
        )
        if "auto_pad" in how and RUNTIME < (1, 25):
            own = {}  # it would not count automatic padding
        return operator(x, kernel_shape=[3] * self.rank, strides=self.each_axis(1, 2), **how, **own), channels

    def norm(self, x, channels):
        scale, shift, mean = (self.noise(channels) for _ in range(3))
        return self.BatchNormalization(x, scale, shift, mean, np.abs(self.noise(channels)) + 0.5), channels

    def residual(self, x, channels):
        inner, _ = self.pick(self.activation, self.left_to_the_runtime)(x, channels)
        return self.Add(self.layer(inner, channels, channels, [3] * self.rank), x), channels

    def gate(self, x, channels):
        mean = self.pick(
            lambda: self.GlobalAveragePool(x),
            lambda: self.GlobalMaxPool(x),
            lambda: self.listing("ReduceMean", x, "axes", list(range(-self.rank, 0)), 18),
        )()
        return self.Mul(x, self.Sigmoid(self.layer(mean, channels, channels, [1] * self.rank))), channels

    def branches(self, x, channels):
        wide = self.layer(x, channels, 12, [1] * self.rank)
        first, second = self.listing("Split", wide, "split", [4, 8], 13, axis=1, results=2)
        parts = self.Slice(second, [1], [99], [1], [2]), x, self.pick(self.Relu, self.Abs)(first)
        return self.Concat(*parts, axis=1), channels + 8

    def pixels(self, x, channels):
        self.growth += 1
        if self.growth > 2 or self.pick(True, False):
            pads = [0, 0, *self.each_axis(0, 1), 0, 0, *self.each_axis(0, 2)]
            return self.Pad(x, pads, mode=self.pick("constant", "edge")), channels
        modes = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
        return self.Resize(
            x,
            np.zeros(0, np.float32),
            [1.0, 1.0, *self.each_axis(1.0, 2.0, 3.0, 1.5)],
            mode=self.pick("nearest", "linear") if self.rank > 1 else "nearest",
            coordinate_transformation_mode=self.pick(*modes),
            nearest_mode=self.pick("floor", "round_prefer_floor", "round_prefer_ceil"),
        ), channels

    def perceptron(self, x, channels):
        x = self.Transpose(x, perm=[0, *range(2, self.rank + 2), 1])
        x = self.Add(self.MatMul(x, self.noise(channels, 16, scale=channels**-0.5)), self.noise(16))
        deviation = self.Sub(x, self.listing("ReduceMean", x, "axes", [-1], 18))
        variance = self.listing("ReduceMean", self.Pow(deviation, 2.0), "axes", [-1], 18)
        x = self.Add(
            self.Mul(self.Div(deviation, self.Sqrt(self.Add(variance, 1e-5))), self.noise(16)), self.noise(16)
        )
        return self.Transpose(x, perm=[0, self.rank + 1, *range(1, self.rank + 1)]), 16

    def head(self, x, channels):
        x = self.GlobalAveragePool(x)
        x = self.pick(
            lambda: self.Flatten(x),
            lambda: self.Reshape(x, [-1, channels]),
            lambda: self.listing("Squeeze", x, "axes", list(range(2, self.rank + 2)), 13),
        )()
        x = self.Gemm(x, self.noise(5, channels), self.noise(5), transB=1, alpha=self.pick(1.0, 0.5))
        return self.listing("Unsqueeze", x, "axes", [1], 13)

    def images(self, channels):
        return self.noise(self.pick(1, 2), channels, *self.each_axis(*range(3, 20 if self.rank < 3 else 7)))


def random_model(seed):
    """Gives the model, and some inputs that it takes."""
    network = Network(seed)
    channels = network.pick(1, 3, 16)
    feeds = [network.images(channels) for _ in range(2)]
    declared = network.pick("fixed", ["batch", channels, *[None] * network.rank], None)
    x, channels = network.convolution(network.input(feeds[0], declared), channels)
    steps = "convolution transposed activation activation left_to_the_runtime pool norm residual gate branches pixels perceptron"
    outputs = []
    for _ in range(network.pick(2, 5, 9)):
        outputs += [x] * (network.random.random() < 0.15)
        x, channels = getattr(network, network.pick(*steps.split()))(x, channels)
    outputs += [x, network.head(x, channels)][: network.pick(1, 2)]
    return network.model(*outputs), [{"x0": feed} for feed in feeds[: 1 if declared == "fixed" else 2]]


def check(seed, counted):
    model, feeds = random_model(seed)
    ours, theirs = on_convoy(model, whole=False, threads=2), on_cpu(model)
    for feed in feeds:
        before = counted("calls")
        assert_close(ours.run(None, feed), theirs.run(None, feed), 1e-4)
        assert counted("calls") > before


@pytest.mark.parametrize("seed", range(200))
def test_a_random_model_agrees(seed, counted):
    check(seed, counted)


@pytest.mark.slow
def test_many_more_agree(counted):
    for seed in range(200, 3000):
        check(seed, counted)
