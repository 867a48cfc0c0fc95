"""Compiles CUDA sources, and turns what their host code prints through `host.hpp` into a launch."""

import functools
import importlib.metadata
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from .case import MAP_ELEMENTS, MAP_SWIZZLES, Buffer, Case, Json, Shape

CUTLASS = importlib.metadata.distribution("nvidia-cutlass")
INCLUDES = ("cutlass_library/source/include", "cutlass_library/source/tools/util/include")

# The top 16 bits of the words that stand for a pointer and for a tensor map.
POINTER_MARK, MAP_MARK = 0x7A7A, 0x7B7B
MAP_WORDS = 16


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def nvcc_name() -> str:
    return "nvcc " + str(re.findall(r"release ([\d.]+)", run("nvcc", "--version"))[0])


def nvcc(source: str, sm: str, *flags: str | Path) -> None:
    run(
        *("nvcc", Path(__file__).parent / source, f"-gencode=arch=compute_{sm},code=compute_{sm}", *flags),
        *("-std=c++17", "-DNDEBUG", "--expt-relaxed-constexpr"),
        *(f"-I{CUTLASS.locate_file(folder)}" for folder in INCLUDES),
    )


@functools.cache
def compile_module(source: str, sm: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        ptx = Path(folder) / "module.ptx"
        nvcc(source, sm, "-ptx", "-o", ptx)
        return ptx.read_text()


def kernel_case(
    description: str, source: str, sm: str, entry: str, buffers: list[Buffer], **launch: Any
) -> Case:
    """One kernel of a source that has no host code. Its parameters are pointers to the `buffers`."""
    header, *kernels = re.split(r"(?=\.visible \.entry )", compile_module(source, sm))
    (kernel,) = (kernel for kernel in kernels if kernel.startswith(f".visible .entry {entry}("))
    launch = {"grid": [1, 1, 1], "block": [32, 1, 1], **launch, "args": [each.pointer() for each in buffers]}
    return Case(description, nvcc_name(), header + kernel, buffers, launch)


class Program:
    """The PTX of a source, and the report of its host code."""

    def __init__(self, source: str, sm: str, size: Shape, config: str = "") -> None:
        with tempfile.TemporaryDirectory() as folder:
            host = Path(folder) / "host"
            nvcc(
                *(source, sm, f"-DCONFIG={config}", "-DCUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL"),
                # Padding would otherwise differ from run to run.
                "-Xcompiler=-ftrivial-auto-var-init=zero",
                *("--keep", "--keep-dir", folder, "-o", host),
            )
            self.ptx = next(Path(folder).glob("*.ptx")).read_text()
            lines = run(host, *map(str, size)).splitlines()
        self.report: dict[str, list[list[int]]] = defaultdict(list)
        for key, *numbers in map(str.split, lines):
            self.report[key].append([int(number) for number in numbers])

    def __getitem__(self, key: str) -> list[int]:
        (numbers,) = self.report[key]
        return numbers

    def case(self, description: str, buffers: list[Buffer]) -> Case:
        def place(address: int) -> Json:
            return {"buffer": buffers[address >> 32 & 0xFFFF].name, "offset": address & 0xFFFF_FFFF}

        def tensor_map(index: int) -> Json:
            address, element, interleave, swizzle, oob_fill = self.report["map"][index]
            return {
                "type": "tensor_map",
                **place(address),
                "element": MAP_ELEMENTS[element],
                **{key: self.report[key][index] for key in ("dims", "strides", "box", "element_strides")},
                "interleave": ("none", "16B", "32B")[interleave],
                "swizzle": MAP_SWIZZLES[swizzle],
                "oob_fill": ("zero", "nan")[oob_fill],
            }

        fields, words = [], self["params"]
        while words:
            word, count = words[0], 1
            if word >> 48 == MAP_MARK and words[:MAP_WORDS] == [word] * MAP_WORDS:
                fields.append(tensor_map(word & 0xFFFF))
                count = MAP_WORDS
            elif word >> 48 == POINTER_MARK:
                fields.append({"type": "ptr", **place(word)})
            else:
                fields.append({"type": "u64", "value": hex(word % 2**64) if word else 0})
            words = words[count:]

        launch: Json = {"grid": self["grid"], "block": self["block"]}
        if self["cluster"] != [1, 1, 1]:
            launch["cluster"] = self["cluster"]
        launch |= {"shared_bytes": self["shared_bytes"][0], "args": [{"type": "struct", "fields": fields}]}
        return Case(description, f"CUTLASS {CUTLASS.version}, {nvcc_name()}", self.ptx, buffers, launch)
