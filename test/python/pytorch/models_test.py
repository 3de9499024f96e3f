"""Real models, and the story that doc/python.md tells."""

import copy
import json
import subprocess
import sysconfig
from pathlib import Path

import pytest
import timm
import torch
import torchvision
from support import ROOT, run_python
from torch import nn
from torch.nn import functional
from torch_support import assert_near, layout, left_to_pytorch

from convoy.torch import convert


def check(model, x, counted):
    with torch.no_grad():
        expected = model.eval()(x)
        for fuse in (False, True):
            logits = convert(copy.deepcopy(model), fuse=fuse)(x)
            assert_near(logits, expected, 1e-4)
            assert layout(logits) == layout(expected)
    assert counted("calls") >= 2 * sum(isinstance(module, torch.nn.Conv2d) for module in model.modules())
    assert counted("fallbacks") == 0


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_pretrained_resnet50_gives_pytorchs_logits(memory_format, counted):
    try:
        model = timm.create_model("resnet50.a1_in1k", pretrained=True)
    except OSError as error:
        pytest.skip(f"the weights could not be downloaded: {error}")
    check(model.to(memory_format=memory_format), x := torch.randn(1, 3, 224, 224), counted)
    assert not left_to_pytorch(convert(model, fuse=True), x)


@pytest.mark.parametrize(
    "name",
    [
        "torchvision/mobilenet_v3_small",
        "timm/tf_efficientnet_b0",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in (
                *("torchvision/convnext_tiny", "torchvision/densenet121", "torchvision/shufflenet_v2_x0_5"),
                *("torchvision/regnet_y_400mf", "timm/resnest14d", "timm/mobilevit_xxs", "timm/nf_resnet26"),
            )
        ),
    ],
)
def test_other_families(name, counted):
    library, name = name.split("/")
    model = timm.create_model(name) if library == "timm" else torchvision.models.get_model(name)
    torch.optim.swa_utils.update_bn([torch.randn(16, 3, 64, 64)], model)
    check(model, torch.randn(2, 3, 64, 64), counted)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.bottom, self.up, self.last = (
            nn.Sequential(
                nn.Conv2d(a, b, 3, padding=1, bias=False),
                nn.InstanceNorm2d(b, affine=True),
                nn.LeakyReLU(inplace=True),
            )
            for a, b in ((3, 16), (16, 32), (32, 16), (19, 2))
        )
        self.upsample = nn.ConvTranspose2d(32, 16, 2, 2)

    def forward(self, x):
        skip = self.down(functional.avg_pool2d(x, 2))
        y = self.upsample(self.bottom(functional.max_pool2d(skip, 2)))
        y = self.up(torch.cat([skip, functional.interpolate(y, size=skip.shape[2:])], 1))
        return self.last(torch.cat([functional.interpolate(y, x.shape[2:], mode="bilinear"), x], 1))


class Decoder(nn.Module):
    """As a diffusion model's: group norms with SiLU, attention, and upsampling."""

    def __init__(self):
        super().__init__()
        self.first, self.attend = nn.Conv2d(3, 32, 3, padding=1), nn.Linear(32, 96)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.GroupNorm(8, 32), nn.SiLU(), nn.Dropout(), nn.Conv2d(32, 32, 3, padding=1))
            for _ in range(3)
        )

    def forward(self, x):
        y = self.first(functional.avg_pool2d(x, 4))
        tokens = functional.scaled_dot_product_attention(
            *self.attend(y.flatten(2).transpose(1, 2)).chunk(3, -1)
        )
        y = y + tokens.transpose(1, 2).reshape(y.shape)
        for block in self.blocks:
            y = functional.interpolate((y + block(y)) / 2.0, scale_factor=2.0)
        return y


def detectors_backbone():
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    return resnet_fpn_backbone(backbone_name="resnet18", weights=None)  # its norms are FrozenBatchNorm2d


@pytest.mark.parametrize(
    ("make", "left"),
    [(detectors_backbone, set()), (UNet, set()), (Decoder, {"graphs have no such operation"})],
)
@torch.no_grad()
def test_other_kinds_of_model_run_inside_graphs_at_any_size(make, left, captures):
    model = make().eval()
    fused = convert(copy.deepcopy(model), fuse=True)
    for height, width in ((64, 64), (72, 88), (100, 76)):
        x = torch.randn(1, 3, height, width)
        for found, expected in zip(
            *(torch.utils._pytree.tree_leaves(each(x)) for each in (fused, model)), strict=True
        ):
            assert_near(found, expected, 1e-4)
            assert layout(found) == layout(expected)
    assert left_to_pytorch(fused, x) == left
    assert len(captures) == 2


def test_the_example_searches_nothing_once_its_log_is_tuned(tmp_path, monkeypatch):
    example, log = ROOT / "examples/pytorch.py", tmp_path / "model.log"
    monkeypatch.setenv("CONVOY_CACHE_DIR", str(tmp_path))
    logged = json.loads(run_python(example, CONVOY_LOG_COMMANDS=log, CONVOY_FIND_MODE="fast"))
    assert logged["db_hits"] == logged["fallbacks"] == 0

    subprocess.run(
        [Path(sysconfig.get_path("scripts"), "convoy"), "tune", "--budget", "10s", log], check=True
    )
    tuned = json.loads(run_python(example))
    assert (tuned["calls"], tuned["searches"], tuned["db_hits"]) == (logged["calls"], 0, 8 + 4)


@pytest.mark.slow
def test_the_benchmark_runs():
    options = ["--json", "--rounds", "1", "--batch", "2", "--size", "96"]
    tables = [
        json.loads(line) for line in run_python(ROOT / "bench/models.py", *options, "resnet18").splitlines()
    ]
    assert [len(table["seconds"]) for table in tables] == [4, 4, 2]
