"""tune(model, *inputs)."""

import contextlib
import json
import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

from convoy import _program, _stats
from convoy._errors import InvalidError
from convoy.torch._convert import check_model
from convoy.torch._enabled import enabled
from convoy.torch._explain import device_of
from convoy.torch._modules import Forward
from convoy.torch._race import clock
from convoy.torch._runtime import Edition, Settings, current_settings, device_name, renew_plans, using

_LEAST_ROUNDS, _CONCLUSIVE_ROUNDS = 6, 20
_ENOUGH_CERTAINTY = 0.005
_PLACEMENT = (
    0.015  # how far it moves a model's time where its weights happen to lie, which no rounds can show
)
_MOST_SECONDS, _PART_OF_BUDGET = 20, 0.2  # for timing the whole model
_LONG_CALL_SECONDS = 0.5  # which is hardly swayed by what ran before it


class Tuning(NamedTuple):
    """One call of the whole model, timed afresh with the old plans and the new in turn."""

    before: float  # in seconds
    after: float
    uncertainty: float  # of the gain: twice its standard error

    @property
    def gain(self) -> float:
        return self.before / self.after

    @property
    def is_loss(self) -> bool:
        return self.gain + self.uncertainty < 1

    def __str__(self) -> str:
        gain = f"{self.gain:.2f}x ± {math.ceil(100 * self.uncertainty) / 100:.2f}"
        verdict = "a gain of" if self.gain - self.uncertainty > 1 else "no gain:"
        times = f"The whole model took {1e3 * self.before:.4g} ms, and takes {1e3 * self.after:.4g} ms with the new plans"
        return f"{times}, which is {verdict} {gain}." + (" They are not kept." if self.is_loss else "")


class _Step:
    """A call of the model, with its backward pass if it trains. It leaves the gradients alone."""

    def __init__(self, model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._model, self._inputs = model, (args, kwargs)
        self._trains = model.training and torch.is_grad_enabled()
        self.device = device_of(model, self._inputs)

    def time(self, edition: Edition) -> float:
        args, kwargs = tree_map_only(torch.Tensor, torch.clone, self._inputs)  # the model may write to them
        with using(edition), torch.set_grad_enabled(self._trains):
            start = clock(self.device)
            outputs = _needing_gradients(self._model(*args, **kwargs))
            sources = _needing_gradients((list(self._model.parameters()), self._inputs))
            if self._trains and sources:
                if not outputs:
                    raise InvalidError(
                        "the model is in train mode, but its result is no tensor, list or dict that has gradients"
                    )
                torch.autograd.grad(
                    outputs, sources, [torch.ones_like(each) for each in outputs], allow_unused=True
                )
            return clock(self.device) - start


def _needing_gradients(tree: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor) and each.requires_grad]


@contextlib.contextmanager
def _leaving_no_trace(model: nn.Module, device: torch.device) -> Iterator[None]:
    """In running statistics, random numbers or Convoy's count of calls."""
    saved = [
        (module._buffers, name, each, each.clone())
        for module in model.modules()
        for name, each in module._buffers.items()
        if each is not None
    ]
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []), _stats.uncounted():
            yield
    finally:
        for buffers, name, buffer, values in saved:
            buffers[name] = buffer
            if not torch.equal(buffer, values):
                with torch.no_grad():
                    buffer.resize_as_(values).copy_(values)


def _reaching_convoy(model: nn.Module) -> contextlib.AbstractContextManager[object]:
    is_converted = any(isinstance(vars(each).get("forward"), Forward) for each in model.modules())
    is_compiled = hasattr(model, "_orig_mod") or model._compiled_call_impl is not None
    return contextlib.nullcontext() if is_converted or is_compiled else enabled()


