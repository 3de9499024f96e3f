"""convoy.torch.tune, and tuning from oneDNN's log."""

import copy
import json
import subprocess
import sysconfig
from pathlib import Path

import pytest
import torch
from support import run_python
from torch import nn
from torch_support import assert_near

import convoy
import convoy.torch
from convoy.torch import _runtime, _tune

COMMAND = Path(sysconfig.get_path("scripts"), "convoy")


def ask(*arguments, **options):
    return json.loads(subprocess.check_output([COMMAND, *arguments, "--json"], text=True, **options))


def tuned_records():
    return {each["units"]: each["tuned"] for each in ask("db", "stats")["devices"] if each["tuned"]}


@pytest.fixture
def model(tmp_path, monkeypatch):
    """With a find-db of its own, on one thread."""
    monkeypatch.setenv("CONVOY_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CONVOY_SOLVERS", "-cpu.compiled")
    monkeypatch.setattr(_tune, "_MOST_SECONDS", 0.1)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with _runtime.using(_runtime.Edition()):
        yield nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.Conv2d(8, 8, 1)
        )
    torch.set_num_threads(threads)


@pytest.fixture
def verdict(monkeypatch):
    """Gives a function that scripts the times of the whole model, which still runs."""
    compare = _tune._compare
    return lambda *times: monkeypatch.setattr(
        _tune, "_compare", lambda *given: compare(*given) and convoy.torch.Tuning(*times)
    )


@pytest.mark.parametrize("fuse", [None, False, True])
def test_the_tuned_plans_serve_at_once(model, fuse, verdict, counted, capsys, tmp_path):
    x = torch.randn(2, 3, 12, 12)
    expected = model.eval()(x)
    if fuse is not None:
        convoy.torch.convert(model, fuse=fuse)
    verdict(2e-3, 1e-3, 0.1)
    assert convoy.torch.tune(model, x, budget=60, report=tmp_path / "page.html").gain == 2
    assert counted("calls") == 0
    printed = capsys.readouterr().out
    assert "Tuned 2 problems" in printed and "a gain of 2.00x ± 0.10" in printed
    assert "Tuning " in (tmp_path / "page.html").read_text()
    assert tuned_records() == {1: 2}

    before = counted("searches"), counted("db_hits")
    with torch.no_grad():
        assert_near(convoy.torch.convert(model)(x) if fuse is None else model(x), expected, 1e-5)
    assert (counted("searches"), counted("db_hits")) == (before[0], before[1] + 2)


def test_a_training_step_is_tuned_and_leaves_no_trace(model, verdict):
    x = torch.randn(2, 3, 12, 12)
    state, seed = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    verdict(1, 1, 0.1)
    convoy.torch.tune(convoy.torch.convert(model), x)
    assert tuned_records() == {1: 5}
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), seed)
    assert all(each.grad is None for each in model.parameters())


def test_plans_that_slow_the_model_down_are_not_kept(model, verdict, capsys):
    verdict(1, 1.1, 0.01)
    assert convoy.torch.tune(model.eval(), torch.randn(2, 3, 12, 12)).is_loss
    assert "no gain: 0.91x ± 0.01. They are not kept" in capsys.readouterr().out
    assert tuned_records() == {}


def test_the_two_sets_of_plans_are_timed_in_turn():
    """So a machine that slows down threefold meanwhile does not show as a loss."""
    drift = iter(1 + step / 40 for step in range(1000))
    result = _tune._compare((lambda: 0.12 * next(drift), lambda: 0.1 * next(drift)), 0)
    assert abs(result.gain - 1.2) <= result.uncertainty < 0.1


def test_what_cannot_be_tuned_is_refused_with_its_cause(model):
    x = torch.randn(2, 3, 12, 12)
    with pytest.raises(convoy.InvalidError, match="ran no convolution"):
        convoy.torch.tune(nn.ReLU(), x)
    with pytest.raises(convoy.InvalidError, match="lazy modules"):
        convoy.torch.tune(nn.LazyConv2d(4, 3), x)
    with (
        model.register_forward_hook(lambda module, args, y: y.detach()),
        pytest.raises(convoy.InvalidError, match="train mode"),
    ):
        convoy.torch.tune(model, x)
    with pytest.raises(convoy.InvalidError, match='--budget is "soon"'):
        convoy.torch.tune(model, x, budget="soon")
    torch.use_deterministic_algorithms(True)
    try:
        with pytest.raises(convoy.InvalidError, match="deterministic"):
            convoy.torch.tune(model, x)
    finally:
        torch.use_deterministic_algorithms(False)


MODEL = """
import sys, torch
from torch import nn
images = nn.Sequential(
    nn.Conv2d(3, 16, 7, 2, 3, bias=False), nn.Conv2d(16, 16, 3, 2, 1, groups=16), nn.Conv2d(16, 32, 1, 2),
    nn.ConvTranspose2d(32, 8, 3, 2, 1, output_padding=1, groups=2), nn.Conv2d(8, 8, (3, 5), padding=2, dilation=2))
models = nn.ModuleList([images, nn.Conv1d(8, 8, 5, 2), nn.Conv3d(4, 8, 3)])
if "convoy" in sys.argv:
    import convoy.torch
    convoy.torch.convert(models)
def step(model, x):
    y = model(x)
    y.backward(torch.ones_like(y))
for model, shape in zip(models, [(2, 3, 64, 62), (2, 8, 300), (2, 4, 8, 9, 10)]):
    step(model, torch.randn(shape))
step(images.to(memory_format=torch.channels_last), torch.randn(3, 3, 64, 62).to(memory_format=torch.channels_last))
"""


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
def test_onednns_log_gives_the_same_problems_as_convoys_own(tmp_path):
    run_python("-c", MODEL, "convoy", CONVOY_LOG_COMMANDS=tmp_path / "log", CONVOY_FIND_MODE="fast")
    own = ask("problems", tmp_path / "log")["problems"]
    assert len(own) == 2 * 14 + 2 * 2
    assert ask("problems", "-", input=run_python("-c", MODEL, ONEDNN_VERBOSE="1"))["problems"] == own
