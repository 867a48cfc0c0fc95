"""Errors and warnings. The native module raises these classes."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Fields = tuple[
    Literal["error", "warning", "remark"], str, str, str | None, str | None, int | None, int | None
]


@dataclass(frozen=True)
class Diagnostic:
    """One error, warning or remark. Lines and columns count from 1."""

    severity: Literal["error", "warning", "remark"]
    kind: str
    """The kind of rule that was broken, as `ptxt check --json` names it: `syntax`, `name`, `type`.."""
    message: str
    help: str | None
    file: str | None
    line: int | None
    column: int | None


class Error(Exception):
    """PTX, a name or a launch that ptxt refuses.

    `diagnostics` has all that was found. `file`, `line` and `column` are those of the first error.
    """

    diagnostics: tuple[Diagnostic, ...]
    file: str | None
    line: int | None
    column: int | None

    def __init__(self, text: str, diagnostics: Iterable[Fields]) -> None:
        self.diagnostics = tuple(Diagnostic(*fields) for fields in diagnostics)
        first = min(self.diagnostics, key=lambda diagnostic: diagnostic.severity != "error")
        self.file, self.line, self.column = first.file, first.line, first.column

    def __str__(self) -> str:
        return str(self.args[0])


class Fault(Error):  # noqa: N818 - the word that the command uses
    """A thread of an interpreted kernel cannot go on.

    `block` is its `%ctaid`, `thread` its `%tid`, and `printed` what the kernel had printed until then.
    `findings` are those of the sanitizer, as in an `Outcome`.
    """

    block: tuple[int, ...]
    thread: tuple[int, ...]
    printed: str
    findings: list[dict[str, Any]]

    def __init__(
        self,
        text: str,
        diagnostics: Iterable[Fields],
        block: Sequence[int],
        thread: Sequence[int],
        printed: str,
        report: str,
    ) -> None:
        super().__init__(text, diagnostics)
        self.block, self.thread, self.printed = tuple(block), tuple(thread), printed
        self.findings = json.loads(report)["findings"]


class HandleError(ValueError):
    """A node, value or region is used after its removal, after its pass, or with another function."""
