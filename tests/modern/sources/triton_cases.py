"""The launches of `triton_kernels`, with their results from NumPy."""

from collections.abc import Callable
from functools import partial

import numpy as np
import triton.language as tl

from . import triton_kernels as kernels
from .case import Array, Buffer, Case, Shape, block_scales, given, narrow_matrix, output, product, random
from .triton_launch import Arg, Descriptor, Target

ACCUMULATORS = {"f16": tl.float16, "f32": tl.float32, "s32": tl.int32}


def operand(name: str, element: str, rows: int, k: int, major: str) -> tuple[Buffer, Array]:
    """An operand as it is stored, and as `rows` by `k`."""
    buffer = random(name, element, (rows, k) if major == "K" else (k, rows))
    return buffer, buffer.values if major == "K" else buffer.values.T


def matmul(target: Target, types: str, size: Shape, step: int, majors: str) -> Case:
    """`types` are those of A, B and the accumulator. `majors` are the dimensions that are contiguous."""
    (a_type, b_type, accumulator), (m, n, k), (a_major, b_major) = types.split(), size, majors
    (a, x), (b, y) = operand("a", a_type, m, k, a_major), operand("b", b_type, n, k, b_major)
    c = output("c", "s16" if accumulator == "s32" else "f16", product(x, y.T))
    return target.compile(
        f"{a_major}-major {a_type} times {b_major}-major {b_type} into {accumulator}, {m} x {n} x {k}",
        kernels.matmul,
        (1,),
        [a, b, c, k],
        m=m,
        n=n,
        step=step,
        a_major=a_major,
        b_major=b_major,
        accumulator=ACCUMULATORS[accumulator],
    )


