"""The read-only view of a module's functions."""

from dataclasses import dataclass, field
from functools import cached_property

from ptxt import _native
from ptxt.ir import Func


@dataclass(frozen=True)
class Parameter:
    """A parameter of a function, as `ptxt stats --json` describes it."""

    name: str
    type: str
    """Without its dot, such as `u64`. For an array it is that of an element."""
    dimensions: tuple[int | None, ...]
    """The extents of an array, with None for `[]`. A struct is an array of `b8`."""
    size_bytes: int | None


@dataclass(frozen=True)
class Instruction:
    """An instruction with its modifiers, such as `ld.global.f32`, and the line that it came from."""

    opcode: str
    line: int | None


@dataclass(frozen=True)
class Function:
    """A kernel or a device function. One that is only declared has no body."""

    name: str
    demangled_name: str | None
    is_kernel: bool
    has_body: bool
    params: tuple[Parameter, ...]
    _module: _native.Module = field(repr=False)

    @cached_property
    def instructions(self) -> tuple[Instruction, ...]:
        """Its instructions and calls, in order. Branches and returns are structure, and not listed."""
        return tuple(Instruction(*fields) for fields in self._module.instructions(self.name))

    @cached_property
    def body(self) -> Func | None:
        """Its code, to walk and to analyse. Only a pass can edit it."""
        return self._module.body(self.name)
