"""The result of comparing two modules."""

from typing import Literal

from ptxt import _native


class Diff:
    """How two modules differ, from `ptxt.diff`. It is true if they do, and prints as `ptxt diff` does."""

    def __init__(self, native: _native.Diff) -> None:
        self._native = native

    @property
    def changes(self) -> dict[str, Literal["added", "removed", "modified"]]:
        """The functions and variables that differ. A change of only the version or target is not here."""
        return dict(self._native.changes())

    def to_json(self) -> str:
        """The report of `ptxt diff --json`: each changed line, with its line in the PTX and in the source."""
        return self._native.json()

    def to_html(self) -> str:
        """A page with the functions that differ side by side."""
        return self._native.html(is_fragment=False)

    def __bool__(self) -> bool:
        return not self._native.is_empty()

    def __str__(self) -> str:
        return self._native.text()

    def __repr__(self) -> str:
        return f"<ptxt.Diff: {(self.changes or 'the header') if self else 'none'}>"

    def _repr_html_(self) -> str | None:
        return self._native.html(is_fragment=True) if self else None
