"""Holds the gain that `convoy tune` reports against the gain that the whole model then shows."""

import argparse
import contextlib
import json
import math
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from models import MODELS, Step, build_model, race, warm_up

import convoy.torch
from convoy import _program
from convoy.torch._runtime import Edition, using

LOAD_SECONDS = 4  # of each spell of load, and of each pause
REPLICAS = 3  # of each side, since where its weights happen to lie moves a model's time by a percent or two


def load_half_the_time() -> None:
    memory = torch.zeros(1 << 24)
    torch.set_num_threads(1)
    while True:
        end = time.perf_counter() + LOAD_SECONDS
        while time.perf_counter() < end:
            memory += 1
        time.sleep(LOAD_SECONDS)


@contextlib.contextmanager
def other_load() -> Iterator[None]:
    process = multiprocessing.get_context("spawn").Process(target=load_half_the_time, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()


def check_model(name: str, folder: Path, options: argparse.Namespace) -> str:
    torch.manual_seed(0)
    images = torch.randn(options.batch, 3, 224, 224)
    model = convoy.torch.convert(build_model(name, images).eval(), fuse=not options.unfused)

    def step_under(**settings: str) -> Step:
        edition = Edition(**settings)

        def step() -> torch.Tensor:
            with torch.no_grad(), using(edition):
                logits: torch.Tensor = model(images)
            return logits

        return step

    log, old_db, new_db = (str(folder / each) for each in ("log", "old.sqlite", "new.sqlite"))
    step_under(user_db=old_db, log_commands=log)()
    _program.run("db", "merge", f"--db={new_db}", old_db, shows=False)
    with other_load() if options.load else contextlib.nullcontext():
        arguments = (
            "tune",
            "--json",
            f"--threads={options.threads}",
            f"--budget={options.budget}",
            f"--db={new_db}",
            log,
        )
        told = json.loads(_program.run(*arguments, shows=False))["tuning"]

    steps = {f"{db} {i}": step_under(user_db=db) for i in range(REPLICAS) for db in (old_db, new_db)}
    warm_up(steps)
    seconds = race(steps, options.rounds, calls=3)
    before, after = (
        math.fsum(seconds[f"{db} {i}"] for i in range(REPLICAS)) / REPLICAS for db in (old_db, new_db)
    )
    return (
        f"{name:<18}{told['tuned']:>3} of {told['tuned'] + told['not_reached']:<3} in {told['seconds']:3.0f} s, "
        f"{told['busy_seconds']:2.0f} s lost to load; reported {told['gain']:.3f} ± {told['gain_uncertainty']:.3f}; "
        f"the model {before / after:.3f} ({1e3 * before:.1f} ms, then {1e3 * after:.1f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="names of torchvision's models")
    parser.add_argument(
        "--load", action="store_true", help="a second process loads the machine half of the time"
    )
    parser.add_argument("--unfused", action="store_true", help="convert the models without fusion")
    parser.add_argument("--budget", default="60s", help="for each model")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["CONVOY_CACHE_DIR"] = folder
            print(check_model(name, Path(folder), options), flush=True)


if __name__ == "__main__":
    main()
