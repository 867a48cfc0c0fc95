"""The base of the classes in `ptxt.isa`."""

from dataclasses import dataclass, field

from ptxt import _native


@dataclass(frozen=True, eq=False, kw_only=True)
class Semantics:
    """What an instruction does. `Node.semantics` and `decode` make one, and `str` spells it.

    Two are equal if they mean the same, also in the modifiers that have no field here.
    """

    _decoded_from: str = field(repr=False)

    def __str__(self) -> str:
        return _native.encode(self)

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other) if isinstance(other, Semantics) else NotImplemented

    def __hash__(self) -> int:
        return hash(str(self))
