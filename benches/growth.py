#!/usr/bin/env python3
"""growth.py PTXT [WORDS]: the CPU time and peak memory of every command at one size, and at ten times that size.

WORDS keeps only the rows that contain them. The status is 1 if a row fails, or grows more than 20 times.
"""

import os
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from versus import measure

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
MOST_GROWTH, NOISE_SECONDS, CAP_SECONDS, CAP_BYTES = 20, 0.02, 10, 4 << 30


def step(i: int) -> str:
    """A load, a diamond, a loop, an exchange through shared memory, and a store."""
    return f""".loc 1 {i + 1} 1
        ld.global.u32 x, [at]; and.b32 y, x, {1 << i % 3}; setp.eq.u32 p, y, 0; @p bra else{i};
        mad.lo.u32 sum, sum, 3, x; bra join{i}; else{i}: xor.b32 sum, sum, {i}; join{i}: and.b32 y, x, 3;
        loop{i}: mad.lo.u32 sum, sum, 5, y; add.u32 y, y, 1; setp.lt.u32 p, y, 4; @p bra loop{i};
        st.shared.u32 [slot], sum; bar.sync 0; ld.shared.u32 x, [tile]; bar.sync 0;
        add.u32 sum, sum, x; st.global.u32 [at], sum;\n"""


def kernel(name: str, steps: int) -> str:
    return f""".visible .entry {name}(.param .u64 data) {{
        .reg .pred p; .reg .b32 x, y, sum, slot; .reg .b64 at, offset; .shared .u32 tile[1024];
        mov.u32 x, %tid.x; mov.u32 slot, tile; mad.lo.u32 slot, x, 4, slot;
        mov.u32 y, %ctaid.x; mov.u32 sum, %ntid.x; mad.lo.u32 sum, y, sum, x; mul.wide.u32 offset, sum, 4;
        ld.param.u64 at, [data]; cvta.to.global.u64 at, at; add.u64 at, at, offset;
        {"".join(map(step, range(steps)))} ret; }}\n"""


def module(*kernels: str) -> bytes:
    return (HEADER + '.file 1 "k.cu"\n' + "".join(kernels)).encode()


def many_kernels(size: int) -> bytes:
    return module(*(kernel(f"k{i}", 1) for i in range(size)))


def long_kernel(size: int) -> bytes:
    return module(kernel("k0", size))


def many_blocks(_size: int) -> bytes:
    """Only the launch grows."""
    return long_kernel(4)


def call_chain(size: int) -> bytes:
    calls = [f"call f{i};" for i in range(size)]
    funcs = (f".func f{i}() {{ membar.gl; {call} ret; }}\n" for i, call in enumerate(["", *calls[:-1]]))
    return module(*funcs, f".visible .entry k0() {{ {calls[-1]} ret; }}\n")


def decided_branches(size: int) -> bytes:
    branches = (f"@p bra else{i}; bra join{i}; else{i}: membar.gl; join{i}:\n" for i in range(size))
    return module(f".func f() {{ .reg .pred p; mov.pred p, 0; {''.join(branches)} ret; }}")


def nested_slots(size: int) -> bytes:
    """Each escapes inside all the branches before it."""
    slots = "".join(
        f""".local .u32 s{i}; cvta.local.u64 at, s{i}; ld.u32 x, [at]; st.u64 [out], at;
        st.u32 [out], x; @p bra end{i};\n"""
        for i in range(size)
    )
    ends = "".join(f"end{i}: membar.gl;\n" for i in reversed(range(size)))
    registers = ".reg .pred p; .reg .b32 x; .reg .b64 at;"
    return module(f".func f(.reg .b64 out) {{ {registers} setp.eq.u64 p, out, 8; {slots} {ends} ret; }}")


def many_modules(size: int) -> bytes:
    """A fatbin, laid out as src/container/fatbin.rs describes."""
    texts = (module(kernel(f"k{i}", 1)) + b"\0" for i in range(size))
    entries = b"".join(struct.pack("<HxxIQ12xI32x", 1, 64, len(text), 80) + text for text in texts)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


