"""A peephole: `ptxt opt examples/kernels/unpack.ptx -p python/examples/bit_fields.py,dce`."""

import ptxt
from ptxt.ir import BasicOp, Builder, Expr, Func


@ptxt.function_pass
def bit_fields(func: Func) -> None:
    """Turn a shift and a mask into one `bfe`."""
    for node in func.nodes():
        match node.expr:
            case Expr(BasicOp.AND, with_constant=(shifted, mask)) if mask & (mask + 1) == 0:
                match shifted.expr:
                    case Expr(BasicOp.SHR, "u32", with_constant=(x, start)) if start < 32:
                        node.replace(Builder.before(node).value("bfe.u32", "b32", x, start, mask.bit_count()))
