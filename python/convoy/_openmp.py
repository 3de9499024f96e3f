"""Loads the environment's OpenMP runtime, if it has one, before the library can bring the wheel's or the system's.

A process gets one library of each name. In conda's environments this name stands for LLVM's runtime, which MKL loads
by another, so PyTorch would be left with two whose idle threads spin against each other.
"""

import contextlib
import ctypes

with contextlib.suppress(OSError):
    ctypes.CDLL("libgomp.so.1")
