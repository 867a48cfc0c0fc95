"""Facts about a `Func`: the built-in analyses, and `Forward` and `Backward` for your own on the same solvers.

An analysis describes the function as it was when it was made, and knows nothing of later edits. Making one again is free
until the function changes. If edits have left the IR invalid, it raises `ptxt.Error`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

from ptxt import _native
from ptxt._native import Constants, LiveCode, Loops, Pointers, Ranges, RegisterPressure, Uniformity, Uses
from ptxt.ir import Effects, Func, Node, NodeKind, Value, Variable
from ptxt.isa import AddressSpace

__all__ = [
    "Backward",
    "Constants",
    "Forward",
    "Induction",
    "IntRange",
    "Lattice",
    "LiveCode",
    "Loop",
    "Loops",
    "MemoryAccess",
    "Pointer",
    "Pointers",
    "Ranges",
    "RegisterPressure",
    "Uniform",
    "Uniformity",
    "Uses",
]

F = TypeVar("F")


@dataclass(frozen=True, slots=True)
class IntRange:
    """What is known of an integer or a predicate."""

    width: int
    unsigned: tuple[int, int]
    """Its least and its greatest value, read as unsigned."""
    signed: tuple[int, int]
    known_zeros: int
    known_ones: int


class Uniform(IntEnum):
    """Among which threads something is proved to be the same, from the weakest claim to the strongest."""

    NOWHERE = 0
    IN_WARP = 1
    IN_BLOCK_UNLESS_RACING = 2
    IN_BLOCK = 3


@dataclass(frozen=True, slots=True)
class Induction:
    """A value that a loop carries, and that each iteration adds the same to."""

    variable: Value
    start: Value
    step: int
    scaled_step: tuple[Value, int] | None
    """A value that does not change in the loop and its factor, whose product is added as well."""


@dataclass(frozen=True, slots=True)
class Loop:
    """What is known of one loop."""

    depth: int
    """1 for a loop that is in no other."""
    inductions: Sequence[Induction]
    least_trips: int
    most_trips: int | None
    """None if it may never end."""


@dataclass(frozen=True, slots=True)
class Pointer:
    """Where an address points: to its base plus `offset_bytes` plus any multiple of `stride_bytes`."""

    variable: Variable | None
    """The base, if that is the address of a variable."""
    param: Variable | None
    """The kernel's parameter, if the base is a pointer in one."""
    space: AddressSpace | None
    """The space that it points into, if that is proved."""
    offset_bytes: int
    stride_bytes: int | None
    """None if the offset is a constant."""
    align_bytes: int


@dataclass(frozen=True, slots=True)
class MemoryAccess:
    """What an instruction does at one of its addresses."""

    node: Node
    operand_index: int
    named_space: AddressSpace | None
    """The space that the instruction names; None if it is generic. The pointer may know more."""
    pointer: Pointer
    width_bytes: int | None
    """How many bytes one thread touches there, if that is known."""
    reads: bool
    writes: bool


class Lattice(ABC, Generic[F]):
    """The facts of an analysis: any immutable objects that `==` compares."""

    bottom: F
    """The fact of a value that nothing has reached yet."""

    @abstractmethod
    def join(self, a: F, b: F, /) -> F:
        """What holds of a value that is either of the two. Neither is `bottom`."""


class Forward(Lattice[F]):
    """An analysis that follows values from where they are made. The solver deals with all control flow."""

    @abstractmethod
    def initial(self, value: Value, /) -> F:
        """What is known of a value by itself. This is all for a constant, an undefined value or a parameter."""

    @abstractmethod
    def transfer(self, node: Node, inputs: Sequence[F], /) -> Sequence[F] | None:
        """The fact of each output of an instruction or a call, from those of its inputs. None means `initial`."""

    def widen(self, old: F, new: F, count: int, /) -> F:
        """The join on a back edge that has been taken `count` times. A long rising chain must jump ahead here."""
        return self.join(old, new)

    def can_take(self, node: Node, arm: int, condition: F, /) -> bool:
        """Whether a select can pick an arm. For a loop, arm 0 is the back edge and arm 1 the exit."""
        return True

    def control_dependence(self, node: Node, condition: F, /) -> F:
        """What the test of a select or a loop adds to the outputs that differ by the way that it went."""
        return self.bottom

    def solve(self, func: Func, /) -> dict[Value, F]:
        """The fact of each value."""
        return _native.solve_forward(self, func)


class Backward(Lattice[F]):
    """An analysis of what readers demand of each value. The lattice must be of finite height."""

    @abstractmethod
    def transfer(self, node: Node, outputs: Sequence[F], /) -> Sequence[F] | None:
        """What a node demands of each input; the only one of a select or a loop is here its condition.

        It is asked of the roots, the nodes of whose outputs something is demanded, and those around any of these.
        """

    def is_root(self, node: Node, /) -> bool:
        """Whether to start from a node. By default, from those that have to run even if nothing reads them."""
        if node.regions:
            return node.kind is NodeKind.LOOP
        return bool(node.effects & ~Effects.READS_MEMORY)

    def of_result(self, value: Value, /) -> F:
        """What callers demand of a `.reg` result at the end of the root. A `ret` reads its results as inputs."""
        return self.bottom

    def solve(self, func: Func, /) -> dict[Value, F]:
        """The join of all that is demanded of each value."""
        return _native.solve_backward(self, func)
