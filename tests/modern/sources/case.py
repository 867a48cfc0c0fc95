"""A test case: a kernel, its launch, and what NumPy says that its buffers end as."""

import json
import math
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Json = dict[str, Any]
Shape = tuple[int, ...]

# What each byte of an output starts as, so that an element that is never written shows.
FILL = 0x5A


def size_bytes(element: str) -> int:
    return 1 if element in ("e4m3", "e5m2") else int(element.lstrip("bfsu")) // 8


def numpy_type(element: str) -> str:
    return f"<{element[0].replace('s', 'i')}{size_bytes(element)}"


def encode(values: Array, element: str) -> bytes:
    """Refuses to round, so that no expected value depends on the order or the precision of a sum."""
    if element == "bf16":
        halves = np.frombuffer(encode(values, "f32"), "<u2")
        assert not halves[::2].any(), "a value is not exact in bf16"
        return halves[1::2].tobytes()
    stored = values.astype(numpy_type(element))
    assert np.array_equal(stored, values), f"a value is not exact in {element}"
    return stored.tobytes()


def splitmix64(seed: int, count: int) -> list[int]:
    z = np.uint64(seed) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return [int(r) for r in z ^ (z >> np.uint64(31))]


@dataclass
class Buffer:
    name: str
    element: str
    values: Array
    """What an input starts as, or what an output ends as."""
    keys: Json
    """Its other keys in the launch file."""
    files: dict[str, bytes] = field(default_factory=dict)

    def ends_as(self, values: Array) -> "Buffer":
        file = f"{self.name}.expected.bin"
        files = self.files | {file: encode(values, self.element)}
        return Buffer(self.name, self.element, values, self.keys | {"expected": file}, files)

    def pointer(self) -> Json:
        return {"type": "ptr", "buffer": self.name}

    def to_json(self) -> Json:
        return {"name": self.name, "type": self.element, "count": self.values.size} | self.keys


def random(name: str, element: str, shape: Shape, low: int = -4, high: int = 4, scale: float = 1) -> Buffer:
    """An input that the launch file's `random` makes."""
    seed = zlib.crc32(f"{name} {element} {shape}".encode()) % 10_000
    integers = [low + (r * (high - low + 1) >> 64) for r in splitmix64(seed, math.prod(shape))]
    values = np.array(integers, np.float64).reshape(shape) * scale
    return Buffer(name, element, values, {"random": {"min": low, "max": high, "scale": scale, "seed": seed}})


def given(name: str, element: str, values: Array) -> Buffer:
    """An input that is read from a file."""
    return Buffer(name, element, values, {"input": f"{name}.bin"}, {f"{name}.bin": encode(values, element)})


def output(name: str, element: str, values: Array) -> Buffer:
    return Buffer(name, element, values, {"fill": FILL}).ends_as(values)


def scratch(name: str, count: int) -> Buffer:
    return Buffer(name, "u8", np.zeros(count), {"fill": FILL, "compare": {"kind": "ignore"}})


# The width and the bias of the exponent, and the width of the mantissa, of the floats that are packed.
PACKED_FLOATS = {"e2m1": (2, 1, 1), "e2m3": (2, 1, 3), "e3m2": (3, 3, 2)}


def narrow_matrix(name: str, form: str, rows: int, columns: int) -> tuple[Buffer, Array]:
    """A matrix of floats of 8 bits or fewer, as it is stored and as numbers."""
    if form not in PACKED_FLOATS:
        buffer = random(name, form, (rows, columns))
        return buffer, buffer.values
    exponent_bits, bias, mantissa_bits = PACKED_FLOATS[form]
    width = 1 + exponent_bits + mantissa_bits
    buffer = random(name, "u8", (rows, columns * width // 8), 0, 255)
    bits = np.unpackbits(buffer.values.astype(np.uint8), bitorder="little").reshape(rows, columns, width)
    rest, mantissa = np.divmod(bits @ 2 ** np.arange(width), 2**mantissa_bits)
    sign, exponent = np.divmod(rest, 2**exponent_bits)
    significand = (exponent > 0) + mantissa / 2**mantissa_bits
    return buffer, (-1.0) ** sign * significand * 2.0 ** (np.maximum(exponent, 1) - bias)


def block_scales(name: str, shape: Shape, block: int) -> tuple[Buffer, Array]:
    """Scales as they are stored, and as numbers: ue4m3 for blocks of 16 elements, or else ue8m0."""
    if block == 16:
        scales = random(name, "e4m3", shape, 1, 4, 0.5)
        return scales, scales.values
    scales = random(name, "u8", shape, 126, 128)
    return scales, 2 ** (scales.values - 127)


def product(a: Array, b: Array) -> Array:
    # Adding zero turns a negative zero into the positive one that an accumulator starts as.
    return a @ b + 0.0


# The names of `CUtensorMapDataType` and `CUtensorMapSwizzle`, in the order of their values.
MAP_ELEMENTS = (
    *("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32_ftz", "tf32", "tf32_ftz"),
    *("16u4_align8b", "16u4_align16b", "16u6_align16b"),
)
MAP_SWIZZLES = ("none", "32B", "64B", "128B", "128B_atom_32B", "128B_atom_32B_flip_8B", "128B_atom_64B")


def without_comments(ptx: str) -> str:
    lines = (re.sub(r"\s*//.*", "", line).rstrip() for line in ptx.splitlines())
    return "".join(f"{line}\n" for line in lines if line)


@dataclass
class Case:
    description: str
    compiler: str
    ptx: str
    buffers: list[Buffer]
    launch: Json
    """`grid`, `block`, `cluster`, `shared_bytes` and `args`."""

    @property
    def target(self) -> str:
        return str(re.findall(r"^\.target (\w+)", self.ptx, re.MULTILINE)[0])

    def write(self, folder: Path) -> None:
        (entry,) = re.findall(r"\.entry (\w+)", self.ptx)
        launch = {
            "format": "ptxt-launch",
            "format_version": 1,
            "description": self.description,
            "origin": f"{self.compiler}, {self.target}; expected values from NumPy",
            "entry": entry,
            "buffers": [buffer.to_json() for buffer in self.buffers],
        } | self.launch
        folder.mkdir(parents=True, exist_ok=True)
        for stale in folder.glob("*.bin"):
            stale.unlink()
        (folder / "kernel.ptx").write_text(without_comments(self.ptx))
        (folder / "launch.json").write_text(to_text(launch) + "\n")
        for buffer in self.buffers:
            for name, data in buffer.files.items():
                (folder / name).write_bytes(data)


def to_text(launch: Json) -> str:
    """JSON with a line for each key, buffer and argument."""

    def spell(key: str, value: Any) -> str:
        if key in ("buffers", "args"):
            return "[\n" + ",\n".join(f"    {json.dumps(item)}" for item in value) + "\n  ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'  "{key}": {spell(key, value)}' for key, value in launch.items()) + "\n}"
