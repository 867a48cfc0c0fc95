"""Optimises, specialises, links, analyses, compares and interprets NVIDIA PTX. Start at `Module`.

Only `Module` and `TensorMap` are for users to construct: the other classes here are results, and may gain
fields. To write a pass, see `function_pass`, and `ptxt.ir`, `ptxt.isa` and `ptxt.analysis`.
"""

from ptxt import _native, analysis, ir, isa, triton
from ptxt._diff import Diff
from ptxt._errors import Diagnostic, Error, Fault
from ptxt._function import Function, Instruction, Parameter
from ptxt._launch import Outcome, TensorMap
from ptxt._module import Module, diff, link, passes
from ptxt._pass import Pass, function_pass, kernel_pass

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
    "Pass",
    "TensorMap",
    "analysis",
    "diff",
    "function_pass",
    "ir",
    "isa",
    "kernel_pass",
    "link",
    "passes",
    "triton",
]
__version__ = _native.VERSION

# Tracebacks name these by their public place.
Error.__module__ = Fault.__module__ = __name__
ir.HandleError.__module__ = ir.__name__
