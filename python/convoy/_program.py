"""Runs the command line, which the package holds."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from convoy import _native
from convoy._errors import Error, InvalidError

_EXIT_USAGE = 2


def _cores_of_process() -> set[int]:
    """OpenMP may have bound the calling thread to one, and a child would inherit that."""
    cores: set[int] = set()
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            cores |= os.sched_getaffinity(int(thread))
    return cores


def _start(
    arguments: tuple[str, ...], errors: int | None, variables: dict[str, str]
) -> "subprocess.Popen[str]":
    program = Path(_native.__file__).parent / "bin" / "convoy"
    own_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, _cores_of_process())
    try:
        return subprocess.Popen(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | {"CONVOY_LOG_COMMANDS": ""} | variables,
            encoding="utf-8",
            errors="replace",
        )
    finally:
        os.sched_setaffinity(0, own_cores)


def run(*arguments: str, shows: bool = True, **variables: str) -> str:
    """Gives what it wrote. If it `shows`, that goes through `print` as it comes, so that a notebook has it too."""
    lines = []
    errors = subprocess.PIPE if not shows else None if sys.stderr.isatty() else subprocess.STDOUT
    with _start(arguments, errors, variables) as process:
        assert process.stdout
        try:
            if shows:
                for line in process.stdout:
                    lines.append(line)
                    print(line, end="", flush=True)
            output, messages = process.communicate()
        except BaseException:
            process.send_signal(signal.SIGTERM)
            process.communicate()
            raise
    if process.returncode == 0:
        return "".join(lines) + output
    causes = [
        line.strip() for line in [*lines, *(messages or "").splitlines()] if line.startswith("convoy: error")
    ]
    kind = InvalidError if process.returncode == _EXIT_USAGE else Error
    raise kind(
        f"convoy {arguments[0]} failed: {causes[0].removeprefix('convoy: error: ') if causes else 'see its output'}"
    )
