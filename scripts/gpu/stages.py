"""What each stage runs. Its jobs come in the order of their worth, since the last may find no time."""

import argparse
import importlib.util
import json
import os
import re
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jobs import Job
from kit import ROOT, Manifest

CORES = len(os.sched_getaffinity(0))
_PROCESSES_ON_A_GPU = min(CORES, 12)  # each holds its own tensors there

# Between them they reach every kernel but Winograd's, with channels in runs and without.
_SANITIZED_LAYERS = {
    "3x3": "-n 2 -c 64 -H 14 -W 14 -k 136 -y 3 -x 3 -p 1 -q 1 -b 1",
    "first": "-n 2 -c 3 -H 33 -W 33 -k 20 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2",
    "depthwise": "-n 2 -c 32 -H 14 -W 14 -k 32 -y 3 -x 3 -p 1 -q 1 -g 32",
    "grouped": "-n 2 -c 32 -H 14 -W 14 -k 32 -y 3 -x 3 -p 1 -q 1 -g 4",
}
# They have not passed on a GPU yet, so nothing else reaches them.
_UNPROVED = "+gpu.wgmma_gemm,+gpu.wgmma_tf32_gemm,+gpu.stem"
_MODELS = ("resnet50", "mobilenet_v2", "convnext_tiny", "vgg16")


class Phase(NamedTuple):
    jobs: Sequence[Job]
    width: int = 1  # how many run at once; what is timed runs alone


