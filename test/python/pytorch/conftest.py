import pytest
import torch

import convoy.torch
from convoy.torch._fusion import forward


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def only_convoy():
    convoy.torch.use_faster_kernel(False)


@pytest.fixture
def device(pytestconfig):
    """Where f32 keeps all its bits, on either side."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield torch.device(pytestconfig.getoption("--tensors"))


@pytest.fixture
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def captures(monkeypatch):
    """The graphs that are captured for fusion during the test."""
    graphs, lower = [], forward.lower
    monkeypatch.setattr(forward, "lower", lambda graph: graphs.append(str(graph.graph)) or lower(graph))
    return graphs
