"""The IR as a pass sees it: a `Func` is a tree of `Region`s that hold `Node`s, which read and make `Value`s.

These are handles into the library's own IR. One that is stale, or belongs to another function, raises `HandleError`.
"""

from dataclasses import dataclass
from enum import Enum, Flag, auto
from typing import TypeAlias

from ptxt._errors import HandleError
from ptxt._native import Builder, Func, Kernel, Node, Operand, Region, Value, Variable

__all__ = [
    "BasicOp",
    "Builder",
    "Carried",
    "Effects",
    "Expr",
    "Func",
    "HandleError",
    "Kernel",
    "Node",
    "NodeKind",
    "Operand",
    "OperandLike",
    "Refusal",
    "Region",
    "Value",
    "Variable",
]

OperandLike: TypeAlias = Operand | Value | Variable | int | float | str
"""A string is the name of a special register, such as `%tid.x`."""


class NodeKind(Enum):
    """What a node is."""

    INSTRUCTION = auto()
    CALL = auto()
    SELECT = auto()
    """Runs one of its regions. A guarded instruction is a select with that instruction in one arm."""
    LOOP = auto()
    """Runs its region, and again while a test at the end holds."""
    RETURN = auto()
    EXIT = auto()
    TRAP = auto()
    UNREACHABLE = auto()
    PRAGMA = auto()


class Effects(Flag):
    """What a node does besides computing its outputs. One with none may be removed, merged and moved."""

    READS_MEMORY = 1
    """It may be removed if unread, but may not run where it did not before."""
    WRITES_MEMORY = 2
    VOLATILE = 4
    """Each run counts, and may give another result."""
    CONVERGENT = 8
    """The set of threads that reach it together is part of its meaning."""
    CONTROL = 16
    """It may not go on to the next node."""


class BasicOp(Enum):
    """What a plain integer, logic or move instruction does. All arithmetic wraps."""

    COPY = auto()
    """`mov`, of any type."""
    CHOOSE = auto()
    """`selp`, of any type."""
    ADD = auto()
    SUB = auto()
    NEG = auto()
    ABS = auto()
    MIN = auto()
    MAX = auto()
    MUL = auto()
    MUL_HI = auto()
    MUL_WIDE = auto()
    MAD = auto()
    MAD_WIDE = auto()
    DIV = auto()
    REM = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    NOT = auto()
    SHL = auto()
    SHR = auto()
    CONVERT = auto()
    """`cvt` between integers. `Builder.resize` builds one."""
    EQ = auto()
    """Like the next five, a `setp` of integers."""
    NE = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()


@dataclass(frozen=True, slots=True)
class Expr:
    """An instruction that is a `BasicOp` of plain values, as in `case Expr(BasicOp.ADD, "s32", (x, y))`."""

    op: BasicOp
    type: str
    """That of the sources, which says whether they are signed."""
    args: tuple[Value, ...]
    result: Value
    with_constant: tuple[Value, int] | None
    """The `x` and the bits of `k`, if it is `op x, k` with a number `k`, or `op k, x` and that is the same."""


@dataclass(frozen=True, slots=True)
class Carried:
    """A value that a loop carries from one iteration to the next: a phi in its header."""

    initial: Value
    inside: Value
    """The value by which the body reads it."""
    next: Value


class Refusal(Exception):  # noqa: N818 - it is no error
    """A pass raises this to leave its function as it was. The user is warned with the reason, `at` a place."""

    help: str | None

    def __init__(self, reason: str, /, at: Node | Func | None = None, *, help: str | None = None) -> None:
        super().__init__(reason)
        self.help, self._span = help, None if at is None else at._span