@dataclass
class Setting:
    options: argparse.Namespace
    kit: Path
    manifest: Manifest
    scratch: Path  # also the cache folder, so each stage has a find-db of its own
    workloads: dict[str, list[str]]  # the lines of each

    def convoy(self, command: str, *arguments: str | Path) -> list[str | Path]:
        return [self.kit / "convoy", command, "--device", self.options.backend, *arguments]

    def layers(self, dtype: str, layout: str = "nhwc") -> list[str]:
        return ["--pass", "all", "--dtype", dtype, "--layout", layout, "--batch", str(self.options.batch)]

    def file_of(self, name: str, lines: Sequence[str]) -> Path:
        path = self.scratch / f"{name}.txt"
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def for_each_workload(self, prefix: str, make: Callable[[str, Path, float], Job]) -> Iterator[Job]:
        """`make` takes a name, a file and a time. A workload's parts are its distinct lines."""
        for name, lines in self.workloads.items():
            job = make(f"{prefix}/{name}", self.file_of(name, lines), 60 + 3 * len(set(lines)))
            job.parts = [
                make(f"{job.name}/{number}", self.file_of(f"{name}-{number}", [line]), 30)
                for number, line in enumerate(dict.fromkeys(lines), start=1)
            ]
            yield job

    def for_benchmark(self) -> dict[str, str]:
        """It finds cuDNN among the packages of this Python, which need not be the first on PATH."""
        spec = importlib.util.find_spec("nvidia")
        packages = [str(Path(each).parent) for each in (spec and spec.submodule_search_locations) or []]
        libraries = [str(self.kit / "bench/lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        return {"LD_LIBRARY_PATH": ":".join(libraries), "PYTHONPATH": ":".join(packages)}

    def benchmark(self, name: str, seconds: float, *arguments: str | Path) -> Job:
        program: list[str | Path] = [
            sys.executable,
            ROOT / "bench/report",
            self.kit / "bench/convoy-bench-layers",
        ]
        command = [*program, "--json", "--rounds", "3", *arguments]
        return Job(name, command, seconds, self.for_benchmark(), describe=_describe_benchmark)


def _describe_series(series: dict[str, Any], is_on_cpu: bool) -> str:
    layers = [layer for workload in series["workloads"] for layer in workload["layers"]]
    speed = "no rival" if series["speed"] is None else f"speed {series['speed']:.2f}"
    if is_on_cpu:
        return f"{speed} on {series['threads']} threads"
    times = [layer["calls"] * layer["subject"]["ms"] for layer in layers]
    least = sum(time * layer["subject"]["roofline_share"] for time, layer in zip(times, layers, strict=True))
    return f"{speed}, {sum(times):.3g} ms, {least / sum(times):.0%} of the roofline"


def _describe_benchmark(output: str) -> str:
    results = json.loads(output)
    figures = [_describe_series(series, results["device"] == "cpu") for series in results["series"]]
    return "; ".join(figures + results["warnings"])


def _describe_estimates(output: str) -> str:
    def share(candidates: list[dict[str, Any]]) -> float:
        timed = (each for each in candidates if each["origin"] != "estimated")
        return float(candidates[0]["run_ms"] / min(timed, key=lambda each: each["estimate_ms"])["run_ms"])

    shares = [share(problem["candidates"]) for problem in json.loads(output)["problems"]]
    return f"the best estimate has {statistics.geometric_mean(shares):.1%} of the best speed"


def _describe_models(output: str) -> str:
    """Speeds over PyTorch's in the same memory format."""

    def describe(table: dict[str, Any]) -> str:
        seconds = table["seconds"]
        ours = [name for name in seconds if not name.startswith("pytorch")]
        return ", ".join(
            f"{name} {seconds['pytorch ' + name.split()[1]] / seconds[name]:.2f}" for name in ours
        )

    return "; ".join(describe(json.loads(line)) for line in output.splitlines())


def right(setting: Setting) -> list[Phase]:
    """doctor, the hardware tests with those on uneven data, the workloads verified, and compute-sanitizer"""
    backend = setting.options.backend

    def verify(dtype: str, layout: str) -> Iterator[Job]:
        command = setting.convoy("run", *setting.layers(dtype, layout))
        return setting.for_each_workload(
            f"verify/{dtype}-{layout}", lambda name, file, seconds: Job(name, [*command, file], seconds)
        )

    def verify_unproved(dtype: str) -> Iterator[Job]:
        """With no search, which would pass over a wrong kernel."""
        command = setting.convoy("run", "--find-mode", "fast", *setting.layers(dtype))
        environment = {
            "CONVOY_SOLVERS": f"{_UNPROVED},-gpu.cublas",
            "CONVOY_USER_DB": str(setting.scratch / "unproved.sqlite"),
        }
        return setting.for_each_workload(
            f"verify/{dtype}-unproved",
            lambda name, file, seconds: Job(name, [*command, file], seconds, environment),
        )

    def sanitize(tool: str, name: str) -> Job:
        checker = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        run = setting.convoy(
            "run", "--find-mode", "normal", "--pass", "all", "--dtype", "f16", "--layout", "nhwc"
        )
        command = [*checker, *run, "conv", *_SANITIZED_LAYERS[name].split()]
        environment = {"CONVOY_SOLVERS": f"{_UNPROVED},-gpu.cublas,-gpu.compiled"}
        return Job(f"{tool}/{name}", command, 180, environment, is_optional=True)

    def test(name: str, command: list[str]) -> Job:
        words = [word.format(kit=setting.kit, root=ROOT, backend=backend) for word in command]
        own = setting.for_benchmark() if "{kit}/bench/convoy-bench-layers" in command else {}
        shared = {"SOURCE_FOLDER": str(ROOT), "KERNEL_FOLDER": str(setting.scratch)}
        return Job(f"tests/{name}", words, 360, shared | own)

    tests = [test(*each) for each in setting.manifest["tests"].items()]
    tools = ("memcheck", "racecheck") if backend == "cuda" else ()
    sanitized = [sanitize(tool, name) for tool in tools for name in _SANITIZED_LAYERS]
    monitor = Job("driver", ["nvidia-smi" if backend == "cuda" else "rocm-smi"], 20, is_optional=True)
    return [
        Phase([Job("doctor", setting.convoy("doctor"), 60), monitor], 2),
        Phase(
            [*verify("f16", "nhwc"), *tests, *verify_unproved("f16"), *sanitized, *verify("f32", "nchw")],
            _PROCESSES_ON_A_GPU,
        ),
    ]


def pytorch(setting: Setting) -> list[Phase]:
    """the wheel on CUDA tensors: OpInfo, streams, graphs, autocast, and whole models beside eager PyTorch"""
    options, tests = setting.options, ROOT / "test/python/pytorch"

    def pytest(name: str, target: str, *arguments: str) -> Job:
        common = ["--quiet", "--tb=short", "-p", "no:cacheprovider", f"--tensors={options.tensors}"]
        return Job(
            name,
            [sys.executable, "-m", "pytest", tests / target, *common, *arguments],
            240,
            sums_itself_up=True,
        )

    def time_model(name: str, mode: str, *arguments: str) -> Job:
        common = ["--json", "--device", options.tensors, "--batch", str(options.batch), "--rounds", "5"]
        command: list[str | Path] = [
            sys.executable,
            ROOT / "bench/models.py",
            *common,
            "--mode",
            mode,
            *arguments,
        ]
        return Job(f"models/{name}/{mode}", command, 120, describe=_describe_models)

    functions = re.findall(r"^def (test_\w+)", (tests / "device_test.py").read_text(), re.MULTILINE)
    jobs = [pytest(f"device/{name.removeprefix('test_')}", f"device_test.py::{name}") for name in functions]
    for name in (f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (2, 1, 3)):
        jobs.append(pytest(f"opinfo/{name}", "opinfo_test.py", "-k", name, "-m", "not slow"))
    variants = {
        "f16": ["--autocast", "f16"],
        "f16-batch-8": ["--autocast", "f16", "--batch", "8"],  # where the host's time shows
        "f16-only-convoy": ["--autocast", "f16", "--only-convoy"],
        "f32": [],
    }
    models = [
        time_model(f"{model}/{variant}", mode, *arguments, model)
        for model in _MODELS
        for variant, arguments in variants.items()
        if model == _MODELS[0] or variant == "f16"
        for mode in ("inference", "training")
    ]
    return [Phase(jobs, _PROCESSES_ON_A_GPU), Phase(models)]


def speed(setting: Setting) -> list[Phase]:
    """three passes beside cuDNN in f16 and TF32, with each layer's share of the roofline; cold starts; estimates"""
    common = ["--device", setting.options.backend, "--seconds", "0", "--kernels", str(setting.scratch)]

    def race(prefix: str, solvers: str, *arguments: str) -> list[Job]:
        def make(name: str, file: Path, seconds: float) -> Job:
            job = setting.benchmark(name, seconds, *common, *arguments, file)
            job.environment["CONVOY_SOLVERS"] = solvers
            return job

        return list(setting.for_each_workload(prefix, make))

    def start_cold(name: str, mode: str) -> Job:
        """NVRTC has a cache of its own, which earlier jobs have filled."""
        file = setting.file_of(name, setting.workloads[name])
        command = setting.convoy("find", "--find-mode", mode, *setting.layers("f16"), file)
        environment = {"CONVOY_CACHE_DIR": str(setting.scratch / mode), "CUDA_CACHE_DISABLE": "1"}
        return Job(f"cold-start/{mode}/{name}", command, 60, environment)

    def survey(dtype: str) -> Job:
        """What solvers/gpu/engine/machine.h is to be fitted to."""
        files = [setting.file_of(name, lines) for name, lines in setting.workloads.items()]
        command = setting.convoy("find", "--json", "--find-mode", "normal", *setting.layers(dtype), *files)
        return Job(
            f"estimates/{dtype}",
            command,
            240,
            {"CONVOY_SOLVERS": f"{_UNPROVED},-gpu.compiled"},
            describe=_describe_estimates,
        )

    races = [
        race(name + suffix, solvers, *arguments)
        for suffix, solvers in (("-unproved", _UNPROVED), ("", ""))
        for name, arguments in (("f16", setting.layers("f16")), ("tf32", ["--tf32", *setting.layers("f32")]))
    ]
    cold_starts = [start_cold(next(iter(setting.workloads)), mode) for mode in ("fast", "fast_hybrid")]
    later = [job for jobs in races for job in jobs[1:]]
    return [Phase([*(jobs[0] for jobs in races), *cold_starts, *later, survey("f16"), survey("f32")])]


def host(setting: Setting) -> list[Phase]:
    """the CPU's model and flags, and its benchmark on 1, 4 and all cores"""
    files = [setting.file_of(name, lines) for name, lines in setting.workloads.items()]

    def race(name: str, threads: str, *arguments: str) -> Job:
        return setting.benchmark(
            f"{name}/{threads}", 300, "--threads", threads, "--seconds", "0.02", *arguments, *files
        )

    few = str(min(CORES, 4))
    facts = [
        Job("cpuinfo", ["sed", "/^$/q", "/proc/cpuinfo"], 10),
        Job("lscpu", ["lscpu"], 10, is_optional=True),
        Job("doctor", [setting.kit / "convoy", "doctor", "--device", "cpu"], 30),
    ]
    races = [
        race("forward", "1,all"),
        race("forward", few),
        race("three-passes", f"{few},all", "--pass", "all"),
        race("bf16", "all", "--dtype", "bf16"),
        race("batch-1", "1,all", "--batch", "1"),
        race("three-passes", "1", "--pass", "all"),
    ]
    return [Phase([*facts, *races])]


STAGES = {stage.__name__: stage for stage in (right, pytorch, speed, host)}
