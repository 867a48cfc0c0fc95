#!/usr/bin/env python3
"""Holds `ptxt opt -O` against the machine code of the shared modules. ptxas and nvdisasm have to be on the PATH.

A module is worse if it gains spills, grows by over 25% without losing a loop or a call, or has its wgmmas serialised or
skipped. The first three commands pass if none is worse, and together they do not grow.

optimized.py tensor SHARED PTXT     the modules with wgmma or tcgen05, with nothing frozen
optimized.py spills SHARED PTXT     the other modules of the corpus
optimized.py others PTXT FILE..     any modules
optimized.py benches SHARED PTXT    the timed cases beside what nvcc makes of their source
optimized.py own PTXT               the same for benches/kernels, which needs nvcc
optimized.py fires SHARED PTXT N    ptxas takes every Nth module of the corpus after each pass that reschedules
"""

import csv
import re
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
INSTRUCTION = re.compile(r"^\s+/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w+\s+)?(\S+?)[ ;](.*)")
KERNEL = re.compile(r"\.entry\s[^;{]*\{.*?\n\}", re.DOTALL)
RESCHEDULING = [
    "coarsen-threads",
    "coarsen-blocks",
    "persist-blocks",
    "fuse-kernels",
    "fence-accesses",
    "unroll-partially",
]
LABEL = re.compile(r"^(\.L_x_\d+):")
LOOP_OR_CALL = re.compile(r"\b(?:loop|call)\b")
EXECUTABLE, NOP = 4, 0x918
TENSOR = re.compile(r"\b(?:wgmma|tcgen05)\.")
# ptxas serialises a pipeline of wgmma, or adds a fence or a wait to it.
STALL = re.compile(r"instructions are serialized|is injected")

# A file, and the flags that ptxas needs for it.
Module = tuple[Path, list[str]]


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
        spill_bytes=spill_bytes(report),
    )


def optimize(ptxt: str, ptx: Path, ptxt_flags: list[str], assembler_flags: list[str]) -> Code:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / ptx.name
        run(ptxt, "opt", *ptxt_flags, ptx, "-o", output)
        return assemble(output, assembler_flags)


def spill_bytes(report: str) -> int:
    return sum(map(int, re.findall(r"(\d+) bytes spill", report)))


def corpus(shared: Path) -> list[dict[str, str]]:
    with open(shared / "corpus/MANIFEST.tsv", newline="") as manifest:
        return list(csv.DictReader(manifest, delimiter="\t"))


def ptxas_flags(row: dict[str, str]) -> list[str]:
    return [f"-arch={row['arch']}", *(flag for flag in row["flags"].split() if flag not in ("-", "-g"))]


def check_passes_fire(shared: Path, ptxt: str, step: int) -> bool:
    """Counts the kernels that each pass changes or adds."""

    def kernels_after(ptx: Path, output: Path, *flags: str) -> set[str]:
        run(ptxt, "opt", *flags, ptx, "-o", output)
        return set(KERNEL.findall(output.read_text()))

    def count(row: dict[str, str]) -> list[int]:
        ptx = shared / "corpus" / row["file"]
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / ptx.name
            before = kernels_after(ptx, output)
            counts = [len(before)]
            for name in RESCHEDULING:
                counts.append(len(kernels_after(ptx, output, "-p", name) - before))
                if counts[-1] or name == "unroll-partially":
                    run("ptxas", *ptxas_flags(row), output, "-o", Path(folder) / "out.cubin")
        return counts

    with ThreadPoolExecutor(max_workers=2) as pool:
        total, *fired = map(sum, zip(*pool.map(count, corpus(shared)[::step]), strict=True))
    for name, kernels in zip(RESCHEDULING, fired, strict=True):
        print(f"{name} changes or adds {kernels} kernels, among {total}")
    return all(fired)


def own_target(ptx: Path) -> str:
    return "-arch=" + str(re.findall(r"\.target\s+(\w+)", ptx.read_text())[0])


def is_tensor(ptx: Path) -> bool:
    return TENSOR.search(ptx.read_text()) is not None


def size_and_report(ptx: Path, flags: list[str], cubin: Path) -> tuple[int, str]:
    """Counts the instructions in the file itself, since nvdisasm takes longer to start than ptxas to run."""
    report = run("ptxas", "-v", *flags, ptx, "-o", cubin)
    elf = cubin.read_bytes()
    table, count = struct.unpack_from("<Q12xH", elf, 0x28)
    sections = [struct.unpack_from("<8xQ8xQQ", elf, table + 64 * index) for index in range(count)]
    code = b"".join(elf[start : start + size] for flags, start, size in sections if flags & EXECUTABLE)
    return sum(low & 0xFFF != NOP for (low,) in struct.iter_unpack("<H14x", code)), report


