"""Results reuse memory, but never while anyone can still see it, and never without a bound."""

import pytest
import torch

from convoy.torch import _memory, conv2d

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
