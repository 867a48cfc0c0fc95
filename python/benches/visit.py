"""Times passes in Python against the round trip, in CPU time: `python visit.py FILE.ptx[.xz]`.

Each figure is the best of several runs of loading the text, running the pass and writing the text. It exits with 1 if
visiting every instruction takes more than ten times the round trip. Only an optimised wheel gives figures that mean anything.
"""

import lzma
import sys
import time
from collections import Counter
from pathlib import Path

import ptxt
from ptxt.ir import Func
from ptxt.isa import AccessKind, AccessOp, FloatOp, IntOp

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from bit_fields import bit_fields
from known_bits import KnownBits

MOST_RATIO = 10
RUNS = 3
counts: Counter[str] = Counter()


@ptxt.function_pass
def visit(func: Func) -> None:
    """Match on the meaning of each node, and take its inputs and outputs."""
    for node in func.nodes():
        counts["nodes"] += 1
        counts["values"] += len(node.inputs) + len(node.outputs)
        match node.semantics:
            case AccessOp(AccessKind.LOAD):
                counts["loads"] += 1
            case IntOp() | FloatOp():
                counts["arithmetic"] += 1


@ptxt.function_pass
def known_bits(func: Func) -> None:
    KnownBits().solve(func)


def cpu_seconds(text: bytes, *passes: ptxt.Pass) -> float:
    def once() -> float:
        counts.clear()
        start = time.process_time()
        module = ptxt.Module(text)
        (module.run_passes(*passes) if passes else module).to_ptx()
        return time.process_time() - start

    return min(once() for _ in range(RUNS))


def main(file: Path) -> bool:
    text = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
    round_trip = cpu_seconds(text)
    print(f"{'round trip':12} {round_trip:7.3f} s")
    ratios = {}
    for it in bit_fields, known_bits, visit:
        seconds = cpu_seconds(text, it)
        ratios[it] = seconds / round_trip
        print(f"{it.name:12} {seconds:7.3f} s  {ratios[it]:5.1f} times")
    print("visited:", dict(counts))
    return ratios[visit] <= MOST_RATIO


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
