"""Compares the machine code of the pairs in cutlass_instructions.cpp. Its arguments are CUDA's tools and headers."""

import ctypes
import difflib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def build(tools, includes):
    ctypes.CDLL(str(next(tools.glob("lib/libnvrtc-builtins.so.*"))))
    nvrtc = ctypes.CDLL(str(tools / "lib/libnvrtc.so.13"))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), (HERE / "cutlass_instructions.cpp").read_bytes(), None, 0, None, None
    )
    words = [
        "--gpu-architecture=sm_90a",
        "-std=c++17",
        "-default-device",
        "-DNDEBUG",
        *(f"-I{each}" for each in (HERE.parents[2], *includes)),
    ]
    failed = nvrtc.nvrtcCompileProgram(
        program, len(words), (ctypes.c_char_p * len(words))(*map(str.encode, words))
    )
    result = "nvrtcGetProgramLog" if failed else "nvrtcGetCUBIN"
    getattr(nvrtc, f"{result}Size")(program, ctypes.byref(size))
    getattr(nvrtc, result)(program, buffer := ctypes.create_string_buffer(size.value))
    return sys.exit(buffer.value.decode()) if failed else buffer.raw


def kernels_in(tools, binary):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(binary)
        text = subprocess.check_output([tools / "bin/nvdisasm", "--print-code", file.name], text=True)
    parts = re.split(r"^\.text\.(\w+):$", re.sub(r"\.L_x_\d+", "label", text), flags=re.MULTILINE)
    return {
        name: re.findall(r"/\*[0-9a-f]{4}\*/\s+(?!NOP)(\S.*?)\s*;", code)
        for name, code in zip(parts[1::2], parts[2::2], strict=True)
    }


def essence(code):
    """Of a copy by TMA, that is its name and how each operand is computed: CUTLASS's adds a hint for the cache, and
    the assembler then orders the rest differently. Of any other kernel, it is all."""
    values = {}
    for line in code:
        name, *operands = re.sub(r"^@\S+ |,|\[(?=UR)|(?<=\d)\](?=,|$)", "", line).split()
        if name.startswith("UTMALDG"):
            first = int(operands[0].removeprefix("UR"))
            block = [f"UR{first + i}" for i in range(2 + int(name.split(".")[1][0]))]
            return [
                name,
                *(str(values[each]) for each in block + operands[1:] if not each.startswith("desc")),
            ]
        if operands:
            value = (name, *(values.get(each, each) for each in operands[1:]))
            values[operands[0]] = value
            if name == "ULDC.64":
                values[f"UR{int(operands[0].removeprefix('UR')) + 1}"] = ("upper", value)
    return code


def main():
    tools = Path(sys.argv[1])
    kernels = {name: essence(code) for name, code in kernels_in(tools, build(tools, sys.argv[2:])).items()}
    names = [name.removeprefix("ours_") for name in kernels if name.startswith("ours_")]
    unlike = [name for name in names if kernels[f"ours_{name}"] != kernels[f"theirs_{name}"]]
    for name in unlike:
        print(
            *difflib.unified_diff(
                kernels[f"ours_{name}"], kernels[f"theirs_{name}"], name, "CUTLASS", lineterm=""
            ),
            sep="\n",
        )
    print(f"{len(names) - len(unlike)} of {len(names)} wrappers have the machine code of CUTLASS's")
    return bool(unlike or not names)


if __name__ == "__main__":
    sys.exit(main())