def _compare(timers: tuple[Callable[[], float], Callable[[], float]], seconds: float) -> Tuning:
    """A short call is timed after one of its own kind, which leaves the caches as they are in use."""
    is_short = [timer() for timer in timers for _ in range(2)][-1] < _LONG_CALL_SECONDS
    end = time.perf_counter() + seconds
    rounds: list[dict[int, float]] = []
    while True:
        order = (1, 0) if len(rounds) % 2 else (0, 1)
        rounds.append({side: [timers[side]() for _ in range(1 + is_short)][-1] for side in order})
        gain = statistics.median(each[0] / each[1] for each in rounds)
        spread = statistics.median(abs(each[0] / each[1] - gain) for each in rounds)
        uncertainty = 2 * 1.48 * 1.25 * spread / math.sqrt(len(rounds))  # as base/median.c explains
        is_sure = len(rounds) >= _CONCLUSIVE_ROUNDS and uncertainty < _ENOUGH_CERTAINTY
        if is_sure or (len(rounds) >= _LEAST_ROUNDS and time.perf_counter() > end):
            before = statistics.median(each[0] for each in rounds)
            return Tuning(before, before / gain, math.hypot(uncertainty, _PLACEMENT))


def _list_problems(step: _Step, log: Path, settings: Settings) -> None:
    """The first call leaves in the find-db the answers that the model has had until now."""
    step.time(settings.edition)
    with Edition(log_commands=str(log)) as logging:
        step.time(logging)
    if not log.exists() or not log.stat().st_size:
        raise InvalidError("the model ran no convolution on Convoy; convoy.stats() has the reasons")
    if settings.allow_tf32:  # which a log does not tell
        log.write_text(log.read_text().replace("\n", " --math_type 0\n"))


def _known_dbs() -> str:
    user_db = json.loads(_program.run("db", "stats", "--json", shows=False))["path"]
    paths = [user_db if os.path.exists(user_db) else "", os.environ.get("CONVOY_SYSTEM_DB", "")]
    return ":".join(filter(None, paths))


def tune(
    model: nn.Module,
    /,
    *inputs: Any,
    budget: float | str | None = None,
    report: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> Tuning:
    """Tunes the layers that `model(*inputs, **keywords)` runs, for the threads and the modes that are in force.

    In train mode, that includes the backward passes. A model that is not converted is tuned for `convert(model)` and
    `enabled()`. It prints its progress and results, and the model is not changed. The new plans serve at once and in
    later processes, unless the whole model proves slower with them.

    `budget` is in seconds, or such as "10m". `report` names an HTML page to write.
    """
    check_model(model)
    if any(map(nn.parameter.is_lazy, (*model.parameters(), *model.buffers()))):
        raise InvalidError("model has lazy modules, which tuning would initialise: call it once first")
    step = _Step(model, inputs, keywords)
    settings = current_settings(step.device)
    if settings.deterministic:
        raise InvalidError("deterministic algorithms are on, under which no tuned plan is used")
    options = [f"--device={device_name(step.device)}", f"--threads={settings.threads}"]
    if budget is not None:
        options.append(f"--budget={budget if isinstance(budget, str) else f'{budget:f}s'}")
    if report is not None:
        options.append(f"--report={os.fspath(report)}")

    with (
        tempfile.TemporaryDirectory(prefix="convoy-") as folder,
        _leaving_no_trace(model, step.device),
        _reaching_convoy(model),
    ):
        log, new_db = Path(folder, type(model).__name__ + ".log"), Path(folder, "new.sqlite")
        _list_problems(step, log, settings)
        known_dbs, result, start = _known_dbs(), None, time.perf_counter()
        try:
            _program.run("tune", *options, f"--db={new_db}", str(log), CONVOY_SYSTEM_DB=known_dbs)
            seconds = (
                _MOST_SECONDS
                if budget is None
                else min(_MOST_SECONDS, _PART_OF_BUDGET * (time.perf_counter() - start))
            )
            with Edition(user_db=str(new_db), system_db=known_dbs) as new:
                result = _compare((lambda: step.time(settings.edition), lambda: step.time(new)), seconds)
        finally:  # an interrupted run keeps what it has finished
            if new_db.exists() and not (result and result.is_loss):
                _program.run("db", "merge", str(new_db), shows=False)
                renew_plans()
    print(result)
    return result
