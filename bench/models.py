"""Times whole models on Convoy beside PyTorch, ONNX Runtime and OpenVINO. doc/benchmarks.md has the results."""

import argparse
import copy
import itertools
import json
import math
import multiprocessing
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import nn

import convoy
import convoy.torch
from convoy.torch._race import SLOWER, clock

MODELS = ["resnet50", "vgg16", "mobilenet_v2", "convnext_tiny", "efficientnet_b0", "densenet121"]
RACES = ["inference", "training", "tiny-call"]
RUNTIMES = ("onnxruntime", "openvino")
COSTS = ["rivals", "onnx", "session", "first-call", "new-sizes", "memory", "live-results"]
FORMATS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}
HALF_TYPES = {"f16": torch.float16, "bf16": torch.bfloat16}
TOLERANCE = 1e-4
SPINNING_SECONDS = 0.15  # for which a runtime's idle threads may go on taking a core
UNTIMED_FEEDS = 4
COARSE_TOLERANCE = (
    0.3  # for half types and TF32, whose errors random weights amplify; a wrong layer is off by 1
)

Step = Callable[[], torch.Tensor]
Run = Callable[[torch.Tensor], torch.Tensor]
Prepare = Callable[[nn.Module], Run]


def compile_frozen(model: nn.Module) -> Run:
    import torch._inductor.config

    torch._inductor.config.freezing = True  # as an option of one compilation, it comes too late for Dynamo
    return torch.compile(model)


VARIANTS: dict[str, Prepare] = {
    "pytorch": lambda model: model,
    "convoy": convoy.torch.convert,
    "fused": lambda model: convoy.torch.convert(model, fuse=True),
    "compiled": compile_frozen,
}


def build_model(name: str, images: torch.Tensor) -> nn.Module:
    """With random weights, and batch norms that suit them: otherwise activations fade to subnormal numbers."""
    model: nn.Module = torchvision.models.get_model(name).to(images.device)
    torch.optim.swa_utils.update_bn([images], model)
    return model


def inference(model: nn.Module, prepare: Prepare, images: torch.Tensor) -> Step:
    run = prepare(model.eval())
    return torch.no_grad()(lambda: run(images))


