"""Results reuse memory, but never while anyone can still see it, and never without a bound."""

import gc
import weakref

import pytest
import torch
from torch_support import assert_near, stage

from convoy.torch import _memory, conv2d, convert
from convoy.torch._fusion import weights

pytestmark = pytest.mark.skipif(
    not _memory.CAN_COUNT_USERS, reason="this PyTorch cannot tell that memory is idle"
)

X, W = torch.ones(1, 1, 300, 300), torch.ones(1, 1, 1, 1)


@pytest.fixture(autouse=True)
def pool(monkeypatch):
    monkeypatch.setattr(_memory, "_pool", _memory._Pool())
    return _memory._pool


def test_a_freed_result_is_used_again_as_an_ordinary_tensor():
    address = conv2d(X, W).data_ptr()
    decoy = torch.empty_like(X)  # which malloc would have put there
    y = conv2d(X, W.clone().requires_grad_())
    assert y.data_ptr() == address != decoy.data_ptr()
    y.relu_().sum().backward()
    assert conv2d(X, W).resize_(10**6).numel() == 10**6


HOLDERS = {
    "view": (lambda y: y[0, 0, 1], lambda held: held),
    "numpy": (lambda y: y.numpy(), torch.from_numpy),
    "dlpack": (lambda y: y.__dlpack__(), torch.from_dlpack),
    "storage": (lambda y: y.untyped_storage(), lambda held: torch.empty(0).set_(held)),
    "autograd": (lambda y: y * torch.ones((), requires_grad=True), lambda held: held.grad_fn._saved_self),
}


@pytest.mark.parametrize(("hold", "read"), HOLDERS.values(), ids=HOLDERS)
def test_a_result_that_is_held_is_not_overwritten(hold, read):
    held = hold(conv2d(X, W))
    conv2d(X, 2 * W)
    assert read(held).eq(1).all()


@pytest.mark.parametrize("change", [torch.Tensor.share_memory_, lambda y: y.untyped_storage().resize_(0)])
def test_a_changed_storage_is_given_up(change, pool):
    change(conv2d(X, W))
    y = conv2d(X, W)
    assert not y.is_shared()
    assert pool.size == y.untyped_storage().nbytes() == y.nbytes


def test_it_keeps_no_more_than_was_in_use_or_than_its_limit(pool, monkeypatch):
    for height in range(280, 300):
        conv2d(X[:, :, :height], W)
    assert 0 < pool.size <= X.nbytes
    monkeypatch.setattr(_memory, "_MOST_KEPT_BYTES", 2 * X.nbytes)
    results = [conv2d(X, W) for _ in range(4)]
    assert len({y.data_ptr() for y in results}) == 4
    assert pool.size == 2 * X.nbytes


def test_a_call_looks_at_few_of_the_results_that_are_alive(monkeypatch):
    alive, looks, is_idle = [conv2d(X, W) for _ in range(200)], [], _memory._Block.is_idle
    monkeypatch.setattr(_memory._Block, "is_idle", lambda block: looks.append(block) or is_idle(block))
    address = conv2d(X, W).data_ptr()
    assert len(looks) < len(alive) / 10
    assert conv2d(X, W).data_ptr() == address


@torch.no_grad()
def test_all_sizes_share_one_graph_with_few_plans(monkeypatch):
    monkeypatch.setattr(weights, "_instances", instances := {})
    layer = convert(torch.nn.Conv2d(16, 16, 3).eval(), fuse=True)
    for size in range(4, 54):
        x = torch.randn(1, 16, size, 9)
        assert_near(layer(x), torch.conv2d(x, layer.weight, layer.bias))
    (instance,) = instances.values()
    assert len(instance.plans) == weights._MOST_PLANS


@torch.no_grad()
def test_weights_that_were_replaced_are_freed():
    layer, x = convert(torch.nn.Conv2d(4, 4, 3).eval(), fuse=True), torch.randn(1, 4, 5, 5)
    layer(x)
    weight, layer.weight = weakref.ref(layer.weight), torch.nn.Parameter(torch.randn(4, 4, 3, 3))
    layer(x)
    gc.collect()
    assert weight() is None


@torch.no_grad()
def test_a_fused_model_is_freed():
    model = convert(stage().eval(), fuse=True)
    for size in (5, 6):
        model(torch.randn(1, 4, size, 5))
    weight = weakref.ref(model[0].weight)
    del model
    for _ in range(3):
        gc.collect()
    assert weight() is None
