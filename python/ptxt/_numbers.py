"""Python's and NumPy's numbers, in the forms that the native module takes."""

import numbers
import operator
from collections.abc import Sequence
from typing import SupportsFloat, SupportsIndex, TypeAlias

Extents: TypeAlias = SupportsIndex | Sequence[SupportsIndex]


def extents(given: Extents, what: str) -> tuple[int, int, int]:
    """The size of a block or a grid along x, y and z."""
    sizes = [operator.index(size) for size in (given if isinstance(given, Sequence) else [given])]
    if not 1 <= len(sizes) <= 3 or not all(0 < size < 2**32 for size in sizes):
        raise ValueError(f"`{what}` takes one to three positive 32-bit numbers, not {given!r}")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def unsigned(given: SupportsIndex, what: str, bits: int) -> int:
    """A count or an index. `what` names it in errors."""
    if not isinstance(given, SupportsIndex):
        raise TypeError(f"{what} has to be an integer, not {given!r}")
    if not 0 <= (number := operator.index(given)) < 2**bits:
        raise ValueError(f"{what} has to be from 0 to {2**bits - 1}, not {number}")
    return number


def number_text(number: SupportsFloat) -> str:
    """Text that reads back exactly, and shows whether the number is an integer."""
    if isinstance(number, numbers.Integral):
        return str(int(number))
    if isinstance(number, numbers.Real):
        return repr(float(number))
    raise TypeError(f"expected a number, not `{type(number).__name__}`")
