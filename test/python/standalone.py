"""What scripts/test-wheel runs in a root with only Python. The arguments name the checks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

os.environ |= {"CONVOY_CACHE_DIR": "/tmp/cache", "TMPDIR": "/tmp", "HOME": "/tmp"}
X = np.random.default_rng(0).standard_normal((2, 8, 12, 12), np.float32)
W = np.random.default_rng(1).standard_normal((4, 8, 3, 3), np.float32)
Y = np.einsum("nchwyx,kcyx->nkhw", np.lib.stride_tricks.sliding_window_view(X, (3, 3), (2, 3)), W)


def ask(*arguments):
    return json.loads(subprocess.check_output([Path(sys.prefix, "bin/convoy"), *arguments, "--json"]))


def loaded(*names):
    paths = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    return {path for path in paths if Path(path).name.startswith(names)}


def command():
    problems = ask("run", "--batch", "1", "/tmp/resnet50.txt")["problems"]
    assert len(problems) > 20 and all(each["verified"] for each in problems)
    assert ask("db", "stats")["records"] > 0


def numpy():
    import convoy

    np.testing.assert_allclose(convoy.conv(X, W), Y, atol=1e-4)
    assert convoy.stats()["searches"] == 1
    assert all("site-packages" in path for path in loaded("libgomp", "libsqlite3"))


def onnxruntime():
    import onnx
    import onnxruntime

    import convoy.onnxruntime

    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> layer (float[2,8,12,12] x) => (float[2,4,10,10] y) { y = Conv(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    onnx.save(model, "/tmp/model.onnx")
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    convoy.onnxruntime.enable(options)
    np.testing.assert_allclose(
        onnxruntime.InferenceSession("/tmp/model.onnx", options).run(None, {"x": X})[0], Y, atol=1e-4
    )
    assert ask("problems", "/tmp/model.onnx")["problems"][0]["y"] == list(Y.shape)


def pytorch():
    import torch

    import convoy.torch

    model = torch.nn.Sequential(torch.nn.Conv2d(8, 64, 3), torch.nn.ReLU()).eval()
    images = torch.randn(4, 8, 64, 64)
    with torch.no_grad():
        expected = model(images)
        threads = len(os.listdir("/proc/self/task"))
        torch.testing.assert_close(convoy.torch.convert(model)(images), expected, atol=1e-4, rtol=0)
        assert len(os.listdir("/proc/self/task")) == threads
        assert len(loaded("libgomp", "libomp", "libiomp")) == 1
        torch.testing.assert_close(
            convoy.torch.convert(model, fuse=True)(images), expected, atol=1e-4, rtol=0
        )
    assert convoy.stats()["calls"] == 2
    assert convoy.torch.tune(model, images, budget=2).after > 0


for name in sys.argv[1:]:
    globals()[name]()
    print(f"{name}: works")
