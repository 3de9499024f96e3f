"""DLPack tensors on the stand-ins for CUDA and HIP. The loader must find those first, so this runs itself anew."""

import ctypes
import sys

import numpy as np
import pytest
from support import Producer, assert_near, random, reference, run_python

import convoy
from convoy import _native
from convoy._problem import Layer, Pass, View, dense_strides, describe


@pytest.mark.parametrize("backend", ["cuda", "hip"])
def test_on_a_stand_in(backend, pytestconfig):
    folder = pytestconfig.getoption("--stand-ins")
    if not folder:
        pytest.skip("--stand-ins was not given")
    devices = {"CONVOY_STAND_IN_CUDA": "sm_80,sm_80", "CONVOY_STAND_IN_HIP": "gfx942,gfx942"}
    assert run_python(__file__, backend, LD_LIBRARY_PATH=folder, **devices) == "done\n"


class Driver:
    """The second device, with a stream that the default one does not wait for."""

    def __init__(self, backend):
        self.is_cuda = backend == "cuda"
        self.library = ctypes.CDLL("libcuda.so.1" if self.is_cuda else "libamdhip64.so.7")
        self.call("cuInit", "hipInit", 0)
        context, self.stream = ctypes.c_void_p(), ctypes.c_void_p()
        if self.is_cuda:
            self.call("cuDevicePrimaryCtxRetain", None, ctypes.byref(context), 1)
        self.call("cuCtxPushCurrent_v2", "hipSetDevice", context if self.is_cuda else 1)
        self.call("cuStreamCreate", "hipStreamCreateWithFlags", ctypes.byref(self.stream), 1)
        self.allocated, self.live = 0, set()

    def call(self, cuda, hip, *arguments):
        assert getattr(self.library, cuda if self.is_cuda else hip)(*arguments) == 0

    def allocate(self, size, stream):
        assert stream == self.stream.value
        address = ctypes.c_void_p()
        self.call("cuMemAlloc_v2", "hipMalloc", ctypes.byref(address), ctypes.c_size_t(size))
        self.allocated += 1
        self.live.add(address.value)
        return address.value

    def release(self, address):
        self.live.remove(address)
        self.call("cuMemFree_v2", "hipFree", ctypes.c_void_p(address))

    def copy(self, cuda, hip, target, source, size):
        self.call(
            cuda, hip, ctypes.c_void_p(target), ctypes.c_void_p(source), ctypes.c_size_t(size), self.stream
        )
        self.call("cuStreamSynchronize", "hipStreamSynchronize", self.stream)

    def upload(self, array):
        address = self.allocate(array.nbytes, self.stream.value)
        self.copy("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes)
        return address, Producer(address, array.shape, device=(2 if self.is_cuda else 10, 1))

    def download(self, address, array):
        self.copy("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes)


def check_a_call(driver, backend):
    x, w, y = random(1, 8, 5, 6), random(8, 8, 3, 3), np.zeros((1, 8, 3, 4), np.float32)
    (_, x_there), (_, w_there), (address, y_there) = map(driver.upload, (x, w, y))
    context = convoy.Context(f"{backend}:1", find_mode="fast")
    convoy.conv(x_there, w_there, out=y_there, stream=driver.stream.value, context=context)
    driver.download(address, y)
    assert_near(y, reference(x, w))
    assert x_there.streams == y_there.streams == [driver.stream.value]


def check_the_allocator(driver, backend):
    """convoy.torch lends searches PyTorch's allocator in this way."""
    context = _native.context_create(0, driver, device=f"{backend}:1", solvers="gpu.gemm")
    views = [
        View(shape, dense_strides(shape, True), "float32") for shape in ((1, 8, 6), (8, 8, 3), (1, 8, 4))
    ]
    problem = describe(Pass.FORWARD, Layer((1,), (0,), (0,), (1,), False, (0,), 1), *views)
    allocated, live = driver.allocated, set(driver.live)
    _native.plan_create(context, problem, stream=driver.stream.value)
    assert driver.allocated > allocated
    assert driver.live == live


if __name__ == "__main__":
    for check in (check_a_call, check_the_allocator):
        check(Driver(sys.argv[1]), sys.argv[1])
    print("done")