def tma_matmul(
    target: Target, types: str, size: Shape, tile: Shape, majors: str, specialize: bool = False
) -> Case:
    (a_type, b_type, accumulator), (m, n, k), (a_major, b_major) = types.split(), size, majors
    rows, columns, step = tile
    (a, x), (b, y) = operand("a", a_type, m, k, a_major), operand("b", b_type, n, k, b_major)
    c = output("c", "s16" if accumulator == "s32" else "f16", product(x, y.T))
    args: list[Arg] = [
        Descriptor(a, (rows, step) if a_major == "K" else (step, rows)),
        Descriptor(b, (columns, step) if b_major == "K" else (step, columns)),
        Descriptor(c, (rows, columns)),
        k,
    ]
    return target.compile(
        f"{a_major}-major {a_type} times {b_major}-major {b_type} into {accumulator}, {m} x {n} x {k}, "
        f"by TMA in tiles of {rows} x {columns} x {step}" + (", warp-specialised" if specialize else ""),
        kernels.tma_matmul,
        (-(-m // rows), -(-n // columns)),
        args,
        step=step,
        a_major=a_major,
        b_major=b_major,
        accumulator=ACCUMULATORS[accumulator],
        specialize=specialize,
    )


def chained_matmul(target: Target, element: str, m: int) -> Case:
    shapes = {"a": (m, 32), "b": (64, 32), "c": (32, 64)}
    a, b, c = (random(name, element, shape, -2, 2) for name, shape in shapes.items())
    d = output("d", "f16", product(product(a.values, b.values.T).clip(0, 8), c.values.T))
    return target.compile(
        f"Two {element} products, the result of the first being the left operand of the second",
        kernels.chained_matmul,
        (1,),
        [Descriptor(buffer, buffer.values.shape) for buffer in (a, b, c, d)],
    )


def scaled_matmul(target: Target, formats: str, block: int, step: int, steps: int) -> Case:
    (a_format, b_format), k = formats.split(), step * steps

    def scaled(name: str, form: str) -> tuple[Descriptor, Descriptor, Array]:
        data, values = narrow_matrix(name, form, 128, k)
        scales, packed = block_scales(f"{name}_scales", (1, 1, k // block // 4, 2, 256), block)
        factors = packed.reshape(-1, 32, 4, 4).transpose(2, 1, 0, 3).reshape(128, -1)
        return (
            Descriptor(data, (128, data.values.shape[1] // steps)),
            Descriptor(scales, (1, 1, step // block // 4, 2, 256)),
            values * factors.repeat(block, axis=1),
        )

    (a, a_scales, x), (b, b_scales, y) = scaled("a", a_format), scaled("b", b_format)
    # The tensor map clips the result, to keep the case small.
    c = output("c", "f32", product(x, y.T)[:, :40])
    return target.compile(
        f"{a_format} times {b_format} with a scale for each {block} elements, 128 x 128 x {k}, by TMA",
        kernels.scaled_matmul,
        (1,),
        [a, b, a_scales, b_scales, Descriptor(c, (128, 128)), steps],
        a_format=a_format,
        b_format=b_format,
    )


def plain_scaled_matmul(target: Target, formats: str, block: int, size: Shape) -> Case:
    (a_format, b_format), (m, n, k) = formats.split(), size
    (a, x), (b, y) = narrow_matrix("a", a_format, m, k), narrow_matrix("b", b_format, n, k)
    a_scales, x_factors = block_scales("a_scales", (m, k // block), block)
    b_scales, y_factors = block_scales("b_scales", (n, k // block), block)
    result = product(x * x_factors.repeat(block, axis=1), (y * y_factors.repeat(block, axis=1)).T)
    return target.compile(
        f"{a_format} times {b_format} with a scale for each {block} elements, {m} x {n} x {k}",
        kernels.plain_scaled_matmul,
        (1,),
        [a, b, a_scales, b_scales, output("c", "f32", result)],
        m=m,
        n=n,
        a_bytes=a.values.shape[1],
        b_bytes=b.values.shape[1],
        scales=k // block,
        a_format=a_format,
        b_format=b_format,
    )


def overlap(shape: Shape, box: Shape, at: Shape) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The part of a box that is within a tensor: as an index into the tensor, and into the box."""
    ends = [(max(x, 0), min(x + size, limit), x) for limit, size, x in zip(shape, box, at, strict=True)]
    return tuple(slice(lo, hi) for lo, hi, _ in ends), tuple(slice(lo - x, hi - x) for lo, hi, x in ends)


def tma_copy(
    element: str, shape: Shape, box: Shape, load_at: Shape, store_at: Shape, oob_fill: str = "zero"
) -> Case:
    source, target = random("source", element, shape, 1, 90), random("target", element, shape, 1, 90)
    stored = random("stored", element, box, 100, 250)
    loaded = np.full(box, 99.0 if oob_fill == "nan" else 0.0)
    in_tensor, in_box = overlap(shape, box, load_at)
    loaded[in_box] = source.values[in_tensor]
    result = target.values.copy()
    in_tensor, in_box = overlap(shape, box, store_at)
    result[in_tensor] = stored.values[in_box]
    args: list[Arg] = [
        Descriptor(source, box, oob_fill=oob_fill),
        output("loaded", element, loaded),
        stored,
        Descriptor(target.ends_as(result), box),
    ]
    return Target(90).compile(
        f"A {len(shape)}-d TMA load and store of {element}, over the edges, with {oob_fill} as the fill",
        kernels.tma_copy,
        (1,),
        args,
        load_at=load_at,
        store_at=store_at,
    )


def tma_reduce() -> Case:
    shape = rows, columns = 13, 24
    x = random("x", "s32", (3, 16, 32), -100, 100)
    tiles = x.values[:, :rows, :columns]
    types = {"sums": "f32", "minima": "s32", "maxima": "u32", "parities": "s32"}
    sums, minima, maxima, parities = (random(name, ty, shape, 0, 100) for name, ty in types.items())
    xor = np.bitwise_xor.reduce([parities.values.astype(int), *tiles.astype(int)])
    results = [
        sums.ends_as(sums.values + tiles.sum(axis=0)),
        minima.ends_as(np.minimum(minima.values, tiles.min(axis=0))),
        maxima.ends_as(np.maximum(maxima.values, (tiles % 2**32).max(axis=0))),
        parities.ends_as(xor.astype(float)),
    ]
    return Target(90).compile(
        "TMA reductions from three blocks over a ragged edge, through tensor maps made on the device",
        kernels.tma_reduce,
        (3,),
        [x, *results, rows, columns],
    )


def gather_scatter() -> Case:
    count, width, column = 16, 64, 32
    source, target = random("source", "f16", (20, 80), 1, 500), random("target", "f16", (20, 80), -9, -1)
    source_rows = random("source_rows", "s32", (count,), -2, 23)
    # No two are the same, and some are past the end.
    target_rows = np.arange(count) * 7 % 23
    padded = np.pad(source.values, ((2, 4), (0, width)))
    gathered = padded[source_rows.values.astype(int) + 2, column : column + width]
    result = np.pad(target.values, ((0, 4), (0, width)))
    result[target_rows, column : column + width] = gathered + 1
    args: list[Arg] = [
        Descriptor(source, (1, width)),
        source_rows,
        output("gathered", "f16", gathered),
        Descriptor(target.ends_as(result[:20, :80]), (1, width)),
        given("target_rows", "s32", target_rows.astype(float)),
    ]
    return Target(100).compile(
        "A TMA gather and scatter of rows, some of which are out of bounds",
        kernels.gather_scatter,
        (1,),
        args,
        count=count,
        column=column,
    )


HOPPER, BLACKWELL, GEFORCE = Target(90), Target(100), Target(120)
TWO_STAGES = Target(100, {"num_stages": 2})

CASES: dict[str, Callable[[], Case]] = {
    "sm90_bf16_mn_major": partial(matmul, HOPPER, "bf16 bf16 f32", (64, 32, 128), 32, "MN"),
    "sm90_f16_accumulator": partial(
        matmul, Target(90, line_info=True), "f16 f16 f16", (64, 16, 64), 16, "KK"
    ),
    "sm90_tf32": partial(tma_matmul, HOPPER, "f32 f32 f32", (64, 32, 128), (64, 32, 32), "KK"),
    "sm90_e4m3_e5m2": partial(tma_matmul, HOPPER, "e4m3 e5m2 f32", (64, 64, 256), (64, 64, 64), "KK"),
    "sm90_s8": partial(tma_matmul, HOPPER, "s8 s8 s32", (64, 32, 128), (64, 32, 32), "KK"),
    "sm90_n256_ragged": partial(tma_matmul, HOPPER, "f16 f16 f32", (40, 200, 56), (64, 256, 16), "KN"),
    "sm90_two_warpgroups": partial(
        tma_matmul, Target(90, {"num_warps": 8}), "bf16 bf16 f32", (128, 16, 256), (128, 16, 64), "MN"
    ),
    "sm90_cluster_of_four": partial(
        tma_matmul, Target(90, {"num_ctas": 4}), "f16 f16 f32", (128, 64, 128), (128, 128, 32), "KN"
    ),
    "sm90_registers_bf16": partial(chained_matmul, HOPPER, "bf16", 64),
    "sm90_registers_e4m3": partial(chained_matmul, HOPPER, "e4m3", 64),
    "sm90_registers_tf32": partial(chained_matmul, HOPPER, "f32", 64),
    "sm90_tma_1d": partial(tma_copy, "f64", (100,), (128,), (-8,), (40,)),
    "sm90_tma_2d_nan": partial(tma_copy, "f32", (20, 24), (16, 16), (-3, 12), (9, 16), "nan"),
    "sm90_tma_3d": partial(tma_copy, "u8", (3, 10, 48), (2, 8, 32), (2, -1, 32), (0, 5, 32)),
    "sm90_tma_4d": partial(tma_copy, "bf16", (2, 3, 5, 72), (2, 2, 4, 64), (0, 2, -2, 16), (1, 0, 3, 24)),
    "sm90_tma_5d": partial(
        tma_copy, "s32", (3, 2, 3, 5, 8), (2, 2, 2, 4, 4), (-1, 0, 2, 3, 4), (2, 0, 1, 2, 0)
    ),
    "sm90_tma_reduce": tma_reduce,
    "sm100_bf16_mn_major": partial(
        tma_matmul, BLACKWELL, "bf16 bf16 f32", (128, 32, 128), (128, 32, 32), "MN"
    ),
    "sm100_f16_accumulator": partial(
        tma_matmul, Target(100, line_info=True), "f16 f16 f16", (128, 32, 64), (128, 32, 16), "KK"
    ),
    "sm100_tf32_m64": partial(tma_matmul, BLACKWELL, "f32 f32 f32", (64, 32, 64), (64, 32, 16), "KK"),
    "sm100_e5m2_e4m3_mn_major": partial(
        tma_matmul, BLACKWELL, "e5m2 e4m3 f32", (64, 64, 128), (64, 64, 32), "MN"
    ),
    "sm100_s8": partial(tma_matmul, TWO_STAGES, "s8 s8 s32", (128, 16, 384), (128, 16, 128), "KK"),
    "sm100_specialized": partial(
        tma_matmul, TWO_STAGES, "f16 f16 f32", (100, 56, 152), (128, 64, 32), "KN", specialize=True
    ),
    "sm100_launch_control": partial(
        tma_matmul, Target(100, {"clc": True}), "f16 f16 f32", (192, 32, 32), (64, 16, 16), "KK"
    ),
    "sm100_tensor_memory_a": partial(chained_matmul, BLACKWELL, "f16", 128),
    "sm100_tensor_memory_a_m64": partial(chained_matmul, BLACKWELL, "bf16", 64),
    "sm100_tensor_memory_a_e4m3": partial(chained_matmul, BLACKWELL, "e4m3", 128),
    "sm100_tensor_memory_a_tf32": partial(chained_matmul, BLACKWELL, "f32", 128),
    "sm100_mxfp8": partial(scaled_matmul, TWO_STAGES, "e4m3 e5m2", 32, 128, 2),
    "sm100_mxfp4": partial(scaled_matmul, TWO_STAGES, "e2m1 e2m1", 32, 128, 2),
    "sm100_nvfp4": partial(scaled_matmul, TWO_STAGES, "e2m1 e2m1", 16, 128, 2),
    "sm100_mxfp8_mxfp4": partial(scaled_matmul, TWO_STAGES, "e4m3 e2m1", 32, 128, 2),
    "sm100_scales_from_registers": partial(plain_scaled_matmul, BLACKWELL, "e4m3 e4m3", 32, (128, 32, 128)),
    "sm100_gather_scatter": gather_scatter,
    "sm120_mxfp8": partial(plain_scaled_matmul, GEFORCE, "e4m3 e5m2", 32, (32, 32, 128)),
    "sm120_mxfp4": partial(plain_scaled_matmul, GEFORCE, "e2m1 e2m1", 32, (32, 32, 128)),
    "sm120_nvfp4": partial(plain_scaled_matmul, GEFORCE, "e2m1 e2m1", 16, (32, 32, 128)),
}
