"""The real models of the benchmark give the CPU provider's results."""

import itertools

import numpy as np
import pytest
from sketches import on_convoy, on_cpu
from support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def pairs_of(monkeypatch, tmp_path, counted):
    """Gives the results of some calls, with the provider and without."""
    pytest.importorskip("timm", reason="the models are exported from PyTorch")
    monkeypatch.syspath_prepend(ROOT / "bench")
    from onnx_models import CASES

    def run(name, convolutions, **provider_options):
        try:
            path, feeds = CASES[name](tmp_path)
        except OSError as error:
            pytest.skip(f"the model could not be downloaded: {error}")
        ours, theirs = on_convoy(path, whole=False, **provider_options), on_cpu(path)
        pairs = [(ours.run(None, feed), theirs.run(None, feed)) for feed in itertools.islice(feeds, 3)]
        assert counted("calls") >= 3 * convolutions
        return pairs

    return run


def distance(found, expected):
    assert found.shape == expected.shape
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_a_voice_says_the_same_at_each_length(pairs_of):
    """It is sensitive: the CPU provider's own levels of optimisation are 2e-4 apart."""
    pairs = pairs_of("voice", 120)
    assert len({found.shape for (found,), _ in pairs}) == 3
    assert all(distance(found, expected) < 1e-3 for (found,), (expected,) in pairs)


@pytest.mark.slow
def test_a_detector_finds_the_same_boxes(pairs_of):
    for (boxes, scores, labels), expected in pairs_of("detector", 111):
        assert labels.tolist() == expected[2].tolist() and len(labels) > 0
        assert max(distance(boxes, expected[0]), distance(scores, expected[1])) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("name", ["signed", "unsigned"])
def test_a_quantized_classifier_stays_within_its_rounding(pairs_of, name):
    """A sum that rounds the other way changes all that follows by a few steps of 256."""
    for (found,), (expected,) in pairs_of(name, 53, quantized=True):
        assert distance(found, expected) < 0.02 and found.argmax() == expected.argmax()


@pytest.mark.slow
def test_a_transformer_is_unchanged(pairs_of):
    assert all(distance(found, expected) < 1e-5 for (found,), (expected,) in pairs_of("transformer", 1))
