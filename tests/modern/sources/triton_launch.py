"""Compiles a Triton or Gluon kernel ahead of time, and passes its arguments as Triton's launcher does."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import TMA_DTYPE_DEVICE_TO_HOST
from triton.experimental.gluon import GluonASTSource

from .case import MAP_ELEMENTS, MAP_SWIZZLES, Buffer, Case, Json, Shape, scratch

TRITON_TYPES = {
    **{"f16": "fp16", "bf16": "bf16", "f32": "fp32", "f64": "fp64", "e4m3": "fp8e4nv", "e5m2": "fp8e5"},
    **{f"s{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}


@dataclass
class Descriptor:
    """A tensor descriptor that the host makes. Shapes start with the outermost dimension, as in Triton."""

    buffer: Buffer
    block: Shape
    layout: Any = None
    """The layout in shared memory, for Gluon."""
    oob_fill: str = "zero"
    corners: tuple[Shape, Shape] | None = None
    """The lower and the upper corner of an im2col map."""
    element_strides: Shape = ()

    def signature(self) -> str:
        block = f"{TRITON_TYPES[self.buffer.element]}{list(self.block)}"
        if self.corners:
            return f"tensordesc_im2col<{block},input_rank={self.buffer.values.ndim},{self.layout!r}>"
        return f"tensordesc<{block},{self.layout!r}>" if self.layout else f"tensordesc<{block}>"

    def args(self, chosen: Json) -> list[Json]:
        """The map, with the box and swizzle that the compiler has `chosen`; then the shape and strides."""
        shape = self.buffer.values.shape
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        tensor_map: Json = {
            "type": "tensor_map",
            "buffer": self.buffer.name,
            "element": MAP_ELEMENTS[TMA_DTYPE_DEVICE_TO_HOST[chosen["elem_type"]]],
            "dims": [shape[-1] * (2 if chosen["fp4_padded"] else 1), *shape[-2::-1]],
            "strides": [stride * chosen["elem_size"] for stride in strides[-2::-1]],
            "swizzle": MAP_SWIZZLES[chosen["swizzle"]],
            "oob_fill": self.oob_fill,
        }
        if self.corners:
            lower, upper = (corner[::-1] for corner in self.corners)
            pixels, channels = chosen["block_size"]
            tensor_map["im2col"] = {
                "lower_corner": lower,
                "upper_corner": upper,
                "channels": channels,
                "pixels": pixels,
            }
        else:
            tensor_map["box"] = chosen["block_size"][::-1]
        if self.element_strides:
            tensor_map["element_strides"] = self.element_strides[::-1]
        return [
            tensor_map,
            *({"type": "s32", "value": size} for size in shape),
            *({"type": "s64", "value": stride} for stride in strides),
        ]


Arg = Buffer | Descriptor | int


def signature_of(arg: Arg) -> str:
    if isinstance(arg, Descriptor):
        return arg.signature()
    return f"*{TRITON_TYPES[arg.element]}" if isinstance(arg, Buffer) else "i32"


@dataclass
class Target:
    """What a kernel is compiled for."""

    sm: int
    options: Json = field(default_factory=dict)
    line_info: bool = False

    def compile(self, description: str, kernel: Any, grid: Shape, args: list[Arg], **constants: Any) -> Case:
        signature = dict(zip(kernel.arg_names, map(signature_of, args), strict=False))
        aligned = {
            (index,): [["tt.divisibility", 16]]
            for index, arg in enumerate(args)
            if isinstance(arg, Buffer) or (isinstance(arg, int) and arg % 16 == 0)
        }
        source_type = GluonASTSource if kernel.is_gluon() else triton.compiler.ASTSource
        source = source_type(kernel, signature | dict.fromkeys(constants, "constexpr"), constants, aligned)
        with triton.knobs.compilation.scope():
            triton.knobs.compilation.disable_line_info = not self.line_info
            compiled = triton.compile(source, GPUTarget("cuda", self.sm, 32), self.options)
        metadata = compiled.metadata

        buffers: list[Buffer] = []
        passed: list[Json] = []
        chosen = iter(metadata.tensordesc_meta or [])
        for arg in args:
            if isinstance(arg, Descriptor):
                buffers.append(arg.buffer)
                passed += arg.args(next(chosen))
            elif isinstance(arg, Buffer):
                buffers.append(arg)
                passed.append(arg.pointer())
            else:
                passed.append({"type": "s32", "value": arg})

        x, y, z = (*grid, 1, 1)[:3]
        blocks = [x * metadata.num_ctas, y, z]
        # Two pointers come last: to scratch space for tensor maps, and to that of the profiler.
        null = {"type": "u64", "value": 0}
        if metadata.global_scratch_size:
            buffers.append(scratch("scratch", metadata.global_scratch_size * math.prod(blocks)))
        passed += [buffers[-1].pointer() if metadata.global_scratch_size else null, null]

        launch: Json = {"grid": blocks, "block": [32 * metadata.num_warps, 1, 1]}
        if metadata.num_ctas > 1:
            launch["cluster"] = [metadata.num_ctas, 1, 1]
        launch |= {"shared_bytes": metadata.shared, "args": passed}
        compiler = f"Triton {triton.__version__}" + (" (Gluon)" if kernel.is_gluon() else "")
        return Case(description, compiler, without_paths(compiled.asm["ptx"]), buffers, launch)


def without_paths(ptx: str) -> str:
    """Keeps only the last part of each `.file`, and drops the DWARF section that spells out the folder."""
    ptx = re.sub(r'(\.file\s+\d+ )"([^"]*)"', lambda file: f'{file[1]}"{Path(file[2]).name}"', ptx)
    return re.sub(r"\.section\s+\.debug_(info|abbrev)\s*\{[^}]*\}", "", ptx)
