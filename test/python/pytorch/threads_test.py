"""Convoy runs on PyTorch's threads, from any thread of Python's, and in forked workers."""

import concurrent.futures

import pytest
import torch
from support import run_python
from torch_support import assert_near, small_network

from convoy.torch import conv2d, convert

COUNT_THREADS = """
import os, {first}, torch, convoy.torch
layer, x = convoy.torch.convert(torch.nn.Conv2d(64, 256, 3).eval(), fuse=True), torch.randn(2, 64, 40, 40)
for threads in (1, 3):
    torch.set_num_threads(threads)
    x.sin()
    before = set(os.listdir("/proc/self/task"))
    with torch.no_grad():
        layer(x)
    print(len(set(os.listdir("/proc/self/task")) - before))
print(convoy.stats()["calls"])
"""


@pytest.mark.parametrize("first", ["convoy", "torch"])
def test_searching_packing_and_running_start_no_thread(first):
    """Whichever is imported first, there is one OpenMP runtime. OpenBLAS has threads of its own."""
    output = run_python("-c", COUNT_THREADS.format(first=first), CONVOY_SOLVERS="-cpu.im2col")
    assert output.split() == ["0", "0", "2"]


FORK = """
import os, torch, convoy, numpy
x, w = numpy.ones((2, 32, 40, 40), "f"), numpy.ones((32, 32, 3, 3), "f")
y = convoy.conv(x, w)
if os.fork() == 0:
    os._exit(int(not numpy.array_equal(convoy.conv(x, w), y)))
print(os.wait()[1])
"""


def test_a_forked_child_convolves_arrays_on_pytorchs_runtime():
    assert run_python("-c", FORK, CONVOY_NUM_THREADS=2) == "0\n"


@torch.no_grad()
def test_threads_share_a_model():
    model, batches = small_network().eval(), [torch.randn(2, 3, 20 + i % 3, 30) for i in range(24)]
    expected = [model(x) for x in batches]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(torch.no_grad()(convert(model, fuse=True).forward), batches))
    for found, wanted in zip(results, expected, strict=True):
        assert_near(found, wanted)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_data_loaders_workers_convolve():
    w, batches = torch.randn(32, 16, 3, 3), [torch.randn(2, 16, 30 + i, 30) for i in range(4)]
    conv2d(batches[0], w)
    loader = torch.utils.data.DataLoader(
        batches,
        None,
        num_workers=2,
        collate_fn=lambda x: conv2d(x, w),
        multiprocessing_context="fork",
        timeout=600,
    )
    for x, y in zip(batches, loader, strict=True):
        assert_near(y, conv2d(x, w))
        assert_near(y, torch.conv2d(x, w))
