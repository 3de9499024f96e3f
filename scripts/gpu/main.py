"""Runs one stage on a machine with a GPU, and leaves one archive of its logs and figures."""

import argparse
import json
import math
import os
import re
import signal
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import kit
from jobs import Job, Runner
from stages import STAGES, Phase, Setting

_CLOSING_SECONDS = 5  # for the archive
_FAILURES_SHOWN, _BYTES_SHOWN = 4, 1200


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/test-gpu",
        description=__doc__,
        epilog="stages:\n" + "".join(f"  {name:<9}{stage.__doc__}\n" for name, stage in STAGES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument(
        "workloads", nargs="*", type=Path, help="files of driver lines; the default is workloads/"
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="only the jobs whose names match")
    parser.add_argument("--layers", default="", metavar="REGEX", help="only the driver lines that match")
    parser.add_argument("--list", action="store_true", help="print the jobs' names, and run nothing")
    parser.add_argument("--backend", choices=["cuda", "hip"], default="cuda")
    parser.add_argument(
        "--tensors", default="cuda", metavar="DEVICE", help="PyTorch's; cpu is for a rehearsal"
    )
    parser.add_argument(
        "--batch", type=int, default=128, help="of layers and models on the GPU (default 128)"
    )
    parser.add_argument(
        "--seconds", type=float, default=530, help="within which the stage ends (default 530)"
    )
    parser.add_argument(
        "--job-seconds", type=float, default=math.inf, help="a job that takes longer has hung"
    )
    parser.add_argument(
        "--logs", type=Path, default=kit.ROOT / "build-kit", help="the folder for STAGE.tar.gz"
    )
    parser.add_argument(
        "--cache", type=Path, metavar="FOLDER", help="keeps compiled kernels for other stages"
    )
    options = parser.parse_intermixed_args()
    if not (options.batch >= 1 and options.seconds > _CLOSING_SECONDS and options.job_seconds > 0):
        parser.error(f"--batch and --job-seconds must be above 0, and --seconds above {_CLOSING_SECONDS}")
    try:
        options.only, options.layers = re.compile(options.only), re.compile(options.layers)
    except re.error as error:
        parser.error(f"{error.pattern!r} is no regular expression: {error}")
    return options


def read_workloads(options: argparse.Namespace) -> dict[str, list[str]]:
    workloads: dict[str, list[str]] = {}
    usual = sorted((kit.ROOT / "workloads").glob("*.txt"), key=lambda path: (path.stem != "resnet50", path))
    for path in options.workloads or usual:
        lines = map(str.strip, path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
        if chosen := [line for line in lines if line and line[0] != "#" and options.layers.search(line)]:
            workloads.setdefault(path.stem, []).extend(chosen)
    return workloads or sys.exit("no driver line matches --layers")


def choose(jobs: Sequence[Job], pattern: re.Pattern[str]) -> Iterator[Job]:
    for job in jobs:
        yield from [job] if pattern.search(job.name) else choose(job.parts, pattern)


def environment_for(setting: Setting) -> dict[str, str]:
    def first(variable: str, folder: Path) -> dict[str, str]:
        return {variable: ":".join(filter(None, (str(folder), os.environ.get(variable))))}

    own = {
        "CONVOY_CACHE_DIR": str(setting.scratch),
        "TMPDIR": str(setting.scratch),
        "PYTHONUNBUFFERED": "1",
    }
    paths = first("LD_LIBRARY_PATH", setting.kit / "lib") | first("PYTHONPATH", setting.kit / "python")
    return dict(os.environ) | own | paths


def conclude(runner: Runner, setting: Setting, start: float) -> bool:
    """Prints the ends of the first failures' logs, then all that went wrong, and writes the archive."""
    options, outcomes = setting.options, runner.outcomes
    unsound = [outcome for outcome in outcomes if not outcome.is_sound()]
    logs = [runner.path_of(outcome.name, ".log") for outcome in unsound]
    for log in list(filter(Path.exists, logs))[:_FAILURES_SHOWN]:
        print(f"\n== The end of {log.name}\n{log.read_text(errors='replace')[-_BYTES_SHOWN:]}")

    seconds = time.monotonic() - start
    summary = {"stage": options.stage, "commit": setting.manifest["commit"], "seconds": seconds}
    summary_file = runner.path_of("summary", ".json")
    summary_file.write_text(json.dumps(summary | {"jobs": [each._asdict() for each in outcomes]}, indent=1))
    with tarfile.open(path := options.logs / f"{options.stage}.tar.gz", "w:gz") as archive:
        archive.add(summary_file.parent, options.stage)
    passed = sum(outcome.state == "passed" for outcome in outcomes)
    print(f"\n== {passed} of {len(outcomes)} jobs passed in {seconds:.0f} s; see {path}", *unsound, sep="\n")
    return not unsound


def run_stage(options: argparse.Namespace, folder: Path, start: float) -> bool:
    scratch, logs = folder / "scratch", folder / "logs"
    for each in (scratch, logs, options.logs):
        each.mkdir(parents=True, exist_ok=True)
    if options.cache:
        options.cache.mkdir(0o700, parents=True, exist_ok=True)
        (scratch / "kernels").symlink_to(options.cache.absolute())
    workloads = read_workloads(options)
    setting = Setting(options, folder / "kit", kit.unpack(folder / "kit"), scratch, workloads)
    phases = [
        Phase(list(choose(jobs, options.only)), width) for jobs, width in STAGES[options.stage](setting)
    ]
    names = [job.name for phase in phases for job in phase.jobs] or sys.exit(
        "no job matches --only: see --list"
    )
    if options.list:
        print(*names, sep="\n")
        return True
    deadline = start + options.seconds - _CLOSING_SECONDS
    runner = Runner(logs, environment_for(setting), deadline, options.job_seconds)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: runner.stop())
    for phase in phases:
        runner.run(*phase)
    return conclude(runner, setting, start)


def main() -> None:
    start, options = time.monotonic(), read_options()
    with tempfile.TemporaryDirectory(prefix="convoy-gpu-", ignore_cleanup_errors=True) as folder:
        try:
            sys.exit(not run_stage(options, Path(folder), start))
        except OSError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
