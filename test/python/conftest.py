"""The tests run on the installed wheel, with caches of their own and none of the caller's settings."""

import os

import pytest

import convoy


@pytest.fixture(scope="session", autouse=True)
def sandbox(tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("CONVOY_")]:
        del os.environ[name]
    os.environ["CONVOY_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def counted():
    """Gives a function that tells how far one of convoy.stats() has grown since the test began."""
    before = convoy.stats()
    return lambda name: convoy.stats()[name] - before[name]


def pytest_addoption(parser):
    parser.addoption("--stand-ins", metavar="FOLDER", help="where the stand-ins for GPU drivers were built")
    parser.addoption("--onnxruntime-example", metavar="FILE", help="examples/onnxruntime.c, built")
    parser.addoption(
        "--tensors", default="cpu", metavar="DEVICE", help="for the tests that take any, such as cuda"
    )
