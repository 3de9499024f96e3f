"""The rule that keeps the faster of Convoy's plan and PyTorch's kernel, on a scripted clock."""

import copy
import logging
from collections import Counter

import pytest
import torch
from support import run_python
from torch import nn
from torch_support import assert_near, channels_last, images, layout, wired, with_random_norms

import convoy
import convoy.torch
from convoy.torch import _graphs, _passes, _plans, _race, _runtime


class Script:
    """Time passes only while a pass runs, by what it is said to cost each side."""

    def __init__(self):
        self.now, self.readings, self.runs = 0.0, 0, Counter()
        self.costs = {"convoy": 1.0, "pytorch": 1.0}

    def clock(self, device):
        self.readings += 1
        return self.now

    def charged(self, side, function, name_pass):
        def run(*args, **kwargs):
            self.runs[side] += 1
            self.now += 1e-3 * self.costs.get(f"{side} {name_pass(args, kwargs)}", self.costs[side])
            return function(*args, **kwargs)

        return run


def forget_races():
    _passes._plans.clear()
    _passes._lost_passes.clear()
    _race._race_of.cache_clear()


@pytest.fixture
def script(monkeypatch, only_convoy):
    """The CPU seems to have AMX."""
    script = Script()

    def name_ours(_, given):
        return "forward" if "dy" not in given else "data" if "w" in given else "filter"

    def name_gradient(args, _):
        return "data" if args[-1][0] else "filter"

    monkeypatch.setattr(_race, "has_unused_matrix_units", lambda: True)
    monkeypatch.setattr(_race, "clock", script.clock)
    monkeypatch.setattr(_plans.Plan, "run", script.charged("convoy", _plans.Plan.run, name_ours))
    monkeypatch.setattr(
        torch, "convolution", script.charged("pytorch", torch.convolution, lambda *_: "forward")
    )
    gradients = script.charged("pytorch", _passes.backward_in_pytorch, name_gradient)
    monkeypatch.setattr(_passes, "backward_in_pytorch", gradients)
    forget_races()
    convoy.torch.use_faster_kernel(True)
    yield script
    forget_races()


def tensors(dtype=torch.bfloat16, width=7):
    shapes = (2, 4, 6, width), (8, 4, 3, 3), (8,)
    return [torch.randn(shape).to(dtype).requires_grad_() for shape in shapes]


def step(function, given):
    y = function(*given, padding=1)
    return y, *torch.autograd.grad(y, given, torch.ones_like(y))


def slower_calls():
    return convoy.stats()["fallback_reasons"].get(_race.SLOWER, 0)


@pytest.mark.parametrize(
    ("costs", "lost"),
    [
        ({"pytorch": 1.1}, 0),
        ({"pytorch": 0.9}, 3),
        ({"pytorch": 1.0}, 3),
        ({"pytorch": 0.04, "convoy": 0.02}, 3),
        ({"pytorch": 0.06, "convoy": 0.02}, 0),
        ({"pytorch": 1.1, "pytorch forward": 0.5}, 1),
        ({"pytorch": 0.9, "convoy filter": 0.5}, 2),
    ],
    ids=str,
)
@pytest.mark.parametrize("arrange", [torch.Tensor.contiguous, channels_last])
def test_each_pass_keeps_the_faster_side_and_is_timed_once(script, costs, lost, arrange, counted):
    """A layer that has lost every pass is one call of PyTorch's from then on, with its own autograd."""
    later = 1 if lost == 3 else lost
    script.costs |= costs
    x, w, bias = tensors()
    given, before = [arrange(x), w, bias], slower_calls()
    expected = step(torch.conv2d, [each.double() for each in given])
    for steps in (1, 2):
        readings, runs = script.readings, script.runs.copy()
        results = step(convoy.torch.conv2d, given)
        for found, wanted in zip(results, expected, strict=True):
            assert_near(found, wanted)
        assert layout(results[0]) == layout(torch.conv2d(*given, padding=1))
        assert layout(results[2]) == layout(w) or (steps, lost) == (2, 3)
        assert (counted("calls"), counted("fallbacks")) == (steps * (3 - lost), lost + (steps - 1) * later)
    assert slower_calls() - before == lost + later
    assert script.readings == readings
    assert script.runs - runs == +Counter(convoy=3 - lost, pytorch=later)


def test_another_size_is_another_problem(script, counted):
    script.costs["pytorch"] = 0.5
    convoy.torch.conv2d(*tensors())
    script.costs["pytorch"] = 2
    convoy.torch.conv2d(*tensors(width=9))
    convoy.torch.conv2d(*tensors())
    assert (counted("calls"), counted("fallbacks")) == (1, 2)


def test_a_slow_first_call_and_a_burst_of_load_decide_nothing(script, counted, monkeypatch):
    delays, run = iter([500, 3]), _plans.Plan.run

    def delayed(*args, **kwargs):
        script.now += 1e-3 * next(delays, 0)
        return run(*args, **kwargs)

    monkeypatch.setattr(_plans.Plan, "run", delayed)
    script.costs["pytorch"] = 1.2
    convoy.torch.conv2d(*tensors())
    assert (counted("calls"), counted("fallbacks")) == (1, 0)


def test_a_side_that_is_far_behind_runs_only_twice(script):
    script.costs["convoy"] = 1000
    convoy.torch.conv2d(*tensors())
    assert script.runs["convoy"] == 2


