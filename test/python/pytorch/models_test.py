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
from torch_support import assert_near, layout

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
    check(model.to(memory_format=memory_format), torch.randn(1, 3, 224, 224), counted)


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


def test_the_example_searches_nothing_once_its_log_is_tuned(tmp_path, monkeypatch):
    example, log = ROOT / "examples/pytorch.py", tmp_path / "model.log"
    monkeypatch.setenv("CONVOY_CACHE_DIR", str(tmp_path))
    logged = json.loads(run_python(example, CONVOY_LOG_COMMANDS=log, CONVOY_FIND_MODE="fast"))
    assert logged["db_hits"] == logged["fallbacks"] == 0

    subprocess.run(
        [Path(sysconfig.get_path("scripts"), "convoy"), "tune", "--budget", "10s", log], check=True
    )
    tuned = json.loads(run_python(example))
    assert (tuned["calls"], tuned["searches"], tuned["db_hits"]) == (logged["calls"], 0, 8 + 3)


@pytest.mark.slow
def test_the_benchmark_runs():
    options = ["--json", "--rounds", "1", "--batch", "2", "--size", "96"]
    tables = [
        json.loads(line) for line in run_python(ROOT / "bench/models.py", *options, "resnet18").splitlines()
    ]
    assert [len(table["seconds"]) for table in tables] == [6, 4, 2]
