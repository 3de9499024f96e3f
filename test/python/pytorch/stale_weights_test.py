"""A fused model follows every write to its weights, and packs them again only then."""

import copy

import pytest
import torch
from torch import nn
from torch_support import assert_near, images, list_operations, run_and_list, stage, with_random_norms

from convoy.torch import convert

pytestmark = pytest.mark.usefixtures("without_gradients")


def twins():
    model = with_random_norms(nn.Sequential(stage(nn.ReLU()), nn.Conv2d(4, 4, 1))).eval()
    return convert(copy.deepcopy(model), fuse=True), model


def weights_of(model):
    return [each for each in (*model.parameters(), *model.buffers()) if each.is_floating_point()]


def assert_same_and_fused(fused, model, x):
    assert_near(fused(x), model(x))
    assert x.dtype == torch.float64 or not run_and_list(fused, x)[1]


def for_each(write):
    return lambda model: [write(each) for each in weights_of(model)]


def take_a_fused_step(model):
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.AdamW(model.parameters(), lr=0.1, fused=True).step()


def doubled(model):
    return {name: 2 * each for name, each in model.state_dict().items()}


def update_statistics(model):
    norm = model[0][1]
    nn.functional.batch_norm(torch.ones(2, 4, 3, 3), norm.running_mean, norm.running_var, training=True)


CHANGES = {
    "in place": for_each(lambda w: w.mul_(2)),
    "data": for_each(lambda w: w.data.mul_(2)),
    "one element": lambda model: model[1].weight.data[3, 3].add_(1),
    "new data": for_each(lambda w: setattr(w, "data", 2 * w.data)),
    "other strides": lambda model: setattr(model[1].weight, "data", model[1].weight.data.transpose(0, 1)),
    "numpy": for_each(lambda w: w.detach().numpy().__imul__(2)),
    "dlpack": for_each(lambda w: torch.from_dlpack(w.detach()).mul_(2)),
    "storage": for_each(lambda w: w.untyped_storage().copy_((2 * w).untyped_storage())),
    "foreach": lambda model: torch._foreach_mul_([each.data for each in weights_of(model)], 2),
    "fused optimizer": take_a_fused_step,
    "inference mode": torch.inference_mode()(for_each(lambda w: w.data.mul_(2))),
    "state": lambda model: model.load_state_dict(doubled(model)),
    "assigned state": lambda model: model.load_state_dict(doubled(model), assign=True),
    "vector": lambda model: nn.utils.vector_to_parameters(
        2 * nn.utils.parameters_to_vector(model.parameters()), model.parameters()
    ),
    "training": lambda model: (model.train()[0](torch.ones(2, 4, 3, 3)), model.eval()),
    "statistics": update_statistics,
    "shared memory": lambda model: for_each(lambda w: w.data.mul_(2))(model.share_memory()),
    "swapped": lambda model: torch.utils.swap_tensors(model[1].weight, nn.Parameter(2 * model[1].weight)),
    "no bias": lambda model: setattr(model[1], "bias", None),
    "type": lambda model: model.double(),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_write_is_followed(change):
    (fused, model), x = twins(), images()
    fused(x)
    for _ in range(2):
        change(fused)
        change(model)
        assert_same_and_fused(fused, model, x.to(model[1].weight.dtype))


def borrow_from_numpy(w):
    array = w.detach().numpy().copy()
    w.data = torch.from_numpy(array)
    return array


POINTERS = {
    "numpy": lambda w: w.detach().numpy(),
    "dlpack": lambda w: torch.from_dlpack(w.detach()),
    "capsule": lambda w: torch.from_dlpack(torch.utils.dlpack.to_dlpack(w)),
    "alias": lambda w: w.data,
    "borrowed": borrow_from_numpy,
}


@pytest.mark.parametrize("is_taken_first", [False, True])
@pytest.mark.parametrize("take", POINTERS.values(), ids=POINTERS)
def test_a_write_through_an_old_pointer_is_followed(take, is_taken_first):
    (fused, model), x = twins(), images()
    if not is_taken_first:
        fused(x)
    for pointers in (
        [take(ours), take(theirs)] for ours, theirs in zip(weights_of(fused), weights_of(model), strict=True)
    ):
        for _ in range(2):
            fused(x)
            for index in range(2):
                pointers[index] *= 1.5
        pointers.clear()
        assert_near(fused(x), model(x))
    assert_same_and_fused(fused, model, x)


def test_weights_that_were_made_under_inference_mode():
    with torch.inference_mode():
        (fused, model), x = twins(), images()
        fused(x)
        for each in (*weights_of(fused), *weights_of(model)):
            each.mul_(2)
        assert_same_and_fused(fused, model, x)


@pytest.mark.parametrize("share", [lambda w: w, lambda w: nn.Parameter(w.data)], ids=["parameter", "storage"])
def test_each_model_that_shares_a_weight_sees_a_write(share):
    first, second = (
        convert(nn.Conv2d(4, 4, 3, stride=stride, bias=False).eval(), fuse=True) for stride in (1, 2)
    )
    x = images()
    first(x)
    second.weight = share(first.weight)
    for _ in range(3):
        for layer in (first, second):
            assert_near(layer(x), torch.conv2d(x, layer.weight, stride=layer.stride))
        first.weight.data.add_(1)


class Shrinking(nn.Conv2d):
    def forward(self, x):
        before = super().forward(x)
        self.weight.data.mul_(0.5)
        return before + super().forward(x)


def test_a_forward_that_writes_to_its_weights():
    model, x = Shrinking(4, 4, 3).eval(), images()
    fused = convert(copy.deepcopy(model), fuse=True)
    for _ in range(3):
        assert_near(fused(x), model(x))


@pytest.mark.parametrize("hold", [lambda model: None, nn.Module.state_dict, nn.Module.share_memory])
def test_weights_that_stay_are_not_read_again(hold):
    (fused, _), x = twins(), images()
    held = hold(fused)
    fused(x)
    copy.deepcopy(fused)
    assert list_operations(fused, x)[1].count("copy") == 0
    fused[0][1].bias.add_(1)
    assert list_operations(fused, x)[1].count("copy") == 1
    del held


def can_resize_when_marked():
    tensor = torch.ones(1)
    torch._lazy_clone(tensor)
    try:
        tensor.resize_(100).zero_()
    except RuntimeError:
        return False
    return True


@pytest.mark.skipif(not can_resize_when_marked(), reason="this PyTorch cannot resize copy-on-write storage")
def test_a_watched_weight_can_be_freed_and_filled_again():
    (fused, model), x = twins(), images()
    fused(x)
    storage = fused[1].weight.untyped_storage()
    storage.resize_(0)
    storage.resize_(model[1].weight.nbytes)
    fused[1].weight.data.copy_(model[1].weight.neg_())
    assert_same_and_fused(fused, model, x)