def training(model: nn.Module, prepare: Prepare, images: torch.Tensor) -> Step:
    run = prepare(model.train())
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    labels = torch.arange(len(images), device=images.device)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(run(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def warm_up(steps: dict[str, Step], tolerance: float = TOLERANCE) -> None:
    """Searches and compiles, and checks each result against the first."""
    expected = None
    for name, step in steps.items():
        torch.manual_seed(0)
        result = step().float()
        expected = result if expected is None else expected
        error = float((result - expected).norm() / expected.norm())
        if not error <= tolerance:
            sys.exit(f"{name} differs from {next(iter(steps))} by {error:.1e}")
        step()


def race(
    steps: dict[str, Step], rounds: int, calls: int = 1, device: str = "cpu", settles: bool = False
) -> dict[str, float]:
    """Gives the median seconds of a call. The variants take turns, and each round starts with another.

    If it `settles`, a turn waits for the last one's threads to sleep, and starts with a call that is not timed.
    """
    names = list(steps)
    times: dict[str, list[float]] = {name: [] for name in names}
    for index in range(rounds):
        first = index % len(names)
        for name in names[first:] + names[:first]:
            if settles:
                time.sleep(SPINNING_SECONDS * (torch.get_num_threads() > 1))
                steps[name]()
            start = clock(torch.device(device))
            for _ in range(calls):
                steps[name]()
            times[name].append((clock(torch.device(device)) - start) / calls)
    return {name: statistics.median(values) for name, values in times.items()}


def under_autocast(prepare: Prepare, options: argparse.Namespace) -> Prepare:
    if not options.autocast:
        return prepare
    device = torch.device(options.device).type
    return lambda model: torch.autocast(device, HALF_TYPES[options.autocast])(prepare(model))


def time_model(name: str, mode: str, options: argparse.Namespace) -> dict[str, float]:
    torch.manual_seed(0)
    images = torch.randn(options.batch, 3, options.size, options.size, device=options.device)
    model = build_model(name, images)
    variants = ["pytorch", *(["convoy"] if options.unfused else []), "fused"]
    if mode == "inference" and options.compile:
        variants.append("compiled")
    steps = {
        f"{variant} {label}": (inference if mode == "inference" else training)(
            copy.deepcopy(model).to(memory_format=memory_format),  # type: ignore[call-overload,unused-ignore]
            under_autocast(VARIANTS[variant], options),
            images.contiguous(memory_format=memory_format),
        )
        for variant in variants
        for label, memory_format in FORMATS.items()
        if (variant, label) != ("compiled", "nchw")  # it would change to channels-last by itself
    }
    warm_up(steps, TOLERANCE if images.is_cpu and not options.autocast else COARSE_TOLERANCE)
    return race(steps, options.rounds, 1 if images.is_cpu else 5, options.device)


def time_rivals(name: str, options: argparse.Namespace) -> dict[str, float]:
    """All get channels-first images. PyTorch only checks their results."""
    from rivals import prepare_rivals

    torch.manual_seed(0)
    images = torch.randn(options.batch, 3, options.size, options.size)
    model = build_model(name, images if options.batch > 1 else torch.cat([images, -images])).eval()
    steps = prepare_rivals(model, images, options.autocast or "f32")
    steps["fused"] = inference(copy.deepcopy(model), under_autocast(VARIANTS["fused"], options), images)
    checked = {"pytorch": inference(model, VARIANTS["pytorch"], images), **steps}
    warm_up(checked, COARSE_TOLERANCE if options.autocast else TOLERANCE)
    calls = math.ceil(0.05 / race({"": steps["fused"]}, 1)[""])
    return race(steps, options.rounds, calls, settles=True)


def time_onnx_models(options: argparse.Namespace) -> Iterator[tuple[str, dict[str, float]]]:
    """The mean seconds of a call. Both sessions get the same inputs in turn, of which the first are not timed."""
    from onnx_models import CASES, open_session

    for name, make in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            path, feeds = make(Path(folder))
            sessions = {"onnxruntime": open_session(path, False), "provider": open_session(path, True)}
        seconds = dict.fromkeys(sessions, 0.0)
        for index, feed in zip(range(-UNTIMED_FEEDS, options.rounds), feeds, strict=False):
            for label in list(sessions)[:: 1 if index % 2 else -1]:
                time.sleep(SPINNING_SECONDS * (options.threads > 1))
                start = time.perf_counter()
                sessions[label].run(None, feed)
                seconds[label] += (index >= 0) * (time.perf_counter() - start) / options.rounds
        yield f"{name}, in ONNX Runtime", seconds


def time_first_result(path: Path, label: str, options: argparse.Namespace) -> dict[str, float]:
    from onnx_models import open_session

    feed = {"x": torch.randn(options.batch, 3, options.size, options.size).numpy()}
    start = time.perf_counter()
    open_session(path, label != "onnxruntime").run(None, feed)
    return {label: time.perf_counter() - start}


def time_sessions(name: str, options: argparse.Namespace) -> dict[str, float]:
    """Making a session and its first call, each in a new process."""
    from onnx_models import export

    images = torch.randn(max(options.batch, 2), 3, options.size, options.size)
    seconds: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = export(build_model(name, images), images[: options.batch], Path(folder))
        for label in ("onnxruntime", "empty find-db", "full find-db"):
            seconds |= in_new_process(time_first_result, path, label, options)
    return seconds


def time_tiny_call() -> dict[str, float]:
    x, w, bias = torch.randn(1, 2, 4, 4), torch.randn(2, 2, 3, 3), torch.randn(2)
    steps: dict[str, Step] = {
        "pytorch": lambda: nn.functional.conv2d(x, w, bias, padding=1),
        "convoy": lambda: convoy.torch.conv2d(x, w, bias, padding=1),
    }
    warm_up(steps)
    return race(steps, rounds=51, calls=200)


def build_for_inference(name: str, variant: str) -> Run:
    torch.manual_seed(0)
    model = build_model(name, torch.randn(2, 3, 64, 64)).eval()
    return VARIANTS[variant](model)


@torch.no_grad()
def time_first_calls(name: str, options: argparse.Namespace) -> dict[str, float]:
    model, seconds = build_for_inference(name, "fused"), {}
    for label, extra in (("first", 0), ("repeated", 0), ("second size", 32), ("third size", 64)):
        images = torch.randn(options.batch, 3, options.size + extra, options.size + extra)
        start = time.perf_counter()
        model(images)
        seconds[label] = time.perf_counter() - start
    return seconds


def random_images(options: argparse.Namespace) -> Iterator[torch.Tensor]:
    sides = range(options.size // 2, options.size * 3 // 2)
    for size in random.Random(0).sample(list(itertools.product(sides, sides)), options.sizes):
        yield torch.randn(options.batch, 3, *size)


@torch.no_grad()
def time_new_sizes(name: str, options: argparse.Namespace) -> dict[str, float]:
    """The mean seconds of a call. Two sizes go first, untimed, for Dynamo to capture."""
    eager, fused = (build_for_inference(name, variant) for variant in ("pytorch", "fused"))
    models = {"pytorch, new": eager, "fused, new": fused, "fused, repeated": fused}
    seconds = dict.fromkeys(models, 0.0)
    for model, extra in itertools.product((eager, fused), (0, 1)):
        model(torch.randn(options.batch, 3, options.size + extra, options.size + extra))
    for images in random_images(options):
        for label, model in models.items():
            start = time.perf_counter()
            model(images)
            seconds[label] += (time.perf_counter() - start) / options.sizes
    return seconds


@torch.no_grad()
def measure_memory(name: str, variant: str, options: argparse.Namespace) -> dict[str, float]:
    """The peak of the process, in MiB, after one image and after those of all sizes."""
    model, peaks = build_for_inference(name, variant), []
    for images in random_images(options):
        model(images)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    return {f"{variant}, first": peaks[0], f"{variant}, all": peaks[-1]}


def in_new_process(function: Callable[..., dict[str, float]], *arguments: Any) -> dict[str, float]:
    """The last argument is the options."""
    context = multiprocessing.get_context("spawn")
    with context.Pool(1, torch.set_num_threads, (arguments[-1].threads,)) as pool:
        return pool.apply(function, arguments)


def time_live_results() -> dict[str, float]:
    x, w = torch.randn(1, 4, 64, 64), torch.randn(16, 4, 1, 1)  # a result is just large enough to be reused
    step: dict[str, Step] = {"": lambda: convoy.torch.conv2d(x, w)}
    warm_up(step)
    seconds = {"none alive": race(step, rounds=21, calls=100)[""]}
    alive = [step[""]() for _ in range(2000)]
    return seconds | {f"{len(alive)} alive": race(step, rounds=21, calls=100)[""]}


def measure(mode: str, options: argparse.Namespace) -> Iterator[tuple[str, dict[str, float]]]:
    """Gives the title and the figures of each table."""
    if mode == "tiny-call":
        yield "a tiny call", time_tiny_call()
    if mode == "live-results":
        yield "a call beside live results", time_live_results()
    if mode == "onnx":
        yield from time_onnx_models(options)
    for name in options.models:
        if mode == "session":
            yield f"{name}, a session and its first call", time_sessions(name, options)
        if mode in ("inference", "training"):
            yield f"{name}, {mode}", time_model(name, mode, options)
        if mode == "rivals":
            yield f"{name}, beside other runtimes", time_rivals(name, options)
        if mode == "first-call":
            in_new_process(time_first_calls, name, options)  # fills the find-db
            yield f"{name}, fused calls in a new process", in_new_process(time_first_calls, name, options)
        if mode == "new-sizes":
            yield f"{name}, calls at {options.sizes} sizes", time_new_sizes(name, options)
        if mode == "memory":
            eager, fused = (
                in_new_process(measure_memory, name, each, options) for each in ("pytorch", "fused")
            )
            yield f"{name}, peak memory over {options.sizes} sizes", eager | fused


def report(title: str, unit: str, figures: dict[str, float], as_json: bool) -> None:
    if as_json:
        print(json.dumps({"name": title, "threads": torch.get_num_threads(), unit: figures}), flush=True)
        return
    rivals = [
        value
        for name, value in figures.items()
        if name.startswith(("pytorch", *RUNTIMES)) and unit == "seconds"
    ]
    print(title)
    for name, value in figures.items():
        speed = f", {min(rivals) / value:.2f} of the best rival's speed" if rivals else ""
        print(f"  {name:<16}{value:>10.4g} {unit}{speed}", flush=True)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="names of torchvision's models")
    parser.add_argument("--mode", choices=[*RACES, "all", *COSTS], default="all", help="all: those before it")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile with frozen weights")
    parser.add_argument("--unfused", action="store_true", help="also time convert(model) without fusion")
    parser.add_argument("--device", default="cpu", help="or cuda, for inference and training")
    parser.add_argument("--autocast", choices=HALF_TYPES, help="run inference and training under autocast")
    parser.add_argument(
        "--only-convoy", action="store_true", help="even where PyTorch's own kernel is faster"
    )
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--size", type=int, default=224, help="the height and width of an image")
    parser.add_argument("--sizes", type=int, default=250, help="around --size, for new-sizes and memory")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each table")
    options = parser.parse_args()
    if min(options.batch, options.size, options.sizes, options.threads, options.rounds) < 1:
        parser.error("--batch, --size, --sizes, --threads and --rounds must be at least 1")
    if options.mode in ("new-sizes", "memory") and options.sizes > options.size**2:
        parser.error("--sizes must be at most the square of --size")
    for name in set(options.models) - set(torchvision.models.list_models()):
        parser.error(f"torchvision has no model called {name}")
    return options


def main() -> None:
    options = read_options()
    torch.set_num_threads(options.threads)
    torch.backends.cudnn.benchmark = True
    convoy.torch.use_faster_kernel(not options.only_convoy)
    if not options.json:
        print(f"PyTorch {torch.__version__}, Convoy {convoy.__version__}, threads: {options.threads}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("CONVOY_CACHE_DIR", folder)
        for mode in RACES if options.mode == "all" else [options.mode]:
            for title, figures in measure(mode, options):
                report(title, "MiB" if mode == "memory" else "seconds", figures, options.json)
    stats = convoy.stats()
    reasons = stats["fallback_reasons"]
    if slower := reasons.pop(SLOWER, 0):
        print(f"PyTorch's own kernels ran {slower} of {slower + stats['calls']} passes", file=sys.stderr)
    if reasons:
        sys.exit(f"some of Convoy's calls went to PyTorch: {reasons}")


if __name__ == "__main__":
    main()
