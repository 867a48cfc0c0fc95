"""Kernels in Triton, which chooses their instructions and layouts."""

import triton
import triton.language as tl


@triton.jit
def tile(base: tl.tensor, rows: tl.tensor, columns: tl.tensor, stride: tl.tensor) -> tl.tensor:
    return base + rows[:, None] * stride + columns[None, :]


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    k: tl.tensor,
    m: tl.constexpr,
    n: tl.constexpr,
    step: tl.constexpr,
    a_major: tl.constexpr,
    b_major: tl.constexpr,
    accumulator: tl.constexpr,
) -> None:
    rows, columns = tl.arange(0, m), tl.arange(0, n)
    total = tl.zeros((m, n), accumulator)
    for start in range(0, k, step):
        ks = start + tl.arange(0, step)
        x = tl.load(tile(a, rows, ks, k)) if a_major == "K" else tl.load(tile(a, ks, rows, m)).T
        y = tl.load(tile(b, columns, ks, k)).T if b_major == "K" else tl.load(tile(b, ks, columns, n))
        total = tl.dot(x, y, total, out_dtype=accumulator)
    tl.store(tile(c, rows, columns, n), total)


@triton.jit
def tma_matmul(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    k: tl.tensor,
    step: tl.constexpr,
    a_major: tl.constexpr,
    b_major: tl.constexpr,
    accumulator: tl.constexpr,
    specialize: tl.constexpr,
) -> None:
    row, column = tl.program_id(0) * c.block_shape[0], tl.program_id(1) * c.block_shape[1]
    total = tl.zeros(c.block_shape, accumulator)
    for start in tl.range(0, k, step, warp_specialize=specialize):
        x = a.load([row, start]) if a_major == "K" else a.load([start, row]).T
        y = b.load([column, start]).T if b_major == "K" else b.load([start, column])
        total = tl.dot(x, y, total, out_dtype=accumulator)
    c.store([row, column], total.to(c.dtype))


@triton.jit
def chained_matmul(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, c: tl.tensor_descriptor, d: tl.tensor_descriptor
) -> None:
    """As in attention, the result of one product is the left operand of the next."""
    hidden = tl.clamp(tl.dot(a.load([0, 0]), b.load([0, 0]).T), 0, 8)
    d.store([0, 0], tl.dot(hidden.to(c.dtype), c.load([0, 0]).T).to(d.dtype))


@triton.jit
def scaled_matmul(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    a_scales: tl.tensor_descriptor,
    b_scales: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    steps: tl.tensor,
    a_format: tl.constexpr,
    b_format: tl.constexpr,
) -> None:
    total = tl.zeros(c.block_shape, tl.float32)
    for step in range(steps):
        x, y = a.load([0, step * a.block_shape[1]]), b.load([0, step * b.block_shape[1]])
        x_scales, y_scales = load_scales(a_scales, step), load_scales(b_scales, step)
        total = tl.dot_scaled(x, x_scales, a_format, y.T, y_scales, b_format, total)
    c.store([0, 0], total)


@triton.jit
def load_scales(scales: tl.tensor_descriptor, step: tl.tensor) -> tl.tensor:
    """Scales come in chunks of 128 rows by 4, in the order that `tcgen05.cp` wants."""
    chunks: tl.constexpr = scales.block_shape[2]
    packed = scales.load([0, 0, step * chunks, 0, 0])
    return packed.reshape(1, chunks, 32, 4, 4).trans(0, 3, 2, 1, 4).reshape(128, chunks * 4)


@triton.jit
def plain_scaled_matmul(
    a: tl.tensor,
    b: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    c: tl.tensor,
    m: tl.constexpr,
    n: tl.constexpr,
    a_bytes: tl.constexpr,
    b_bytes: tl.constexpr,
    scales: tl.constexpr,
    a_format: tl.constexpr,
    b_format: tl.constexpr,
) -> None:
    x, x_scales = load_whole(a, m, a_bytes), load_whole(a_scales, m, scales)
    y, y_scales = load_whole(b, n, b_bytes), load_whole(b_scales, n, scales)
    total = tl.dot_scaled(x, x_scales, a_format, y.T, y_scales, b_format)
    tl.store(tile(c, tl.arange(0, m), tl.arange(0, n), n), total)


@triton.jit
def load_whole(base: tl.tensor, rows: tl.constexpr, columns: tl.constexpr) -> tl.tensor:
    return tl.load(tile(base, tl.arange(0, rows), tl.arange(0, columns), columns))


@triton.jit
def tma_copy(
    source: tl.tensor_descriptor,
    loaded: tl.tensor,
    stored: tl.tensor,
    target: tl.tensor_descriptor,
    load_at: tl.constexpr,
    store_at: tl.constexpr,
) -> None:
    """Each box passes through registers, so that a wrong swizzle cannot cancel out."""
    box = source.load(load_at)
    flat = tl.arange(0, box.numel)
    # The bits of the NaN that fills a box are not documented.
    tl.store(loaded + flat, tl.where(box == box, box, 99).reshape(box.numel))
    target.store(store_at, tl.load(stored + flat).reshape(target.block_shape))


@triton.jit
def tma_reduce(
    x: tl.tensor,
    sums: tl.tensor,
    minima: tl.tensor,
    maxima: tl.tensor,
    parities: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
) -> None:
    """Each block makes four tensor maps, and reduces its tile into all four tensors."""
    box = load_whole(x + tl.program_id(0) * 16 * 32, 16, 32)
    describe(sums, rows, columns).atomic_add([0, 0], box.to(tl.float32))
    describe(minima, rows, columns).atomic_min([0, 0], box)
    describe(maxima, rows, columns).atomic_max([0, 0], box.to(tl.uint32))
    describe(parities, rows, columns).atomic_xor([0, 0], box)


@triton.jit
def describe(base: tl.tensor, rows: tl.tensor, columns: tl.tensor) -> tl.tensor_descriptor:
    return tl.make_tensor_descriptor(base, [rows, columns], [columns, 1], [16, 32])


@triton.jit
def gather_scatter(
    source: tl.tensor_descriptor,
    source_rows: tl.tensor,
    gathered: tl.tensor,
    target: tl.tensor_descriptor,
    target_rows: tl.tensor,
    count: tl.constexpr,
    column: tl.constexpr,
) -> None:
    width: tl.constexpr = source.block_shape[1]
    rows = source.gather(tl.load(source_rows + tl.arange(0, count)), column)
    tl.store(tile(gathered, tl.arange(0, count), tl.arange(0, width), width), rows)
    target.scatter(rows + 1, tl.load(target_rows + tl.arange(0, count)), column)
