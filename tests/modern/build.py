"""Compiles the kernels in `sources` and writes each case to a folder of `cases`. Needs no GPU."""

import argparse
import fnmatch
import subprocess
from pathlib import Path

from sources import cuda_cases, gluon_cases, triton_cases

CASES = triton_cases.CASES | gluon_cases.CASES | cuda_cases.CASES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="GLOB", help="the cases to build")
    patterns = parser.parse_args().patterns
    names = [name for name in CASES if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]
    if not names:
        parser.error("no case has such a name")
    for name in names:
        print(name, flush=True)
        folder = Path(__file__).parent / "cases" / name
        case = CASES[name]()
        case.write(folder)
        subprocess.run(["ptxas", "-arch", case.target, "-o", "/dev/null", folder / "kernel.ptx"], check=True)


if __name__ == "__main__":
    main()
