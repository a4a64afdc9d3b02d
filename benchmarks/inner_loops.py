"""Estimates how near each Arm GEMM inner loop comes to a core's peak, without the hardware.

It takes the loops from the objects that `make test-arm` compiles, and simulates them with
llvm-mca. The peak is the rate at which the same model can issue the core's best instruction for
the operand type. llvm-mca assumes that all data is in the L1 cache.
"""

import argparse
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ITERATIONS = 200
I8MM_CORES = ("neoverse-n2", "neoverse-v1", "neoverse-v2")
DOT_CORES = ("neoverse-n1", *I8MM_CORES)
ALL_CORES = ("cortex-a72", *DOT_CORES)


@dataclass(frozen=True)
class Kernel:
    name: str
    table: str  # The file in src/kernels/tables that holds it.
    function: str  # A pattern for the names of its tiles.
    multiply: str  # A pattern for its multiply instructions.
    cores: tuple[str, ...]


KERNELS = (
    Kernel("gemm-sdot", "neon_dot", "arm_tile", "sdot", ("cortex-a55", *DOT_CORES)),
    Kernel("gemm-i8mm", "neon_i8mm", "arm_tile", "usmmla", I8MM_CORES),
    Kernel("gemm, float", "neon", "gemm_tiles.*FloatDot", "fmla", ALL_CORES),
    Kernel("gemm-span", "neon", "gemm_tiles.*Int16Tile", "mla|mul", ALL_CORES),
    Kernel("gemm-words", "neon", "gemm_tiles.*Int16Dot", "smull2?|smlal2?", ALL_CORES),
)


def output_of(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def inner_loops(function: str) -> list[list[str]]:
    """Returns the loops of a disassembled function that have no branch but their last."""
    lines = re.findall(r"^ *([0-9a-f]+):\t([^\n]*?)(?:\s*//.*)?$", function, re.MULTILINE)
    addresses = [address for address, _ in lines]
    loops = []
    after_branch = 0
    for end, (_, instruction) in enumerate(lines):
        branch = re.match(r"((?:b|bl|b\.\w+|[ct]bn?z)\s.*?)([0-9a-f]+) <", instruction)
        if not branch:
            continue
        if branch[2] in addresses[after_branch:end]:
            body = lines[addresses.index(branch[2]) : end]
            loops.append([*(text for _, text in body), f"{branch[1]}."])
        after_branch = end + 1
    return loops


def multiplies(kernel: Kernel, loop: list[str]) -> list[str]:
    return [line for line in loop if re.match(rf"({kernel.multiply})\tv", line)]


def fullest_loop(kernel: Kernel, objects: Path) -> list[str]:
    """Returns the kernel's inner loop with the most multiply instructions, for a whole panel."""
    path = objects / f"src-kernels-tables-{kernel.table}.cpp.o"
    code = output_of(["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", str(path)])
    tiles = [text for text in code.split("\n\n") if re.match(f".*{kernel.function}.*, 4>", text)]
    loops = [loop for tile in tiles for loop in inner_loops(tile)]
    return max(loops, key=lambda loop: len(multiplies(kernel, loop)))


def simulate(mca: str, core: str, loop: list[str]) -> tuple[float, float]:
    """Returns the cycles of one pass: as simulated, and as the issue ports alone would allow."""
    options = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = output_of([mca, *options], "\n".join(loop))
    fields = dict(re.findall(r"^([\w ]+): +([\d.]+)$", report, re.MULTILINE))
    return float(fields["Total Cycles"]) / ITERATIONS, float(fields["Block RThroughput"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=Path, default=Path("build/aarch64"))
    parser.add_argument("--mca", default="llvm-mca-22", help="from Debian's package llvm-22")
    parser.add_argument("--show", action="store_true", help="print each loop's instructions")
    arguments = parser.parse_args()
    print("| Kernel | Core | Instructions | Multiplies | Cycles | Share of the peak |")
    print("|---|---|--:|--:|--:|--:|")
    for kernel in KERNELS:
        loop = fullest_loop(kernel, arguments.objects)
        products = multiplies(kernel, loop)
        for core in kernel.cores:
            cycles, _ = simulate(arguments.mca, core, loop)
            _, peak = simulate(arguments.mca, core, products)
            cells = (kernel.name, core, len(loop), len(products), f"{cycles:.1f}")
            print("|", " | ".join(map(str, cells)), f"| {peak / cycles:.0%} |")
        if arguments.show:
            print("\n".join(loop))


if __name__ == "__main__":
    main()