LAUNCH = "-k k0 --block 64 --arg u32[64]:0..9"
GRID = "--block 64 --grid {size} --arg u32[{threads}]:0..9"
# Each command, with the smaller size. It reads `in`; `other` is the same with one operator changed throughout.
ON_MODULES = {
    "opt in": 1000,
    "opt in -O": 200,
    "opt in -p simplify --test-each": 1,
    "check in": 1000,
    "fmt in": 1000,
    "tree in": 1000,
    "expand in": 1000,
    "stats in": 1000,
    "print in": 500,
    "print in --dot": 500,
    "print in --auto": 1,
    "view in --overlays": 100,
    "view in -O": 50,
    "analyze in": 200,
    "diff in other || [ $? = 1 ]": 200,
    "diff in other --html out || [ $? = 1 ]": 100,
    "link in": 500,
    "extract in -k 'k*'": 500,
    "instrument in --blocks --branches --memory --map out": 200,
    "reduce in --test ./has-loop -o out": 50,
    f"run in {LAUNCH}": 500,
    f"run in {LAUNCH} --sanitize": 500,
    "run in --auto -O": 1,
    "wrap -- ptxas in": 1000,
}
Shape = Callable[[int], bytes]
CASES: dict[Shape, dict[str, int]] = {
    many_kernels: ON_MODULES,
    long_kernel: ON_MODULES,
    call_chain: dict.fromkeys(
        ["opt in -O", "view in", "analyze in -k '*'", "instrument in --blocks -k k0"], 400
    ),
    decided_branches: {"opt in -p clean-up": 2000},
    nested_slots: {"opt in -p promote-slots": 1500},
    many_blocks: {f"run in {GRID}{flag}": 500 for flag in ["", " --sanitize", " --schedule 1", " -O"]},
    many_modules: dict.fromkeys(
        ["stats in", "check in", "link in", "extract in -k k7", "extract in --all all"], 500
    ),
}
# Stand-ins for the user's test and for ptxas, whose time is not ours.
SCRIPTS = {"has-loop": 'grep -q setp.lt "$1"', "ptxas": ""}


def cost(shape: Shape, size: int, command: str) -> tuple[float, int]:
    """CPU seconds, which a busy machine disturbs less than elapsed ones, and peak bytes."""
    text = shape(size)
    Path("in").write_bytes(text)
    Path("other").write_bytes(text.replace(b"xor.b32", b"and.b32"))
    line = "set -f; exec > /dev/null; ptxt " + command.format(size=size, threads=64 * size)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    _, peak = measure([["prlimit", f"--cpu={CAP_SECONDS}", f"--as={CAP_BYTES}", "sh", "-c", line]], 1)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def holds(title: str, shape: Shape, size: int, command: str) -> bool:
    try:
        (seconds, peak), (more_seconds, more_peak) = (cost(shape, n, command) for n in [size, 10 * size])
    except subprocess.CalledProcessError as error:
        print(f"failed, or passed a cap: {title}\n{error.stderr.decode()[-500:]}")
        return False
    time, memory = more_seconds / max(seconds, NOISE_SECONDS), more_peak / peak
    print(
        f"{10 * size:6} {more_seconds:6.2f} s {time:5.1f} x {more_peak / 1e6:5.0f} MB {memory:5.1f} x  {title}",
        flush=True,
    )
    return max(time, memory) <= MOST_GROWTH


def main(ptxt: Path, words: str, scratch: str) -> bool:
    os.chdir(scratch)
    os.environ["PATH"] = scratch + os.pathsep + os.environ["PATH"]
    Path("ptxt").symlink_to(ptxt)
    for name, script in SCRIPTS.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    rows = [
        (f"{shape.__name__}: {command.split(' ||')[0]}", shape, size, command)
        for shape, commands in CASES.items()
        for command, size in commands.items()
    ]
    print("  size     time  growth   memory  growth")
    verdicts = [holds(*row) for row in rows if words in row[0]]
    return all(verdicts)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [ptxt, *words]:
            with tempfile.TemporaryDirectory() as scratch:
                sys.exit(not main(Path(shutil.which(ptxt) or ptxt).resolve(), " ".join(words), scratch))
        case _:
            sys.exit(__doc__)
