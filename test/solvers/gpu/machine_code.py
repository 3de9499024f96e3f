"""Builds the GPU kernels with the vendors' compilers, and reads their machine code. See scripts/check-gpu-code."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ARCHITECTURES = ["sm_80", "sm_90", "sm_120", "gfx90a", "gfx942", "gfx1100", "gfx1201", "gfx950"]
TYPES = {1: "f32", 2: "f16", 3: "bf16", 4: "f64"}

# The instruction that each family must use for each type.
MATRIX_INSTRUCTIONS = {
    "sm": {"f16": r"HMMA\.16816\.F32$", "bf16": r"HMMA\.16816\.F32\.BF16", "f32": r"HMMA\.1688\.F32\.TF32"},
    "gfx90a": {"f16": r"v_mfma_f32_16x16x4_?f32", "bf16": r"v_mfma_f32_16x16x16_?bf16"},
    "gfx942": {
        "f16": r"v_mfma_f32_16x16x16_?f16",
        "bf16": r"v_mfma_f32_16x16x16_?bf16",
        "f32": r"v_mfma.*xf32",
    },
    "gfx950": {"f16": r"v_mfma_f32_16x16x32_f16", "bf16": r"v_mfma_f32_16x16x32_bf16"},
    "gfx1": {"f16": r"v_wmma_f32_16x16x16_f16", "bf16": r"v_wmma_f32_16x16x16_bf16"},
}
MATRIX = r"HMMA|v_mfma|v_wmma"
MULTIPLY_ADD = MATRIX + r"|[FD]FMA|v_(pk_|dual_)?(fma|mac|mad_mix)"
SPILL = r"LDL|STL|scratch_|buffer_(load|store)"
SHARED_LOAD = r"LDS|ds_(read|load)"
ASYNCHRONOUS_COPY = r"LDGSTS.*\.128"
WGMMA_TYPES = {"f16": r"16\.F32", "bf16": r"16\.F32\.BF16", "f32": r"8\.F32\.TF32"}
GLOBAL_WAIT = "s_waitcnt vmcnt"
LOOPING_FILES = {"gemm.c", "halo.c", "halo_gradient.c", "depthwise.c", "depthwise_gradient.c"}


@dataclass(frozen=True)
class Build:
    line: str

    @property
    def file(self) -> str:
        return self.line.split()[0]

    def option(self, name: str) -> int:
        match = re.search(rf"-D{name}=(\d+)", self.line)
        return int(match[1]) if match else 0

    @property
    def kind(self) -> tuple[str | int, ...]:
        """What the builds of one kernel and tile share, whatever their pass and type."""
        sides = sorted([self.option("ROWS"), self.option("COLUMNS")])
        names = ["USES_MATRIX", "DEPTH_BYTES", "STRETCH_TERMS", "STRIP", "STAGE"]
        names += ["STEM_CHANNELS", "CLUSTER", "GATHERS"]
        if self.file == "wgmma_gemm.c":  # where TF32 has a role of its own
            return (self.file, self.option("ELEMENT") == 1, *sides, *map(self.option, names))
        if self.option("GATHERS_COLUMNS") or "EXACT_SHAPE" in self.line:
            return (self.file, "EXACT_SHAPE" in self.line)
        return (self.file, *sides, *map(self.option, names))

    def __str__(self) -> str:
        return re.sub(r"EXACT_SHAPE=\S+", "EXACT_SHAPE", self.line).replace("-D", "")


@dataclass(frozen=True)
class Instruction:
    address: int
    name: str
    target: int | None  # of a branch


def count(code: list[Instruction], pattern: str) -> int:
    return sum(1 for instruction in code if re.match(pattern, instruction.name))


def run(command: list[str | Path], text: str = "", **variables: str) -> str:
    """Anything on the error output of a compiler is a fault, since that is where its warnings go."""
    done = subprocess.run(
        command, input=text, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    if done.returncode != 0 or (text and done.stderr):
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def disassemble(tools: Path, architecture: str, binary: Path) -> list[Instruction]:
    code = []
    if architecture.startswith("sm"):
        text = run([tools / "cuda/bin/nvdisasm", "--print-code", binary])
        labels = {
            label: int(at, 16) for label, at in re.findall(r"^(\.L\w+):\s+/\*(\w+)\*/", text, re.MULTILINE)
        }
        for at, name, rest in re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)(.*)", text):
            label = re.search(r"\.L\w+", rest) if name.startswith("BRA") else None
            if name == "LDS" and rest.startswith(" RZ, [RZ]"):
                name = "NOP"  # which the assembler puts before asynchronous copies
            if name.startswith("WARPGROUP.DEPBAR"):
                name += "." + rest.split()[1]  # the groups that it leaves
            code.append(Instruction(int(at, 16), name, labels.get(label[0]) if label else None))
        return code
    objdump = "llvm-objdump-22" if architecture == "gfx950" else tools / "llvm/bin/llvm-objdump"
    text = run([objdump, "--disassemble", f"--mcpu={architecture}", binary])
    for name, operands, at, rest in re.findall(r"^\t(\w+)(.*)// ([0-9A-F]+):(.*)", text, re.MULTILINE):
        if "vmcnt" in operands or name.startswith("s_wait_loadcnt"):
            name = GLOBAL_WAIT
        offset = re.search(r"\+0x(\w+)>", rest)
        code.append(Instruction(int(at, 16), name, code[0].address + int(offset[1], 16) if offset else None))
    return code


def loops_in(code: list[Instruction]) -> list[list[Instruction]]:
    ends = [
        (each.target, each.address) for each in code if each.target is not None and each.target < each.address
    ]
    return [[each for each in code if start <= each.address <= end] for start, end in ends]


def main_loop(code: list[Instruction], pattern: str) -> list[Instruction]:
    """Of the loops with many such instructions, the one that is densest in them."""
    return max(loops_in(code), key=lambda loop: count(loop, pattern) / (len(loop) + 50), default=[])


def copies_asynchronously(build: Build, code: list[Instruction], loop: list[Instruction]) -> bool:
    """A halo kernel fetches a whole box at once, in a loop around its main one."""
    loops = [loop]
    if loop and build.file.startswith("halo"):
        loops = [outer for outer in loops_in(code) if loop[0] in outer and loop[-1] in outer]
    return any(count(each, ASYNCHRONOUS_COPY) for each in loops)


def waits_early(loop: list[Instruction]) -> bool:
    """Whether AMD's loop waits for a global load before it has issued all its matrix instructions."""
    start = next((i for i, each in enumerate(loop) if each.name.startswith("s_barrier")), 0)
    step = loop[start:] + loop[:start]
    wait = next((i for i, each in enumerate(step) if each.name == GLOBAL_WAIT), len(step))
    return count(step[:wait], MATRIX) < count(step, MATRIX)


