"""Optimises, specialises, links, analyses, compares and interprets NVIDIA PTX. Start at `Module`.

Only `Module` is for users to construct: the other classes are results, and may gain fields.
"""

from ptxt import _native
from ptxt._diff import Diff
from ptxt._errors import Diagnostic, Error, Fault
from ptxt._function import Function, Instruction, Parameter
from ptxt._launch import Outcome
from ptxt._module import Module, diff, link, passes

__all__ = [
    "Diagnostic",
    "Diff",
    "Error",
    "Fault",
    "Function",
    "Instruction",
    "Module",
    "Outcome",
    "Parameter",
    "diff",
    "link",
    "passes",
]
__version__ = _native.VERSION

# Tracebacks name these by their public place.
Error.__module__ = Fault.__module__ = __name__
