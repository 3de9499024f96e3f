"""The kit: all that the stages run, built beforehand, so that no time on a GPU goes into building.

As a program, this serves scripts/pack-gpu-kit: it takes a build folder, and the kit's folder to fill.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import TypedDict

ROOT = Path(__file__).resolve().parents[2]
ARCHIVE = ROOT / "build-kit/kit.tar.xz"

_PROGRAMS = ("convoy", "bench/convoy-bench-layers")
_OF_EVERY_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread)\.so")


class Manifest(TypedDict):
    commit: str
    sources: dict[str, str]  # the digest of each file that went into it
    tests: dict[str, list[str]]  # commands, with {kit}, {root} and {backend} to fill in


def _output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


def _digest_of(name: str) -> str:
    path = ROOT / name
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else "absent"


def _list_tests(build: Path) -> dict[str, list[str]]:
    listing = json.loads(_output_of("ctest", "--test-dir", build, "--show-only=json-v1", "-L", "for-the-kit"))

    def generalise(word: str) -> str:
        return (
            "{backend}" if word == "cuda" else word.replace(str(build), "{kit}").replace(str(ROOT), "{root}")
        )

    return {
        test["name"].removesuffix("/cuda"): list(map(generalise, test["command"]))
        for test in listing["tests"]
    }


def _libraries_of(program: Path) -> dict[str, str]:
    found = re.findall(r"(\S+) => (/.*) \(0x", _output_of("ldd", program))
    return {name: path for name, path in found if not _OF_EVERY_SYSTEM.match(name)}


def _copy_libraries(libraries: dict[str, str], folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, path in libraries.items():
        shutil.copy(path, folder / name)


def fill(build: Path, folder: Path) -> None:
    """The benchmark's libraries lie apart, since oneDNN brings runtimes that PyTorch must not get."""
    tests = _list_tests(build)
    words = {word for command in tests.values() for word in command}
    libraries: dict[str, str] = {}
    for name in {*_PROGRAMS, *(word.removeprefix("{kit}/") for word in words if word.startswith("{kit}/"))}:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        _output_of("strip", "--strip-debug", "-o", folder / name, build / name)
        libraries |= {} if name == "bench/convoy-bench-layers" else _libraries_of(build / name)
    _copy_libraries(libraries, folder / "lib")
    _copy_libraries(_libraries_of(build / "bench/convoy-bench-layers"), folder / "bench/lib")

    sources = _output_of("git", "ls-files", "-z", "-co", "--exclude-standard", "*.[ch]", "python").split(
        "\0"
    )[:-1]
    commit = _output_of("git", "describe", "--always", "--dirty").strip()
    manifest = Manifest(commit=commit, sources={name: _digest_of(name) for name in sources}, tests=tests)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def unpack(folder: Path) -> Manifest:
    """Exits if there is no kit, or if it is not of this source."""
    if not ARCHIVE.exists():
        sys.exit(f"there is no {ARCHIVE}: run scripts/pack-gpu-kit on a machine with a network, and bring it")
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = lambda member, _: member  # it holds programs that are about to be run
        archive.extractall(folder)
    manifest: Manifest = json.loads((folder / "manifest.json").read_text())
    for name, digest in manifest["sources"].items():
        if _digest_of(name) != digest:
            sys.exit(f"{name} has changed since the kit was packed: run scripts/pack-gpu-kit again")
    return manifest


if __name__ == "__main__":
    fill(*(Path(os.path.abspath(each)) for each in sys.argv[1:]))
