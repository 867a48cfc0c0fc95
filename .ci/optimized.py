"""Holds `ptxt opt -O` against the machine code of the shared modules. ptxas and nvdisasm have to be on the PATH.

    optimized.py corpus SHARED PTXT [FLAG ..]   no optimised module gains spills, and the instructions do not grow
    optimized.py benches SHARED PTXT            the timed cases beside what nvcc makes of their source
"""

import csv
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

INSTRUCTION = re.compile(r"^\s+/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w+\s+)?(\S+?)[ ;](.*)")
LABEL = re.compile(r"^(\.L_x_\d+):")


@dataclass(frozen=True)
class Code:
    instructions: int
    in_loops: int
    reciprocals: int
    registers: int
    spill_bytes: int

    def __str__(self) -> str:
        return f"{self.instructions:5} {self.in_loops:5} {self.reciprocals:3} {self.registers:4} {self.spill_bytes:3}"


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stderr[:2000]}")
    return done.stdout + done.stderr


def assemble(ptx: Path, flags: list[str]) -> Code:
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder) / "out.cubin"
        report = run("ptxas", "-v", *flags, ptx, "-o", cubin)
        listing = run("nvdisasm", "--print-code", "--no-dataflow", cubin)
    opcodes: list[str] = []
    labels: dict[str, int] = {}
    in_loops: set[int] = set()
    for line in listing.splitlines():
        if label := LABEL.match(line):
            labels[label[1]] = len(opcodes)
        elif (found := INSTRUCTION.match(line)) and found[1] != "NOP":
            target = re.search(r"\.L_x_\d+", found[2])
            # A jump to itself pads the end of each function.
            if found[1].startswith("BRA") and target and labels.get(target[0], len(opcodes)) < len(opcodes):
                in_loops.update(range(labels[target[0]], len(opcodes) + 1))
            opcodes.append(found[1])
    return Code(
        instructions=len(opcodes),
        in_loops=len(in_loops),
        reciprocals=sum(opcode.startswith("MUFU.RCP") for opcode in opcodes),
        registers=max(map(int, re.findall(r"Used (\d+) registers", report)), default=0),
        spill_bytes=sum(map(int, re.findall(r"(\d+) bytes spill", report))),
    )


def optimize(ptxt: str, ptx: Path, ptxt_flags: list[str], ptxas_flags: list[str]) -> Code:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / ptx.name
        run(ptxt, "opt", *ptxt_flags, ptx, "-o", output)
        return assemble(output, ptxas_flags)


def corpus(shared: Path, ptxt: str, ptxt_flags: list[str]) -> bool:
    with open(shared / "corpus/MANIFEST.tsv", newline="") as manifest:
        rows = [row for row in csv.DictReader(manifest, delimiter="\t") if row["flags"] != "-g"]

    def compare(row: dict[str, str]) -> tuple[Code, Code]:
        ptx = shared / "corpus" / row["file"]
        flags = [f"-arch={row['arch']}", *row["flags"].removeprefix("-" if row["flags"] == "-" else "").split()]
        return assemble(ptx, flags), optimize(ptxt, ptx, ptxt_flags, flags)

    with ThreadPoolExecutor(max_workers=2) as pool:
        pairs = list(pool.map(compare, rows))
    for row, (before, after) in zip(rows, pairs, strict=True):
        if after.spill_bytes > before.spill_bytes or abs(after.instructions - before.instructions) > before.instructions / 25:
            print(f"{row['file']:48} {before} -> {after}")
    spilling = sum(after.spill_bytes > before.spill_bytes for before, after in pairs)
    old, new = (sum(pair[side].instructions for pair in pairs) for side in (0, 1))
    print(f"{len(pairs)} modules, {spilling} gain spills; instructions {old} -> {new}")
    return bool(pairs) and spilling == 0 and new <= old


def benches(shared: Path, ptxt: str) -> bool:
    """Only divisions and spills are held to the anchor's: other counts do not compare across unrolling."""
    print("Each column: instructions, those in loops, reciprocals, registers, bytes spilled")
    print(f"{'':16} {'input':^24} | {'-O':^24} | {'-O --launch':^24} | {'anchor':^24}")
    verdicts = []
    for anchor_file in sorted(shared.glob("gpu/cases/*/anchor.ptx")):
        case, flags = anchor_file.parent, ["-arch=sm_90"]
        kernel, launch = case / "kernel.ptx", ["--launch", str(case / "case.json"), "--bench"]
        plain, specialized = (optimize(ptxt, kernel, ["-O", *more], flags) for more in ([], launch))
        anchor = assemble(anchor_file, flags)
        print(f"{case.name:16} {assemble(kernel, flags)} | {plain} | {specialized} | {anchor}")
        verdicts.append(specialized.reciprocals <= anchor.reciprocals and specialized.spill_bytes == plain.spill_bytes == 0)
    return bool(verdicts) and all(verdicts)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["corpus", shared, ptxt, *flags]:
            sys.exit(not corpus(Path(shared), ptxt, flags or ["-O"]))
        case ["benches", shared, ptxt]:
            sys.exit(not benches(Path(shared), ptxt))
        case _:
            sys.exit(__doc__)