def test_gradients_are_timed_though_the_forward_pass_has_lost(script, counted):
    script.costs |= {"pytorch": 2, "pytorch forward": 0.5}
    with torch.no_grad():
        convoy.torch.conv2d(*tensors(), padding=1)
    step(convoy.torch.conv2d, tensors())
    assert (counted("calls"), counted("fallbacks")) == (2, 2)


@pytest.mark.parametrize(("owner", "name", "calls"), [(torch, "convolution", 1), (_plans.Plan, "run", 0)])
def test_a_side_that_lacks_the_memory_loses(script, owner, name, calls, counted, monkeypatch):
    def refuse(*args, **kwargs):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(owner, name, refuse)
    convoy.torch.conv2d(*tensors())
    assert (counted("calls"), counted("fallbacks")) == (calls, 1 - calls)


@pytest.mark.parametrize("case", ["switch", "deterministic", "f32", "no matrix units", "capture"])
def test_nothing_is_timed(script, case, counted, monkeypatch):
    script.costs["pytorch"] = 0.1
    convoy.torch.use_faster_kernel(case != "switch")
    monkeypatch.setattr(_race, "has_unused_matrix_units", lambda: case != "no matrix units")
    monkeypatch.setattr(_race, "is_in_capture", lambda device: case == "capture")
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: case == "deterministic")
    step(convoy.torch.conv2d, tensors(torch.float32 if case == "f32" else torch.bfloat16))
    assert (script.readings, script.runs, counted("calls")) == (0, {"convoy": 3}, 3)


@pytest.mark.parametrize(("mode", "is_timed"), [("2", False), ("hybrid", True)])
def test_the_fast_mode_times_nothing(mode, is_timed):
    code = (
        "import torch, convoy.torch; from convoy.torch import _race; readings = []; "
        "_race.has_unused_matrix_units = lambda: True; "
        "_race.clock = lambda device: readings.append(0) or len(readings); "
        "x = torch.ones(1, 1, 4, 4, dtype=torch.bfloat16); convoy.torch.conv2d(x, x); print(bool(readings))"
    )
    assert run_python("-c", code, CONVOY_FIND_MODE=mode) == f"{is_timed}\n"


def test_a_capture_follows_an_earlier_outcome_and_leaves_none(script, counted, monkeypatch):
    script.costs["pytorch"] = 0.5
    for is_captured, fallbacks in ((True, 0), (False, 1), (True, 2)):
        monkeypatch.setattr(_race, "is_in_capture", lambda device, answer=is_captured: answer)
        convoy.torch.conv2d(*tensors())
        assert counted("fallbacks") == fallbacks


def test_the_switch_outranks_an_earlier_outcome(script, counted):
    script.costs["pytorch"] = 0.5
    convoy.torch.conv2d(*tensors())
    convoy.torch.use_faster_kernel(False)
    convoy.torch.conv2d(*tensors())
    assert (counted("calls"), counted("fallbacks")) == (1, 1)


def test_under_enabled_a_call_goes_to_pytorch_once(script, counted):
    script.costs["pytorch"] = 0.5
    layer = convoy.torch.convert(nn.Conv2d(4, 4, 3).bfloat16())
    with convoy.torch.enabled():
        layer(tensors()[0]).sum().backward()
    assert (counted("calls"), counted("fallbacks")) == (0, 3)


def test_a_compiled_graph_follows_the_rule(script, counted):
    script.costs["pytorch"] = 0.5
    given = tensors()
    results = step(torch.compile(convoy.torch.conv2d, backend="aot_eager", fullgraph=True), given)
    for found, wanted in zip(results, step(torch.conv2d, [each.double() for each in given]), strict=True):
        assert_near(found, wanted)
    assert (counted("calls"), counted("fallbacks")) == (0, 3)


def add_in_place(self, x):
    y = self.c(x)
    y += self.a(y)
    return y.relu_()


@pytest.mark.parametrize(("costs", "calls"), [({"pytorch": 0.25}, 0), ({"convoy": 0.5}, 2)], ids=str)
def test_a_region_follows_it_and_its_trials_leave_no_trace(script, costs, calls, counted, monkeypatch):
    """A run in steps costs a little more than its convolution."""
    script.costs |= costs
    monkeypatch.setattr(
        _graphs.GraphPlan, "run", script.charged("convoy", _graphs.GraphPlan.run, lambda *_: "")
    )
    norm = script.charged("steps", torch.batch_norm, lambda *_: "")
    script.costs["steps"] = 0.1
    model, x = with_random_norms(wired(add_in_place)).eval().bfloat16(), images().bfloat16()
    fused = convoy.torch.convert(copy.deepcopy(model), fuse=True)
    with torch.no_grad():
        expected = model.double()(x.double())
        monkeypatch.setattr(torch, "batch_norm", norm)
        assert_near(fused(x), expected, 2e-2)
        readings = script.readings
        fused.a[0].weight.mul_(1)
        assert_near(fused(x), expected, 2e-2)
    assert script.readings == readings > 0
    assert (counted("calls"), counted("fallbacks")) == (2 * calls, 2 * (2 - calls))


def test_a_gpu_that_cannot_be_used_is_named_once(caplog):
    with caplog.at_level(logging.WARNING, "convoy"):
        for _ in range(2):
            with pytest.raises(_runtime.Declined):
                _runtime.open_context(_runtime.current_settings(torch.device("cuda", 99)))
    (message,) = caplog.messages
    assert message.startswith("Convoy leaves cuda:99 to PyTorch: ")
