"""Times single layers beside PyTorch's own, in both memory formats. Both sides take the filter as it lies."""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

import convoy.torch

# A driver line's flags for the depth, the height and the width, and their defaults.
AXES = {
    "size": (("--in_d", "-H", "-W"), 1),
    "taps": (("--fil_d", "-y", "-x"), 1),
    "stride": (("--conv_stride_d", "-u", "-v"), 1),
    "padding": (("--pad_d", "-p", "-q"), 0),
    "dilation": (("--dilation_d", "-l", "-j"), 1),
}


def calls_of(line: str, is_channels_last: bool) -> list[Callable[[], object]]:
    """Convoy's and PyTorch's, for the forward pass or, with -F 2, the gradient of x."""
    words = line.split()[2:]
    flags = dict(zip(words[::2], words[1::2], strict=True))
    rank = int(flags.get("--spatial_dim", 2))
    axes = {
        key: [int(flags.get(name, usual)) for name in names[-rank:]] for key, (names, usual) in AXES.items()
    }
    batch, inputs, outputs, groups = (int(flags.get(name, 1)) for name in ("-n", "-c", "-k", "-g"))
    is_transposed = flags.get("-m") == "trans"
    formats = {2: torch.channels_last, 3: torch.channels_last_3d}

    def noise(*shape: int) -> Tensor:
        return torch.randn(shape).contiguous(
            memory_format=formats[rank] if is_channels_last else torch.contiguous_format
        )

    x = noise(batch, inputs, *axes.pop("size")).requires_grad_(flags.get("-F") == "2")
    w = noise(
        *((inputs, outputs // groups) if is_transposed else (outputs, inputs // groups)), *axes.pop("taps")
    )
    name = f"conv_transpose{rank}d" if is_transposed else f"conv{rank}d"
    calls: list[Callable[[], object]] = []
    for module in (convoy.torch, torch.nn.functional):
        call = functools.partial(getattr(module, name), x, w, groups=groups, **axes)
        if x.requires_grad:
            y = call()
            call = functools.partial(torch.autograd.grad, y, x, noise(*y.shape), retain_graph=True)
        calls.append(call)
    return calls


def speed(calls: list[Callable[[], object]], seconds: float) -> float:
    """From median times, in turns after an untimed one."""
    times: list[list[float]] = [[] for _ in calls]
    while len(times[0]) < 4 or sum(sum(own[1:]) for own in times) < seconds:
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    return statistics.median(times[1][1:]) / statistics.median(times[0][1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="driver lines in f32, with short flags where there are any")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.3, help="the least that a layer is timed for")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print("  nchw   nhwc")
    for line in args.file.read_text().splitlines():
        if line.startswith("MIOpenDriver conv "):
            speeds = (speed(calls_of(line, is_last), args.seconds) for is_last in (False, True))
            print(*(f"{own:6.2f}" for own in speeds), line.removeprefix("MIOpenDriver "), flush=True)


if __name__ == "__main__":
    main()