def compare(ptxt: str, passes: list[str], ptx: Path, flags: list[str]) -> tuple[int, int, bool]:
    """The instructions before and after the passes, and whether the module is worse."""

    def loops_and_calls(text: Path) -> int:
        return len(LOOP_OR_CALL.findall(run(ptxt, "print", text)))

    with tempfile.TemporaryDirectory() as folder:
        output, cubin = Path(folder) / ptx.name, Path(folder) / "out.cubin"
        remarks = run(ptxt, "opt", *passes, "--verify-each", "--remarks", ptx, "-o", output)
        (before, old), (after, new) = (size_and_report(it, flags, cubin) for it in (ptx, output))
        faults = {
            "grows": after > 1.25 * before and loops_and_calls(output) >= loops_and_calls(ptx),
            f"spills {spill_bytes(new)} bytes for {spill_bytes(old)}": spill_bytes(new) > spill_bytes(old),
            "is serialised": len(STALL.findall(new)) > len(STALL.findall(old)),
            "is skipped": "before its wait" in remarks,
        }
    found = [fault for fault, holds in faults.items() if holds]
    if found:
        print(f"{ptx} {' and '.join(found)}; {before} instructions become {after}", flush=True)
    return before, after, bool(found)


def check(ptxt: str, passes: list[str], modules: list[Module]) -> bool:
    with ThreadPoolExecutor(max_workers=2) as pool:
        results = pool.map(lambda module: compare(ptxt, passes, *module), modules)
        before, after, failures = map(sum, zip(*results, strict=True))
    print(f"{failures} of {len(modules)} modules are worse; {before} instructions become {after}")
    return failures == 0 and after <= before


def with_own_targets(files: list[Path]) -> list[Module]:
    return [(ptx, [own_target(ptx)]) for ptx in files]


def corpus_modules(shared: Path, *, with_debug: bool) -> list[Module]:
    rows = [row for row in corpus(shared) if with_debug or row["flags"] != "-g"]
    return [(shared / "corpus" / row["file"], ptxas_flags(row)) for row in rows]


def check_tensor(shared: Path, ptxt: str) -> bool:
    cases = [*shared.glob("modern/*/kernel.ptx"), *ROOT.glob("tests/modern/cases/*/kernel.ptx")]
    modules = corpus_modules(shared, with_debug=True) + with_own_targets(sorted(cases))
    # `-O` freezes most of them, unless they are specialised.
    return check(ptxt, ["-O", "--no-freeze"], [module for module in modules if is_tensor(module[0])])


def check_spills(shared: Path, ptxt: str) -> bool:
    modules = corpus_modules(shared, with_debug=False)
    return check(ptxt, ["-O"], [module for module in modules if not is_tensor(module[0])])


@dataclass(frozen=True)
class Bench:
    name: str
    kernel: Path
    anchor: Path
    launch_flags: list[str]


def shared_benches(shared: Path) -> list[Bench]:
    cases = [anchor.parent for anchor in sorted(shared.glob("gpu/cases/*/anchor.ptx"))]
    return [
        Bench(
            case.name,
            case / "kernel.ptx",
            case / "anchor.ptx",
            ["--launch", str(case / "case.json"), "--bench"],
        )
        for case in cases
    ]


def own_benches(folder: Path) -> list[Bench]:
    """Each kernel optimised, beside its constant twin; and unoptimised, beside the optimised one."""
    found = []
    for source in sorted(ROOT.glob("benches/kernels/*.cu")):
        plain, anchor, unoptimized = (
            folder / f"{source.stem}.{kind}.ptx" for kind in ("plain", "anchor", "O0")
        )
        for output, flags in [(plain, []), (anchor, ["-DANCHOR"]), (unoptimized, ["-Xcicc", "-O0"])]:
            run("nvcc", "-arch=sm_90", "-ptx", *flags, source, "-o", output)
        launch_flags = source.read_text().splitlines()[0].split()[1:]
        found.append(Bench(source.stem, plain, anchor, launch_flags))
        found.append(Bench(f"{source.stem} -O0", unoptimized, plain, launch_flags))
    return found


def compare_benches(benches: list[Bench], ptxt: str) -> bool:
    """Only divisions and spills are held to the anchor's: other counts do not compare across unrolling."""
    print("Each column: instructions, those in loops, reciprocals, registers, bytes spilled")
    print(f"{'':16} {'input':^24} | {'-O':^24} | {'-O, specialised':^24} | {'anchor':^24}")
    flags, verdicts = ["-arch=sm_90"], []
    for bench in benches:
        plain, specialized = (
            optimize(ptxt, bench.kernel, ["-O", *more], flags) for more in ([], bench.launch_flags)
        )
        anchor = assemble(bench.anchor, flags)
        print(f"{bench.name:16} {assemble(bench.kernel, flags)} | {plain} | {specialized} | {anchor}")
        spills = specialized.spill_bytes + plain.spill_bytes
        verdicts.append(specialized.reciprocals <= anchor.reciprocals and spills == 0)
    return bool(verdicts) and all(verdicts)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["tensor", shared, ptxt]:
            sys.exit(not check_tensor(Path(shared), ptxt))
        case ["spills", shared, ptxt]:
            sys.exit(not check_spills(Path(shared), ptxt))
        case ["benches", shared, ptxt]:
            sys.exit(not compare_benches(shared_benches(Path(shared)), ptxt))
        case ["fires", shared, ptxt, step]:
            sys.exit(not check_passes_fire(Path(shared), ptxt, int(step)))
        case ["others", ptxt, *files]:
            sys.exit(not check(ptxt, ["-O"], with_own_targets([Path(file) for file in files])))
        case ["own", ptxt]:
            with tempfile.TemporaryDirectory() as scratch:
                sys.exit(not compare_benches(own_benches(Path(scratch)), ptxt))
        case _:
            sys.exit(__doc__)
