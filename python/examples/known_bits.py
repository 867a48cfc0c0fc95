"""A known-bits analysis on the dataflow solver: `python known_bits.py examples/kernels/collatz.ptx`."""

import sys
from collections.abc import Sequence

import ptxt
from ptxt.ir import BasicOp, Expr, Node, Value

Bits = tuple[int, int]  # The bits that may be 1, and those that may be 0.
ALL = 2**64 - 1


class KnownBits(ptxt.analysis.Forward[Bits]):
    bottom = 0, 0

    def join(self, a: Bits, b: Bits) -> Bits:
        return a[0] | b[0], a[1] | b[1]

    def initial(self, value: Value) -> Bits:
        return (ALL, ALL) if value.bits is None else (value.bits, ALL ^ value.bits)

    def transfer(self, node: Node, inputs: Sequence[Bits]) -> Sequence[Bits] | None:
        match node.expr, inputs:
            case Expr(BasicOp.COPY), [a]:
                return [a]
            case Expr(BasicOp.AND), [a, b]:
                return [(a[0] & b[0], a[1] | b[1])]
            case Expr(BasicOp.ADD), [a, b]:  # A sum keeps the low zeros that both operands have.
                return [((a[0] | b[0] | -(a[0] | b[0])) & ALL, ALL)]
        return None


if __name__ == "__main__":
    for function in ptxt.Module.read(sys.argv[1]).functions.values():
        for value, (ones, zeros) in KnownBits().solve(function.body).items() if function.body else ():
            print(f"{function.name} {value}: {ones:#x} may be 1, {zeros:#x} may be 0")