def inspect_wgmma(build: Build, code: list[Instruction]) -> tuple[str, list[str]]:
    """Where the assembler serialises wgmma, it waits for all of them after each."""
    loop = main_loop(code, "HGMMA")
    instruction = rf"HGMMA\.64x{build.option('COLUMNS')}x{WGMMA_TYPES[TYPES[build.option('ELEMENT')]]}$"
    checks = {
        "the main loop lacks its wgmma": count(loop, instruction) == build.option("ROWS") // 32,
        "wgmma is serialised": count(loop, "WARPGROUP.DEPBAR") == count(loop, "WARPGROUP.DEPBAR.LE.0x1") == 1,
        "it spills": count(code, SPILL) == 0,
        "it does not trade registers": count(code, "USETMAXREG") == 2,
        "TMA does not fetch the source": build.option("GATHERS") or count(code, "UTMALDG.*IM2COL"),
        "a wait is not bounded": count(code, "BPT.TRAP") > 0
        and count(code, "SYNCS.PHASECHK") == 2 * count(code, "BPT.TRAP"),
    }
    return f"main loop of {len(loop)} instructions", [fault for fault, holds in checks.items() if not holds]


def inspect(architecture: str, build: Build, code: list[Instruction]) -> tuple[str, list[str]]:
    """A line about the main loop, and the faults."""
    if build.file == "wgmma_gemm.c":
        return inspect_wgmma(build, code)
    if build.file not in LOOPING_FILES:
        return f"{len(code)} instructions, {count(code, SPILL)} spills", [] if code else ["there is no code"]
    uses_matrix = build.option("USES_MATRIX") or build.file.startswith("halo")
    work = MATRIX if uses_matrix else MULTIPLY_ADD
    loop = main_loop(code, work)
    faults = [] if count(loop, work) else ["no loop multiplies"]
    if count(loop, SPILL):
        faults.append("the main loop spills")
    if uses_matrix:
        family = next(name for name in MATRIX_INSTRUCTIONS if architecture.startswith(name))
        if count(loop, MATRIX_INSTRUCTIONS[family][TYPES[build.option("ELEMENT")]]) != count(loop, MATRIX):
            faults.append("the matrix instructions are not those of the type")
        if (
            family == "sm"
            and not build.option("GATHERS_ROWS")
            and not build.option("STEM_CHANNELS")
            and not copies_asynchronously(build, code, loop)
        ):
            faults.append("no copy in the loop is asynchronous")
        if count(loop, "v_accvgpr"):
            faults.append("the main loop moves its sums")
        if not build.option("GATHERS_COLUMNS") and waits_early(loop):
            faults.append("the fetch does not overlap the products")
    counts = f"{count(loop, work)} multiply, {count(loop, SHARED_LOAD)} load shared memory"
    return f"main loop of {len(loop)} instructions: {counts}; {count(code, SPILL)} spills in all", faults


