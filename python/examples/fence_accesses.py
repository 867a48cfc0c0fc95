"""Bounds fencing, as the built-in `fence-accesses` does it: each global address becomes `address & mask | base`."""

import ptxt
from ptxt.analysis import MemoryAccess, Pointers
from ptxt.ir import BasicOp, Builder, Func, Kernel, Operand, Refusal
from ptxt.isa import AddressOp, AddressSpace

# The generic addresses of these lie among those of global memory.
BANKS = AddressSpace.CONST, AddressSpace.PARAM, AddressSpace.ENTRY_PARAM, AddressSpace.FUNC_PARAM


@ptxt.kernel_pass
def fence_accesses(kernel: Kernel) -> None:
    """Keep global accesses inside a partition; changes the launch."""
    check(kernel)
    accesses = global_accesses(kernel)
    base = kernel.add_param("partition_base", "u64", neutral=0)
    mask = kernel.add_param("partition_mask", "u64", neutral=2**64 - 1)
    for access in accesses:
        b, operands = Builder.before(access.node), access.node.operands
        address = b.address(operands[access.operand_index], access.named_space)
        if address is None or access.width_bytes is None:
            raise Refusal("how far this reaches is unknown", at=access.node)
        fenced = b.expr(BasicOp.OR, "u64", b.expr(BasicOp.AND, "u64", address, mask), base)
        if access.named_space is None:
            fenced = b.expr(
                BasicOp.CHOOSE, "u64", fenced, address, b.value("isspacep.global", "pred", address)
            )
        operands[access.operand_index] = Operand.address(fenced)
        access.node.set_operands(operands)


def global_accesses(func: Func) -> list[MemoryAccess]:
    """What an analysis proves of a generic address holds only while it stays in bounds, so only the name counts."""
    return [it for it in Pointers(func).accesses() if it.named_space in (None, AddressSpace.GLOBAL)]


def check(kernel: Kernel) -> None:
    """Refuses a kernel with an access that no fence would hold, or that has to leave the partition."""
    if kernel.address_bits != 64:
        raise Refusal("its addresses do not have 64 bits")
    code = kernel.code_run()
    for variable in kernel.needed_variables() + [it for func in code for it in func.variables]:
        if variable.space is AddressSpace.GLOBAL:
            raise Refusal(f"it uses `{variable.name}`, which is in no partition")
    for func in code:
        if not func.is_kernel and global_accesses(func):
            reason = f"it calls `{func.name}`, which may access global memory"
            raise Refusal(reason, at=func, help="inline that first")
        for node in func.nodes():
            if isinstance(node.semantics, AddressOp) and node.semantics.space in BANKS:
                raise Refusal("this address of a parameter or a constant is in no partition", at=node)
