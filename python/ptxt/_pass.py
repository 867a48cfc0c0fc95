"""Passes that are written in Python, and the files that hold them."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Annotated, Concatenate, ParamSpec, get_args, get_origin

from ptxt import _native
from ptxt.ir import Func, Kernel

P = ParamSpec("P")


class Pass:
    """A pass for `Module.run_passes`, which `function_pass` or `kernel_pass` has made of a function."""

    name: str
    """The function's, with `-` for `_`."""
    function: Callable[..., None]

    def __init__(self, function: Callable[..., None], is_on_kernels: bool) -> None:
        self.name, self.function = function.__name__.replace("_", "-"), function
        self._is_on_kernels = is_on_kernels
        summary = (inspect.getdoc(function) or "").partition("\n")[0].rstrip(".")
        self._native = _native.Pass(self.name, summary, function, _keywords(function), is_on_kernels)

    @property
    def options(self) -> dict[str, str]:
        """The value of each option, as `-p` would write it."""
        return dict(self._native.options())

    def set(self, **options: int | str) -> Pass:
        """The same pass with other values for some options."""
        changed = copy.copy(self)
        for name, value in options.items():
            text = str(int(value) if isinstance(value, bool) else value)
            changed._native = changed._native.set(name.replace("_", "-"), text)
        return changed

    def __repr__(self) -> str:
        settings = ",".join(f"{name}={value}" for name, value in self.options.items())
        return f"<ptxt.Pass {self.name}{{{settings}}}>"


def function_pass(function: Callable[Concatenate[Func, P], None], /) -> Pass:
    """Makes a pass that calls `function` on each function that has a body, in order.

    The first line of the docstring is its help. Each further parameter is an option, whose default is a `bool`, a `str`
    or an `int` from 0 to 2**32 - 1, and whose help may be given as in `Annotated[int, "help"]`.
    """
    return Pass(function, is_on_kernels=False)


def kernel_pass(function: Callable[Concatenate[Kernel, P], None], /) -> Pass:
    """As `function_pass`, for each kernel or those that the option `kernel` picks. It may change their launch."""
    return Pass(function, is_on_kernels=True)


def _keywords(function: Callable[..., None]) -> list[tuple[str, int | str, str]]:
    """The name, the default and the help of each option."""
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise TypeError(f"`{function.__name__}` has to take the function that it works on")
    keywords = []
    for parameter in parameters[1:]:
        name, default = parameter.name, parameter.default
        if name == "kernel":
            raise TypeError(
                f"`{function.__name__}` cannot have an option `kernel`: a `kernel_pass` has that one"
            )
        if not isinstance(default, str) and not (isinstance(default, int) and 0 <= default < 2**32):
            wanted = "a bool, a str or an int from 0 to 2**32 - 1"
            raise TypeError(f"the option `{name}` of `{function.__name__}` needs a default that is {wanted}")
        keywords.append((name, default, _help(function, parameter.annotation)))
    return keywords


def _help(function: Callable[..., None], annotation: object) -> str:
    # With `from __future__ import annotations` it is still text.
    if isinstance(annotation, str) and "Annotated[" in annotation:
        annotation = eval(annotation, inspect.unwrap(function).__globals__)
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    return next((note for note in notes if isinstance(note, str)), "")


def stages(passes: Iterable[str | Pass]) -> list[str | _native.Pass]:
    """A pipeline as the native module takes it."""
    passes = list(passes)
    for it in passes:
        if not isinstance(it, str | Pass):
            hint = "; decorate it with `@ptxt.function_pass`" if callable(it) else ""
            raise TypeError(f"expected a `ptxt.Pass` or the name of a pass, not `{type(it).__name__}`{hint}")
    return [it if isinstance(it, str) else it._native for it in passes]


_FILE_NUMBERS = itertools.count(1)


@functools.cache
def load(path: Path) -> list[_native.Pass]:
    """Runs a file for `-p`, and gives the passes that it defines, in order. As a script can, it can import its neighbours."""
    code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    module = ModuleType(f"_ptxt_pass_file_{next(_FILE_NUMBERS)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.resolve().parent))
    exec(code, vars(module))
    found = [it for it in vars(module).values() if isinstance(it, Pass)]
    # A name that is bound again to `pass.set(..)` is the same pass, with other defaults.
    return list({it.name: it._native for it in found if it.function.__module__ == module.__name__}.values())