def sample(builds: list[Build], turn: int) -> list[Build]:
    """One build of each kind, in passes and types that change from one kind and architecture to the next."""
    kinds = defaultdict(list)
    for build in builds:
        kinds[build.kind].append(build)
    return [kind[(5 * turn + 7 * i) % len(kind)] for i, kind in enumerate(kinds.values())]


def build_with_clang(tools: Path, architecture: str, builds: list[Build], binaries: list[Path]) -> str:
    """For a GPU that is newer than any hiprtc that can be installed."""
    root = Path(__file__).resolve().parents[3]
    device = ["-xhip", "--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc"]
    device.append(f"--rocm-device-lib-path={tools / 'hip/lib/amdgcn/bitcode'}")
    for build, binary in zip(builds, binaries, strict=True):
        file, *options = build.line.split()
        words = [
            "-std=c++17",
            "-O3",
            "-Werror",
            "-c",
            f"-I{root}",
            f"--offload-arch={architecture}",
            *options,
        ]
        run(["clang-22", *device, *words, root / "kernels/gpu" / file, "-o", binary])
    return "clang 22"


def check(options: argparse.Namespace, architecture: str) -> bool:
    backend = "cuda" if architecture.startswith("sm") else "hip"
    program = options.build / "test/solvers/gpu/gpu_builds"
    devices = {f"CONVOY_STAND_IN_{backend.upper()}": architecture}
    listing = run([program, "list", backend], LD_LIBRARY_PATH=str(options.build / "test/stand-in"), **devices)
    builds = [Build(line) for line in sorted(set(listing.splitlines())) if re.search(options.match, line)]
    if not options.all:
        builds = sample(builds, ARCHITECTURES.index(architecture))

    report = []
    fault_count = 0
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(options.keep or temporary)
        binaries = [folder / f"{architecture}-{i}.bin" for i in range(len(builds))]
        orders = "".join(f"{binary} {build.line}\n" for binary, build in zip(binaries, builds, strict=True))
        libraries = str(options.tools / backend / "lib")
        if architecture == "gfx950":
            compiler = build_with_clang(options.tools, architecture, builds, binaries)
        else:
            compiler = run(
                [program, "compile", backend, architecture], orders, LD_LIBRARY_PATH=libraries
            ).strip()
        for binary, build in zip(binaries, builds, strict=True):
            line, faults = inspect(architecture, build, disassemble(options.tools, architecture, binary))
            fault_count += len(faults)
            if faults or options.verbose:
                report += [
                    f"{binary.stem}: {build}",
                    f"    {line}",
                    *(f"    FAULT: {fault}" for fault in faults),
                ]
    print(
        *report,
        f"{architecture}: {len(builds)} builds, {fault_count} faults ({compiler})",
        sep="\n",
        flush=True,
    )
    return fault_count == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--tools", type=Path, required=True, help="holds the environments cuda, hip and llvm")
    parser.add_argument("--all", action="store_true", help="every pass and type of every kernel and tile")
    parser.add_argument("--match", default="", help="only builds whose file and options match this pattern")
    parser.add_argument("--verbose", action="store_true", help="describe each build's main loop")
    parser.add_argument("--keep", help="a folder in which to leave the binaries")
    parser.add_argument("architectures", nargs="*", default=ARCHITECTURES[:6])
    options = parser.parse_args()
    if not set(options.architectures) <= set(ARCHITECTURES):
        parser.error(f"the architectures are {', '.join(ARCHITECTURES)}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda architecture: check(options, architecture), options.architectures))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
