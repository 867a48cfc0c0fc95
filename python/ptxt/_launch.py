"""Lays out the arguments of a launch, and brings its results back into the arrays."""

from __future__ import annotations

import json
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypeAlias

from ptxt._function import Parameter
from ptxt._numbers import number_text

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Argument: TypeAlias = (
        NDArray[Any] | np.generic | float | bytes | "TensorMap" | tuple["Argument", ...] | None
    )

POINTER_BYTES = 8
MAP_BYTES, MAP_ALIGNMENT = 128, 64
ELEMENTS = {
    "bfloat16": "bf16",
    "float16": "f16",
    "float32": "f32",
    "float64": "f64",
    "int32": "s32",
    "int64": "s64",
}


@dataclass(frozen=True, eq=False)
class TensorMap:
    """A `CUtensorMap` argument for the tensor in `array`. The other fields are the keys of a launch file's map.

    As in CUDA, lists start with the innermost dimension. `dims` and `element` default to those of the array.
    """

    array: NDArray[Any]
    box: Sequence[int] = ()
    _: KW_ONLY
    dims: Sequence[int] | None = None
    strides: Sequence[int] | None = None
    element: str | None = None
    element_strides: Sequence[int] | None = None
    swizzle: str | None = None
    oob_fill: str | None = None
    interleave: str | None = None
    im2col: Mapping[str, int | Sequence[int]] | None = None

    def _keys(self) -> dict[str, object]:
        array = self.array
        given = {it.name: getattr(self, it.name) for it in fields(self)[1:]}
        return {
            "dims": array.shape[::-1] if array.flags.c_contiguous else array.shape,
            "element": ELEMENTS.get(array.dtype.name, f"u{8 * array.itemsize}"),
        } | {key: value for key, value in given.items() if value is not None}


@dataclass(frozen=True)
class Outcome:
    """What a run gives, apart from what it wrote to its arrays."""

    printed: str
    instruction_count: int
    """How many instructions all threads ran together."""
    step_count: int
    """What `step_limit` counts: a step is one instruction, for the lanes of a warp that run it together."""
    written_variables: Mapping[str, bytes] = field(repr=False)
    """The module's `.global` variables that the kernel wrote to."""
    findings: list[dict[str, Any]] = field(repr=False)
    """With `sanitize`, the `findings` of `ptxt run --sanitize --json`."""


Number: TypeAlias = str | tuple[str, str]
"""As text, and for a NumPy scalar also as text with a type."""


@dataclass(eq=False)
class Array:
    """An array among the arguments, and where the kernel finds it."""

    number: int
    memory: NDArray[np.uint8]
    buffer: str = ""
    offset: int = 0
    map: TensorMap | None = None
    """What is passed in place of a pointer."""

    def native(self) -> tuple[str, int] | str:
        if self.map is None:
            return self.buffer, self.offset
        return json.dumps(self.map._keys() | {"buffer": self.buffer, "offset": self.offset}, default=int)

    @property
    def address(self) -> int:
        return self.memory.ctypes.data


class Arguments:
    """The arguments of one launch. Arrays that overlap share a buffer, as they would on a GPU."""

    def __init__(self, args: Sequence[Argument], params: Sequence[Parameter]) -> None:
        self._arrays: list[Array] = []
        self._args = [self._argument(arg, params[index], index) for index, arg in enumerate(args)]
        self.buffers: dict[str, bytearray] = {}
        name, start, end = "", 0, 0
        for array in sorted(self._arrays, key=lambda array: array.address):
            if array.address >= end:
                name, start = self._new_name(array.number), array.address
                self.buffers[name] = bytearray()
            array.buffer, array.offset = name, array.address - start
            self.buffers[name] += array.memory[len(self.buffers[name]) - array.offset :].data
            end = start + len(self.buffers[name])

    def native(self) -> list[Number | list[bytes | tuple[str, int] | str]]:
        return [
            arg
            if not isinstance(arg, list)
            else [part.native() if isinstance(part, Array) else part for part in arg]
            for arg in self._args
        ]

    def write_back(self, results: Sequence[bytes]) -> None:
        """Changes the arrays that the kernel changed: all of them, or none."""
        before, after = self.buffers, dict(zip(self.buffers, results, strict=True))
        changed = []
        for array in self._arrays:
            part = slice(array.offset, array.offset + array.memory.size)
            if (contents := after[array.buffer][part]) != before[array.buffer][part]:
                if not array.memory.flags.writeable:
                    raise ValueError(f"the kernel changed argument {array.number}, which is read-only")
                changed.append((array, contents))
        for array, contents in changed:
            array.memory.data[:] = contents

    def _new_name(self, number: int) -> str:
        name = f"arg{number}"
        return f"{name}_{len(self.buffers)}" if name in self.buffers else name

    def _argument(self, arg: Argument, param: Parameter, number: int) -> Number | list[bytes | Array]:
        import numpy as np  # noqa: PLC0415 - only a run needs it

        # A parameter such as `.b8[2]`, for a half, says nothing of a number's type.
        if not isinstance(arg, numbers.Real) or param.dimensions:
            return self._lay_out(arg, number)[0]
        text = number_text(arg)
        if isinstance(arg, np.generic) and param.type.startswith("b"):
            return text, f"{arg.dtype.kind.replace('i', 's')}{8 * arg.itemsize}:{text}"
        return text

    def _lay_out(self, arg: Argument, number: int) -> tuple[list[bytes | Array], int]:
        """The parts of a value as C places them, and its alignment."""
        import numpy as np  # noqa: PLC0415 - only a run needs it

        if arg is None:
            return [bytes(POINTER_BYTES)], POINTER_BYTES
        if isinstance(arg, bytes):
            return [arg], 1
        if isinstance(arg, TensorMap):
            if not isinstance(arg.array, np.ndarray):
                raise TypeError(f"argument {number}: a `TensorMap` needs a NumPy array")
            self._lay_out(arg.array, number)
            self._arrays[-1].map = arg
            return [self._arrays[-1]], MAP_ALIGNMENT
        if isinstance(arg, tuple):
            parts: list[bytes | Array] = []
            size, alignment = 0, 1
            for member in arg:
                inner, inner_alignment = self._lay_out(member, number)
                inner.insert(0, bytes(-size % inner_alignment))
                parts += inner
                size += sum(
                    len(part) if isinstance(part, bytes) else MAP_BYTES if part.map else POINTER_BYTES
                    for part in inner
                )
                alignment = max(alignment, inner_alignment)
            return [*parts, bytes(-size % alignment)], alignment
        if not isinstance(arg, np.ndarray | np.generic):
            wanted = "a NumPy array, a number, a tuple, bytes or None"
            if isinstance(arg, numbers.Real):
                wanted = "a NumPy scalar such as `numpy.int32(1)` for a struct or its member"
            raise TypeError(f"argument {number}: expected {wanted}, not `{type(arg).__name__}`")
        if arg.dtype.hasobject or arg.dtype.kind == "U" or not arg.dtype.isnative:
            raise TypeError(f"argument {number}: a kernel cannot read the type `{arg.dtype}`")
        if isinstance(arg, np.generic):
            return [arg.tobytes()], arg.dtype.alignment
        if not (arg.flags.c_contiguous or arg.flags.f_contiguous):
            raise ValueError(
                f"argument {number} is not contiguous; `numpy.ascontiguousarray` makes a copy that is"
            )
        self._arrays.append(Array(number, np.asarray(arg).ravel("A").view(np.uint8)))
        return [self._arrays[-1]], POINTER_BYTES
