"""Kernels in Gluon, for the instructions and layouts that Triton would not choose by itself."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell
from triton.experimental.gluon.language.nvidia.hopper import cluster, fence_async_shared, mbarrier, tma


@gluon.jit
def whole(base: gl.tensor, shape: gl.constexpr, layout: gl.constexpr) -> gl.tensor:
    """The address of each element of a row-major matrix."""
    rows = gl.arange(0, shape[0], gl.SliceLayout(1, layout))
    columns = gl.arange(0, shape[1], gl.SliceLayout(0, layout))
    return base + rows[:, None] * shape[1] + columns[None, :]


@gluon.jit
def new_barrier(two_ctas: gl.constexpr = False) -> gl.shared_memory_descriptor:
    barrier = mbarrier.allocate_mbarrier(two_ctas=two_ctas)
    mbarrier.init(barrier, count=1)
    return barrier


@gluon.jit
def tensor_memory_shapes(
    x: gl.tensor,
    y: gl.tensor,
    shape: gl.constexpr,
    layout: gl.constexpr,
    store_shape: gl.constexpr,
    load_shape: gl.constexpr,
) -> None:
    memory = blackwell.allocate_tensor_memory(x.dtype.element_ty, shape, layout)
    memory.store(gl.load(whole(x, shape, memory.get_reg_layout(instr_variant=store_shape))))
    registers: gl.constexpr = memory.get_reg_layout(instr_variant=load_shape)
    gl.store(whole(y, shape, registers), memory.load(registers))


@gluon.jit
def tensor_memory_copy(
    x: gl.tensor, y: gl.tensor, shape: gl.constexpr, shared_layout: gl.constexpr, layout: gl.constexpr
) -> None:
    memory = blackwell.allocate_tensor_memory(x.dtype.element_ty, shape, layout)
    registers: gl.constexpr = memory.get_reg_layout()
    shared = gl.allocate_shared_memory(
        memory.dtype, shape, shared_layout, gl.load(whole(x, shape, registers))
    )
    copied = new_barrier()
    fence_async_shared()
    blackwell.tcgen05_copy(shared, memory)
    blackwell.tcgen05_commit(copied)
    mbarrier.wait(copied, 0, deps=[shared])
    gl.store(whole(y, shape, registers), memory.load(registers))


@gluon.jit
def unswizzled_matmul(
    a: gl.tensor, b: gl.tensor, c: gl.tensor, a_layout: gl.constexpr, b_layout: gl.constexpr
) -> None:
    registers: gl.constexpr = gl.BlockedLayout([1, 8], [16, 2], [4, 1], [1, 0])
    x = gl.allocate_shared_memory(gl.float16, [128, 32], a_layout, gl.load(whole(a, [128, 32], registers)))
    y = gl.allocate_shared_memory(gl.float16, [32, 16], b_layout, gl.load(whole(b, [32, 16], registers)))
    fence_async_shared()
    multiply(x, y, c, blackwell.TensorMemoryLayout([128, 16], col_stride=1), new_barrier())


@gluon.jit
def pair_matmul(
    a: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    c: gl.tensor,
    layout: gl.constexpr,
    a_layout: gl.constexpr,
) -> None:
    """With an `a_layout`, A is moved to tensor memory first."""
    x = gl.allocate_shared_memory(a.dtype, a.block_shape, a.layout)
    y = gl.allocate_shared_memory(b.dtype, b.block_shape, b.layout)
    loaded, multiplied = new_barrier(two_ctas=True), new_barrier()
    mbarrier.expect(loaded, a.nbytes_per_cta + b.nbytes_per_cta)
    tma.async_load(a, [0, 0], loaded, x)
    tma.async_load(b, [0, 0], loaded, y)
    mbarrier.wait(loaded, 0, deps=[x, y])
    if a_layout is None:
        multiply(x, y, c, layout, multiplied)
    else:
        moved = blackwell.allocate_tensor_memory(a.dtype, a.block_shape, a_layout)
        # Only the first block of the pair waits for the loads, and only it starts the product.
        cluster.barrier()
        moved.store(x.load(moved.get_reg_layout()))
        cluster.barrier()
        multiply(moved, y, c, layout, multiplied)


@gluon.jit
def multiply(
    x: gl.shared_memory_descriptor | blackwell.tensor_memory_descriptor,
    y: gl.shared_memory_descriptor,
    c: gl.tensor,
    layout: gl.constexpr,
    multiplied: gl.shared_memory_descriptor,
) -> None:
    total = blackwell.allocate_tensor_memory(gl.float32, [x.shape[0], y.shape[1]], layout)
    blackwell.tcgen05_mma(x, y, total, use_acc=False, mbarriers=[multiplied])
    mbarrier.wait(multiplied, 0, deps=[y])
    gl.store(whole(c, total.shape, total.get_reg_layout()), total.load())


@gluon.jit
def im2col(x: tma.tensor_descriptor_im2col, y: gl.tensor, start: gl.constexpr, tap: gl.constexpr) -> None:
    pixels = gl.allocate_shared_memory(x.dtype, x.block_shape, x.layout)
    loaded = new_barrier()
    mbarrier.expect(loaded, x.nbytes_per_cta)
    tma.async_load_im2col(x, start, tap, loaded, pixels)
    mbarrier.wait(loaded, 0, deps=[pixels])
    registers: gl.constexpr = gl.BlockedLayout([1, 4], [8, 4], [4, 1], [1, 0])
    gl.store(whole(y, x.block_shape, registers), pixels.load(registers))
