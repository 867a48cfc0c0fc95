#!/usr/bin/env python3
"""versus.py OLD NEW LARGE.ptx FOLDER: two builds of the command side by side, in time and peak memory.

LARGE.ptx is one large module, and FOLDER holds many small ones. ptxas has to be on the PATH.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SUPPORT = Path(__file__).parent / "support"
EXITS = 100_000


def measure(commands: list[list[str]], cores: int) -> tuple[float, int]:
    """The seconds that they take one after the other, and the most bytes that any holds."""
    environment, peak, start = os.environ | {"RAYON_NUM_THREADS": str(cores)}, 0, time.perf_counter()
    for command in commands:
        # A child of Python would start with Python's own peak.
        done = subprocess.run(
            ["time", "-f", "%M", *command], env=environment, capture_output=True, check=True
        )
        peak = max(peak, 1024 * int(done.stderr.split()[-1]))
    return time.perf_counter() - start, peak


def race(title: str, rounds: int, contenders: dict[str, tuple[list[list[str]], int]]) -> None:
    """They take turns, and each keeps its best."""
    results = [[measure(*contender) for contender in contenders.values()] for _ in range(rounds)]
    best = [min(own) for own in zip(*results, strict=True)]
    print(title)
    for name, (seconds, peak) in zip(contenders, best, strict=True):
        print(
            f"{seconds:9.3f} s {seconds / best[0][0]:6.2f} times the first {peak / 1e6:7.0f} MB  {name}",
            flush=True,
        )


def product(kernel: str, side: int) -> list[str]:
    tile, block, element = {"sgemm": (16, "16,16", "f32"), "wgmma": (64, "128", "f16")}[kernel]
    args = [f"a={element}[{side * side}]:-4..4", "@a", f"f32[{side * side}]", side]
    launch = [f"--grid={side // tile},{side // tile}", f"--block={block}", *(f"--arg={arg}" for arg in args)]
    return ["run", str(SUPPORT / f"{kernel}.ptx"), *launch]


def early_exits() -> str:
    work = "add.u32 a, a, b; xor.b32 b, b, c; add.u32 c, c, d;"
    exits = "".join(f"{work} setp.eq.u32 p, a, {index}; @p bra done;\n" for index in range(EXITS))
    return f""".version 8.0 .target sm_80 .address_size 64 .visible .entry k(.param .u64 data) {{
        .reg .pred p; .reg .b32 a, b, c, d; .reg .b64 at; ld.param.u64 at, [data]; ld.v4.u32 {{a, b, c, d}}, [at];
        {exits} done: st.v4.u32 [at], {{a, b, c, d}}; ret; }}"""


def main(old: str, new: str, large: str, folder: str, scratch: Path) -> None:
    def both(*commands: list[str]) -> dict[str, tuple[list[list[str]], int]]:
        return {name: ([[ptxt, *it] for it in commands], 1) for name, ptxt in [("old", old), ("new", new)]}

    out, exits = ["-o", str(scratch / "out")], scratch / "exits.ptx"
    exits.write_text(early_exits())
    target = re.findall(r"\.target\s+(\w+)", Path(large).read_text())[0]
    race("Round trip of the large module", 9, both(["opt", large, *out]))
    race("Of the others", 5, both(*(["opt", str(it), *out] for it in Path(folder).rglob("*.ptx"))))
    assembling = {"ptxas": ([["ptxas", f"-arch={target}", large, *out]], 1)}
    unfrozen = {"new, with --no-freeze": ([[new, "opt", "-O", "--no-freeze", large, *out]], 1)}
    race("-O on the large module", 2, assembling | both(["opt", "-O", large, *out]) | unfrozen)
    race("-O on early exits", 1, both(["opt", "-O", str(exits), *out]))
    for side, rounds in [(256, 7), (576, 4)]:
        scalar, wgmma = product("sgemm", side), product("wgmma", side)
        others = {
            "new, on two cores": ([[new, *scalar]], 2),
            "new, sanitized": ([[new, *scalar, "--sanitize"]], 1),
            "new, with wgmma": ([[new, *wgmma]], 1),
            "new, with wgmma, sanitized": ([[new, *wgmma, "--sanitize"]], 1),
        }
        race(f"A product of side {side}", rounds, both(scalar) | others)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [old, new, large, folder]:
            with tempfile.TemporaryDirectory() as scratch:
                main(old, new, large, folder, Path(scratch))
        case _:
            sys.exit(__doc__)
