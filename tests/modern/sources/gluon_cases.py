"""The launches of `gluon_kernels`, with their results from NumPy."""

from collections.abc import Callable
from functools import partial

import numpy as np
from triton.experimental.gluon.language import NVMMASharedLayout, SharedLinearLayout
from triton.experimental.gluon.language.nvidia.blackwell import TensorMemoryLayout

from . import gluon_kernels as kernels
from .case import Case, Shape, output, product, random, size_bytes
from .triton_launch import Descriptor, Target


def tensor_memory_shapes(element: str, store_shape: str, load_shape: str) -> Case:
    shape = (128, 16)
    x = random("x", element, shape, 1, 30_000)
    return Target(100).compile(
        f"{element} goes to tensor memory, one to a column, as {store_shape}, and comes back as {load_shape}",
        kernels.tensor_memory_shapes,
        (1,),
        [x, output("y", element, x.values)],
        shape=shape,
        layout=TensorMemoryLayout(shape, col_stride=4 // size_bytes(element)),
        store_shape=store_shape,
        load_shape=load_shape,
    )


def tensor_memory_copy(columns: int, shared_layout: NVMMASharedLayout | SharedLinearLayout) -> Case:
    shape = (128, columns)
    x = random("x", "s32", shape, 1, 30_000)
    return Target(100).compile(
        f"A copy of {columns} columns from shared memory to tensor memory",
        kernels.tensor_memory_copy,
        (1,),
        [x, output("y", "s32", x.values)],
        shape=shape,
        shared_layout=shared_layout,
        layout=TensorMemoryLayout(shape, col_stride=1),
    )


def bit_order(bits: str) -> SharedLinearLayout:
    """A layout whose offsets are made of bits of the row (`r`) and of the column (`c`), the lowest first."""
    steps = ((axis, 1 << bits[:place].count(axis)) for place, axis in enumerate(bits))
    return SharedLinearLayout([[step, 0] if axis == "r" else [0, step] for axis, step in steps])


def unswizzled_matmul() -> Case:
    a, b = random("a", "f16", (128, 32)), random("b", "f16", (32, 16))
    return Target(100).compile(
        "K-major f16 times N-major f16 with no swizzle, 128 x 16 x 32",
        kernels.unswizzled_matmul,
        (1,),
        [a, b, output("c", "f16", product(a.values, b.values))],
        a_layout=bit_order("cccrrrccrrrr"),
        b_layout=bit_order("cccrrrcrr"),
    )


def pair_matmul(size: Shape, swizzle_bytes: int, move_a: bool = False) -> Case:
    m, n, k = size
    a, b = random("a", "f16", (m, k)), random("b", "f16", (k, n))
    # A pair of blocks splits the rows of A and of the result, and the columns of B.
    by_rows, by_columns = [[1, 0]], [[0, 1]]
    layout = partial(TensorMemoryLayout, col_stride=1, cga_layout=by_rows, two_ctas=True)
    return Target(100, {"num_ctas": 2}).compile(
        f"K-major f16 times N-major f16 in a pair of blocks, {m} x {n} x {k}"
        + (", with A in tensor memory" if move_a else ""),
        kernels.pair_matmul,
        (1,),
        [
            Descriptor(a, (m, k), NVMMASharedLayout(swizzle_bytes, 16, cga_layout=by_rows)),
            Descriptor(b, (k, n), NVMMASharedLayout(swizzle_bytes, 16, cga_layout=by_columns)),
            output("c", "f16", product(a.values, b.values)),
        ],
        layout=layout((m // 2, n)),
        a_layout=layout((m // 2, k)) if move_a else None,
    )


def im2col(image: Shape, window: Shape, padding: Shape, strides: Shape, tap: Shape, first: int) -> Case:
    """What one `tap` of a convolution's window sees, for the output pixels from the `first` on."""
    pixels, channels, first_channel = 32, 16, 16
    # The last 8 channels of the box are out of bounds, as are the pixels after the second image.
    x = random("x", "f16", (2, *image, 24), 1, 2000)
    padded = np.pad(x.values, [(0, pixels), *((p, p) for p in padding), (0, channels)])
    taps = (
        slice(t, t + i + 2 * p - w + 1, s)
        for t, i, p, w, s in zip(tap, image, padding, window, strides, strict=True)
    )
    seen = padded[(slice(None), *taps, slice(first_channel, first_channel + channels))]
    batch, *position = (int(index) for index in np.unravel_index(first, seen.shape[:-1]))
    corners = tuple(-p for p in padding), tuple(p - w + 1 for p, w in zip(padding, window, strict=True))
    descriptor = Descriptor(
        x, (pixels, channels), NVMMASharedLayout(32, 16), corners=corners, element_strides=(1, *strides, 1)
    )
    return Target(90).compile(
        f"An im2col load for tap {list(tap)} of a convolution with a window of {list(window)}, "
        f"padding of {list(padding)} and strides of {list(strides)}",
        kernels.im2col,
        (1,),
        [descriptor, output("y", "f16", seen.reshape(-1, channels)[first : first + pixels])],
        start=(
            batch,
            *(i * s - p for i, s, p in zip(position, strides, padding, strict=True)),
            first_channel,
        ),
        tap=tap,
    )


CASES: dict[str, Callable[[], Case]] = {
    "sm90_im2col_3d": partial(im2col, (14,), (3,), (1,), (1,), (2,), 3),
    "sm90_im2col_4d_strided": partial(im2col, (7, 9), (3, 2), (1, 2), (2, 3), (0, 1), 6),
    "sm90_im2col_5d": partial(im2col, (3, 4, 4), (2, 3, 3), (0, 1, 0), (1, 1, 1), (1, 0, 2), 1),
    "sm100_load_16x64b": partial(tensor_memory_shapes, "s32", "32x32b", "16x64b"),
    "sm100_load_16x128b": partial(tensor_memory_shapes, "s32", "16x64b", "16x128b"),
    "sm100_load_16x256b": partial(tensor_memory_shapes, "s32", "16x128b", "16x256b"),
    "sm100_load_packed": partial(tensor_memory_shapes, "s16", "16x256b", "16x64b"),
    "sm100_copy_128x128b": partial(tensor_memory_copy, 4, bit_order("ccrrrrrrr")),
    "sm100_copy_128x256b": partial(tensor_memory_copy, 16, NVMMASharedLayout(64, 32)),
    "sm100_no_swizzle": unswizzled_matmul,
    "sm100_pair_m128": partial(pair_matmul, (128, 64, 32), 64),
    "sm100_pair_m256": partial(pair_matmul, (256, 32, 32), 32),
    "sm100_pair_tensor_memory_a": partial(pair_matmul, (256, 32, 32), 32, move_a=True),
}
