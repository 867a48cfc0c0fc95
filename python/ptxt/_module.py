"""`Module`, and the functions that take several."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsFloat

from ptxt import _native
from ptxt._diff import Diff
from ptxt._errors import Diagnostic
from ptxt._function import Function, Parameter
from ptxt._launch import Arguments, Outcome
from ptxt._numbers import Extents, extents, number_text, unsigned
from ptxt._pass import Pass, stages

if TYPE_CHECKING:
    from ptxt._launch import Argument

MOST_NOTEBOOK_BYTES = 500_000
"""A module with more PTX than this would bloat a notebook just by being the value of a cell."""


class Module:
    """A PTX module. It never changes: each transform gives a new one. It prints as its IR.

    A kernel or function is named by a glob on its mangled or demangled name.
    Lines in errors, reports and instructions are those of the text that was loaded.
    """

    def __init__(
        self,
        ptx: str | bytes,
        /,
        *,
        name: str = "<ptx>",
        module: int | None = None,
        kernel: str | None = None,
        arch: str | None = None,
    ) -> None:
        """Loads PTX text, or the bytes of a file that `read` takes. Messages call it `name`."""
        if not isinstance(ptx, str | bytes):
            raise TypeError(f"expected PTX text, not `{type(ptx).__name__}`; `Module.read` takes a path")
        text = ptx.encode(errors="replace") if isinstance(ptx, str) else ptx
        self._native = _native.Module.parse(text, name, (module, arch, kernel))

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        /,
        *,
        module: int | None = None,
        kernel: str | None = None,
        arch: str | None = None,
    ) -> Module:
        """Loads a PTX file, or one module of a fatbin, an object, a library or a `cuobjdump -ptx` dump.

        Of several, it takes the one with the number `module`, from 1, that defines `kernel`, or that is for `arch`.
        """
        return cls._of(_native.Module.read(path, (module, arch, kernel)))

    @classmethod
    def _of(cls, native: _native.Module) -> Module:
        module = cls.__new__(cls)
        module._native = native
        return module

    @property
    def name(self) -> str:
        """What messages call it."""
        return self._native.header()[0]

    @property
    def version(self) -> str:
        """Its `.version`, such as `8.0`."""
        return self._native.header()[1]

    @property
    def target(self) -> str:
        """The architecture in its `.target`, such as `sm_90a`."""
        return self._native.header()[2]

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """The warnings from loading, linking and passes, and one if a change has cost it its debug information."""
        return tuple(Diagnostic(*fields) for fields in self._native.warnings())

    @property
    def remarks(self) -> tuple[Diagnostic, ...]:
        """Why passes have left code alone, as `--remarks` shows it."""
        return tuple(Diagnostic(*fields) for fields in self._native.remarks())

    @property
    def functions(self) -> dict[str, Function]:
        """Its kernels and device functions by their symbols, in order."""
        return dict(self._functions)

    @cached_property
    def _functions(self) -> dict[str, Function]:
        functions = {}
        for symbol, demangled, is_kernel, has_body, rows in self._native.functions():
            params = tuple(
                Parameter(name, ty, tuple(dimensions), size) for name, ty, dimensions, size in rows
            )
            functions[symbol] = Function(symbol, demangled, is_kernel, has_body, params, self._native)
        return functions

    def kernel(self, pattern: str = "*", /) -> Function:
        """The one kernel that matches."""
        return self._functions[self._native.kernel_matching(pattern)]

    def optimize(self) -> Module:
        """Runs the default optimisations, which keep every result bit for bit."""
        return self._of(self._native.run_passes(optimize=True, stages=(), test_each=False))

    def run_passes(self, *passes: str | Pass, test_each: bool = False) -> Module:
        """Runs passes in order: yours, and those of `ptxt.passes()` as `-p` names them.

        An exception in one of yours is the `__cause__` of an `Error` that names the pass and the function. With
        `test_each`, another names the first pass that changes what a kernel computes on made-up launches.
        """
        return self._of(self._native.run_passes(False, stages(passes), bool(test_each)))

    def specialize(
        self,
        kernel: str = "*",
        /,
        *,
        params: Mapping[int, SupportsFloat | str] | None = None,
        block: Extents | None = None,
        grid: Extents | None = None,
        no_alias: bool = False,
        checked: bool = True,
    ) -> Module:
        """Assumes a launch of the kernels that match, and optimises. Their signatures stay.

        `params` has values by position, from 0. A number takes the type of its parameter; for `.b32` and
        `.b64`, the kernel's use of it decides. Text is read as `--param` reads it, so `"f32:2.5"` is a
        float whatever the declaration. `no_alias` promises that nothing written through one pointer parameter
        is reached through another. The kernels trap when a parameter or the grid differs, unless `checked` is
        false.
        """
        assumed = {
            "params": [
                (
                    unsigned(index, "a key of `params`", 32),
                    value if isinstance(value, str) else number_text(value),
                )
                for index, value in (params or {}).items()
            ],
            "block": None if block is None else extents(block, "block"),
            "grid": None if grid is None else extents(grid, "grid"),
            "no_alias": bool(no_alias),
            "checked": bool(checked),
        }
        return self._of(self._native.specialize(kernel, assumed))

    def extract(self, kernel: str, /, *more: str) -> Module:
        """Keeps the kernels or functions that match, and all that they need."""
        return self._of(self._native.extract((kernel, *more)))

    def analyze(self, *kernels: str, block: Extents | None = None) -> list[dict[str, Any]]:
        """Reports on what matches, or else on each kernel: the `functions` of `ptxt analyze --json`."""
        text = self._native.analyze(kernels, None if block is None else extents(block, "block"))
        reports: list[dict[str, Any]] = json.loads(text)["functions"]
        return reports

    def run(
        self,
        kernel: str,
        /,
        *args: Argument,
        grid: Extents = 1,
        block: Extents | None = None,
        cluster: Extents | None = None,
        shared_bytes: int = 0,
        step_limit: int | None = None,
        allow_undefined: bool = False,
        sanitize: bool = False,
        equal_writes: bool = False,
        schedule: int | None = None,
        gpu: str | None = None,
    ) -> Outcome:
        """Interprets a kernel on the CPU, and writes its results into the arrays among `args`.

        A contiguous NumPy array is passed as a pointer, and None as a null pointer. A number takes the type
        of its parameter. A tuple of NumPy scalars and arrays is a C struct, and bytes are passed as they are.
        Without `block`, it is the kernel's `.reqntid`, or else 1. With `sanitize`, the outcome lists races in its
        `findings`. The other keywords are the flags of `ptxt run` too.

        Raises `Fault` if a thread cannot go on, runs past `step_limit` or, without `allow_undefined`, uses
        an undefined value. The arrays are then as they were.
        """
        function = self.kernel(kernel)
        if len(args) != len(function.params):
            types = ", ".join(param.type + "[]" * len(param.dimensions) for param in function.params)
            raise TypeError(f"`{function.name}` takes ({types}), but the number of arguments is {len(args)}")
        arguments = Arguments(args, function.params)
        request = {
            "kernel": function.name,
            "grid": extents(grid, "grid"),
            "block": None if block is None else extents(block, "block"),
            "shared_bytes": unsigned(shared_bytes, "`shared_bytes`", 32),
            "buffers": list(arguments.buffers.items()),
            "args": arguments.native(),
            "step_limit": None if step_limit is None else unsigned(step_limit, "`step_limit`", 64),
            "allow_undefined": bool(allow_undefined),
            "cluster": None if cluster is None else extents(cluster, "cluster"),
            "sanitize": bool(sanitize),
            "equal_writes": bool(equal_writes),
            "schedule": None if schedule is None else unsigned(schedule, "`schedule`", 64),
            "gpu": gpu,
        }
        buffers, variables, printed, instruction_count, step_count, report = self._native.run(request)
        arguments.write_back(buffers)
        return Outcome(
            printed, instruction_count, step_count, dict(variables), json.loads(report)["findings"]
        )

    def to_ptx(self) -> str:
        """Lifts it to PTX text."""
        return self._native.ptx()

    def to_html(self, *kernels: str, block: Extents | None = None, passes: Iterable[str | Pass] = ()) -> str:
        """The page of `ptxt view`, for the functions that match or else for all, with a column for each pass."""
        pipeline = stages([passes] if isinstance(passes, str | Pass) else passes)
        shape = None if block is None else extents(block, "block")
        return self._native.html(kernels, shape, pipeline, is_fragment=False)

    def __str__(self) -> str:
        return self._native.text()

    def __repr__(self) -> str:
        count = len(self._functions)
        return f"<ptxt.Module {self.name!r}: {self.target}, {count} function{'s' * (count != 1)}>"

    def _repr_html_(self) -> str | None:
        is_small = len(self.to_ptx()) <= MOST_NOTEBOOK_BYTES
        return self._native.html((), None, (), is_fragment=True) if is_small else None


def link(*modules: Module, keep: str | Iterable[str] = (), target: str | None = None) -> Module:
    """Makes one module of several. With `keep`, only the symbols that match stay, with what they need.

    Code for a target before `sm_70` may rely on a warp's lanes running in step, and is raised past that only
    if `target` names the target of the result, such as `"sm_80"`.

    A name that none of them defines is among the result's `warnings`. Its lines are those of its `to_ptx()`.
    """
    natives = [_native_of(module) for module in modules]
    return Module._of(_native.Module.link(natives, _patterns(keep), target))


def diff(old: Module, new: Module, /, *, kernels: str | Iterable[str] = ()) -> Diff:
    """Compares what two modules mean, whatever their registers and labels are called."""
    return Diff(_native.Diff.between(_native_of(old), _native_of(new), _patterns(kernels)))


def passes() -> dict[str, str]:
    """The name of each pass for `Module.run_passes`, and what it does."""
    return dict(_native.passes())


def _native_of(module: Module) -> _native.Module:
    if not isinstance(module, Module):
        raise TypeError(f"expected a `ptxt.Module`, not `{type(module).__name__}`")
    return module._native


def _patterns(patterns: str | Iterable[str]) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)
