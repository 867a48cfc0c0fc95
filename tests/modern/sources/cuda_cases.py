"""The launches of the CUDA sources, with their results from NumPy."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .case import Array, Buffer, Case, Shape, block_scales, given, narrow_matrix, output, product, random
from .cuda_launch import Program, kernel_case


def sparse_matrix(element: str, m: int, k: int) -> tuple[Buffer, Array, Array]:
    """The half of A that is stored, four bits of metadata for each group of its elements, and all of A."""
    stored = random("a", element, (m, k // 2))
    if element == "f32":
        # One of two is kept, and the metadata names its two halves.
        kept = random("choices", "u8", (m, k // 2, 1), 0, 1).values.astype(int)
        groups, metadata = np.zeros((m, k // 2, 2)), np.where(kept[..., 0], 0b1110, 0b0100)
    else:
        pairs = np.transpose(np.triu_indices(4, 1))
        kept = pairs[random("choices", "u8", (m, k // 4), 0, len(pairs) - 1).values.astype(int)]
        groups, metadata = np.zeros((m, k // 4, 4)), kept @ [1, 4]
    np.put_along_axis(groups, kept, stored.values.reshape(kept.shape), axis=-1)
    return stored, metadata.astype(float), groups.reshape(m, k)


def cutlass_hopper() -> Case:
    size = m, n, k = 256, 64, 128
    a, b, c = random("a", "f16", (m, k)), random("b", "f16", (k, n)), random("c", "f16", (m, n))
    d = output("d", "f16", 2 * product(a.values, b.values) - 3 * c.values)
    return Program("cutlass_gemm.cu", "90a", size, "Hopper").case(
        "2 A B - 3 C in f16: persistent and warp-specialised, in a cluster of two with multicast",
        [d, a, b, c],
    )


def cutlass_pairs() -> Case:
    size = m, n, k = 128, 104, 48
    a, b = random("a", "f32", (k, m)), random("b", "f32", (k, n))
    return Program("cutlass_gemm.cu", "100a", size, "BlackwellPairs").case(
        "M-major tf32 times N-major tf32 in two pairs of blocks with 128 rows, with multicast",
        [output("d", "f16", product(a.values.T, b.values)), a, b],
    )


def cutlass_scaled() -> Case:
    size = m, n, k = 136, 72, 384
    program = Program("cutlass_gemm.cu", "100a", size, "BlackwellScaled")

    def scaled(name: str, form: str, rows: int) -> tuple[Buffer, Buffer, Array]:
        data, values = narrow_matrix(name, form, rows, k)
        scales, factors = block_scales(f"{name}_scales", (-(-rows // 128) * 128 * k // 32,), 32)
        return data, scales, values * factors[program[scales.name]].reshape(rows, -1).repeat(32, axis=1)

    (a, a_scales, x), (b, b_scales, y) = scaled("a", "e2m3", m), scaled("b", "e2m1", n)
    return program.case(
        "e2m3 times e2m1 with a scale for each 32 elements, in a pair of blocks with 256 rows",
        [output("d", "f32", product(x, y.T)), a, b, a_scales, b_scales],
    )


def cutlass_sparse(sm: str, config: str, size: Shape) -> Case:
    m, n, k = size
    program = Program("cutlass_gemm.cu", sm, size, config)
    (a, metadata, x), b = sparse_matrix("f16", m, k), random("b", "f16", (n, k))
    nibbles = np.zeros(metadata.size)
    nibbles[np.array(program["metadata"]) // 4] = metadata.ravel()
    return program.case(
        f"Sparse f16 times f16, {m} x {n} x {k}, by TMA and warp-specialised",
        [
            output("d", "f16", product(x, b.values.T)),
            a,
            b,
            given("metadata", "u8", nibbles.reshape(-1, 2) @ [1, 16]),
        ],
    )


def cutlass_sparse_ampere() -> Case:
    size = m, n, k = 64, 32, 256
    program = Program("cutlass_sparse_ampere.cu", "80", size)
    (a, metadata, x), b = sparse_matrix("f16", m, k), random("b", "f16", (n, k))
    words = (metadata.reshape(-1, 4) @ 16 ** np.arange(4))[program["metadata_order"]]
    return program.case(
        f"Sparse f16 times f16 with mma.sp, {m} x {n} x {k}",
        [output("d", "f32", product(x, b.values.T)), a, b, given("metadata", "u16", words)],
    )


def dense_wgmma(entry: str, description: str, types: str, n: int, k: int, sign: int = 1) -> Case:
    a_type, b_type, d_type = types.split()
    a = random("a", a_type, (64, k), 0, 255) if a_type == "u8" else random("a", a_type, (64, k))
    b = random("b", b_type, (n, k))
    d = output("d", d_type, product(sign * a.values, b.values.T))
    return kernel_case(description, "cute_atoms.cu", "90a", entry, [a, b, d], block=[128, 1, 1])


def sparse_atom(sm: str, entry: str, types: str, size: Shape) -> Case:
    (a_type, b_type, d_type), (m, n, k) = types.split(), size
    (a, metadata, x), b = sparse_matrix(a_type, m, k), random("b", b_type, (n, k))
    return kernel_case(
        f"Sparse {a_type} in registers times {b_type}, {m} x {n} x {k}",
        "cute_atoms.cu",
        sm,
        entry,
        [a, given("metadata", "u8", metadata), b, output("d", d_type, product(x, b.values.T))],
        block=[2 * m, 1, 1],
    )


def unpacking_ldmatrix() -> Case:
    (a, x), (b, y) = narrow_matrix("a", "e3m2", 16, 32), narrow_matrix("b", "e2m1", 8, 32)
    description = "e3m2 times e2m1, both unpacked by ldmatrix"
    return kernel_case(
        description, "cute_atoms.cu", "120a", "e3m2_e2m1", [a, b, output("d", "f32", product(x, y.T))]
    )


def transposed_bytes() -> Case:
    x = random("bytes", "u8", (512,), 0, 255)
    buffers = [x, output("loaded", "u8", x.values), output("stored", "u8", 255 - x.values)]
    description = "ldmatrix and stmatrix of bytes, with the transposition undone by the layouts of CuTe"
    return kernel_case(description, "cute_atoms.cu", "120a", "transposed_bytes", buffers)


def remote_stores() -> Case:
    # A grid of 4 by 2 blocks is two clusters side by side.
    x = random("x", "u32", (2, 2, 2, 32, 4), 0, 10**6)
    by_rank = x.values.swapaxes(0, 1).reshape(2, 4, 32, 4)
    passed = np.roll(by_rank, 1, axis=1).reshape(x.values.shape).swapaxes(0, 1)
    sums = np.broadcast_to(x.values[..., 0].sum(axis=(0, 2), keepdims=True), x.values.shape[:-1])
    return kernel_case(
        "st.async and red.async between the blocks of clusters of 2 by 2",
        "clusters.cu",
        "90a",
        "remote_stores",
        [x, output("passed", "u32", passed), output("sums", "u32", sums)],
        grid=[4, 2, 1],
        cluster=[2, 2, 1],
    )


def bulk_copies() -> Case:
    common, x = random("common", "s32", (32,), 100, 999), random("x", "s32", (2, 3, 32), -30, 30)
    sums, minima = random("sums", "bf16", (32,)), random("minima", "f16", (32,), -30, 0)
    rows = np.broadcast_arrays(common.values, np.roll(x.values, 1, 1), x.values + np.roll(x.values, 2, 1))
    buffers = [
        common,
        x,
        output("y", "s32", np.stack(rows, axis=2)),
        sums.ends_as(sums.values + x.values.sum(axis=(0, 1))),
        minima.ends_as(np.minimum(minima.values, x.values.min(axis=(0, 1)))),
    ]
    description = "Bulk copies and reductions, with multicast, in clusters of three"
    return kernel_case(
        description, "clusters.cu", "90a", "bulk_copies", buffers, grid=[6, 1, 1], cluster=[3, 1, 1]
    )


CASES: dict[str, Callable[[], Case]] = {
    "sm80_cutlass_sparse": cutlass_sparse_ampere,
    "sm90_cutlass_gemm": cutlass_hopper,
    "sm90_cutlass_sparse": partial(cutlass_sparse, "90a", "HopperSparse", (128, 32, 192)),
    "sm90_no_swizzle": partial(
        dense_wgmma,
        "no_swizzle",
        "K-major u8 times K-major s8 with no swizzle, saturating",
        "u8 s8 s32",
        8,
        64,
    ),
    "sm90_no_swizzle_mn_major": partial(
        dense_wgmma,
        "no_swizzle_mn_major",
        "M-major f16 times N-major f16 with no swizzle",
        "f16 f16 f16",
        96,
        32,
    ),
    "sm90_negated_mn_major": partial(
        dense_wgmma,
        "negated_mn_major",
        "Negated M-major bf16 with a 32B swizzle times N-major bf16 with a 64B swizzle",
        "bf16 bf16 f32",
        64,
        32,
        sign=-1,
    ),
    "sm90_sparse_bf16": partial(sparse_atom, "90a", "sparse_bf16", "bf16 bf16 f32", (64, 16, 32)),
    "sm90_sparse_tf32": partial(sparse_atom, "90a", "sparse_tf32", "f32 f32 f32", (64, 16, 16)),
    "sm90_sparse_s8": partial(sparse_atom, "90a", "sparse_s8", "s8 s8 s32", (64, 16, 64)),
    "sm90_remote_stores": remote_stores,
    "sm90_bulk_copies": bulk_copies,
    "sm100_cutlass_pairs": cutlass_pairs,
    "sm100_cutlass_scaled": cutlass_scaled,
    "sm100_cutlass_sparse": partial(cutlass_sparse, "100a", "BlackwellSparse", (128, 64, 256)),
    "sm120_sparse_e4m3": partial(sparse_atom, "120a", "sparse_e4m3", "e4m3 e5m2 f32", (16, 8, 64)),
    "sm120_e3m2_e2m1": unpacking_ldmatrix,
    "sm120_transposed_bytes": transposed_bytes,
}
