"""What an installed wheel holds."""

import importlib.metadata
import subprocess
import sysconfig
from pathlib import Path

from support import run_python

import convoy

COMMAND = Path(sysconfig.get_path("scripts"), "convoy")


def test_it_holds_the_library_its_types_and_the_command():
    package = Path(convoy.__file__).parent
    for name in ("py.typed", "_native.pyi", "_native.abi3.so", "include/convoy.h"):
        assert (package / name).is_file()
    assert str(package / "lib/libconvoy.so.0") in Path("/proc/self/maps").read_text()
    assert importlib.metadata.version("libconvoy") == convoy.__version__
    assert convoy.__version__ in subprocess.check_output([COMMAND, "--version"], text=True)


def test_convoy_does_not_import_pytorch():
    assert run_python("-c", "import convoy, sys; print('torch' in sys.modules)") == "False\n"
