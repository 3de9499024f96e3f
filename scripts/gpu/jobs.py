"""Runs jobs against a deadline, each in a process of its own, so that a hang or a lost device costs only one."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

_MOST_LOG_BYTES = 256 << 10
_POLL_SECONDS = 0.05


@dataclass
class Job:
    name: str
    command: Sequence[str | Path]
    seconds: float  # after which it counts as hung
    environment: dict[str, str] = field(default_factory=dict)
    parts: Sequence["Job"] = ()  # if it fails, these run after the other jobs, to show where
    describe: Callable[[str], str] | None = None  # for one that prints JSON: a line for the summary
    sums_itself_up: bool = False  # in the last line of its log
    is_optional: bool = False  # skipped if its program is not installed


State = Literal["passed", "skipped", "FAILED", "HUNG", "NO TIME"]


class Outcome(NamedTuple):
    name: str
    state: State
    seconds: float = 0
    remark: str = ""

    def is_sound(self) -> bool:
        return self.state in ("passed", "skipped")

    def __str__(self) -> str:
        return f"{self.state:<8}{self.seconds:>6.1f} s  {self.name}  {self.remark}".rstrip()


def _shorten(log: Path) -> None:
    if log.stat().st_size > _MOST_LOG_BYTES:
        text, half = log.read_bytes(), _MOST_LOG_BYTES // 2
        log.write_bytes(text[:half] + b"\n[...]\n" + text[-half:])


class Runner:
    def __init__(self, logs: Path, environment: dict[str, str], deadline: float, hang_seconds: float) -> None:
        """`deadline` is on the monotonic clock, and `hang_seconds` is the most that any job may take."""
        self.outcomes: list[Outcome] = []
        self._logs, self._environment = logs, environment
        self._deadline, self._hang_seconds = deadline, hang_seconds

    def stop(self) -> None:
        """Makes the deadline now."""
        self._deadline = time.monotonic()

    def path_of(self, name: str, ending: str) -> Path:
        return self._logs / (re.sub(r"[^\w.]+", "-", name) + ending)

    def _has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _watch(self, process: "subprocess.Popen[bytes]", seconds: float) -> State:
        """Does not wait for what it kills, since a process that is stuck in a driver may never end."""
        limit = time.monotonic() + seconds
        while process.poll() is None and self._has_time() and time.monotonic() < limit:
            time.sleep(_POLL_SECONDS)
        status = process.poll()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        if status is None:
            return "HUNG" if self._has_time() else "NO TIME"
        return "FAILED" if status else "passed"

    def _run_one(self, job: Job) -> Outcome:
        if job.is_optional and not shutil.which(job.command[0]):
            return Outcome(job.name, "skipped", remark=f"there is no {job.command[0]} on PATH")
        if not self._has_time():
            return Outcome(job.name, "NO TIME")
        start, log = time.monotonic(), self.path_of(job.name, ".log")
        output = self.path_of(job.name, ".json") if job.describe else log
        log.write_text(f"$ {shlex.join(map(str, job.command))}\n")
        with log.open("ab") as errors, output.open("ab") as results:
            try:
                process = subprocess.Popen(
                    job.command,
                    stdin=subprocess.DEVNULL,
                    stdout=results,
                    stderr=errors,
                    env=self._environment | job.environment,
                    start_new_session=True,
                )
            except OSError as error:
                return Outcome(job.name, "FAILED", remark=str(error))
            state = self._watch(process, min(job.seconds, self._hang_seconds))
        seconds, remark = time.monotonic() - start, ""
        _shorten(log)
        if job.sums_itself_up and state in ("passed", "FAILED"):
            remark = log.read_text(errors="replace").rstrip().rpartition("\n")[2][:200]
        if job.describe and state == "passed":
            try:
                remark = job.describe(output.read_text())
            except (ValueError, LookupError, TypeError) as error:
                state, remark = "FAILED", f"its output cannot be read: {error!r}"
        return Outcome(job.name, state, seconds, remark)

    def run(self, jobs: Iterable[Job], width: int) -> None:
        """Starts them in their order, `width` at a time, and prints each outcome."""
        with futures.ThreadPoolExecutor(width) as pool:
            pending = {pool.submit(self._run_one, job): job for job in jobs}
            while pending:
                for done in futures.wait(pending, return_when=futures.FIRST_COMPLETED).done:
                    job, outcome = pending.pop(done), done.result()
                    self.outcomes.append(outcome)
                    print(outcome, flush=True)
                    if outcome.state in ("FAILED", "HUNG"):
                        pending |= {pool.submit(self._run_one, part): part for part in job.parts}
