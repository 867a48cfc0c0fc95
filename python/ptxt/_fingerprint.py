"""A digest of all that decides what a Python function does, for the key of a cache."""

import dis
import functools
import hashlib
import marshal
import re
import sys
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType

ATOMS = (type(None), bool, int, float, complex, str, bytes, range, PurePath, re.Pattern)
MOST_OBJECTS = 100_000
# What Python itself keeps in a class or a module. None of it is the user's.
BOOKKEEPING = re.compile(
    "_abc_impl|__(builtins|cached|dataclass_.*|dict|doc|firstlineno|loader|orig_bases|parameters|spec|weakref)__"
)


class _OpaqueError(Exception):
    """What an object holds cannot be seen."""


def fingerprint(*roots: object) -> str | None:
    """Covers the code of functions, and the present value of all that they name or close over, at any depth.

    ptxt and the standard library count by name, so the caller has to add their versions. None if something cannot be
    covered, such as an object of an extension module, or an import inside a function.
    """
    digest, waiting = hashlib.sha256(), list(roots)
    # The objects are kept, so that none can take over another's id.
    seen: dict[int, tuple[int, object]] = {}
    while waiting:
        it = waiting.pop()
        if type(it) in ATOMS or isinstance(it, PurePath):
            label = repr((it.pattern, it.flags) if isinstance(it, re.Pattern) else it)
        elif id(it) in seen:
            label = f"again {seen[id(it)][0]}"
        elif len(seen) > MOST_OBJECTS:
            return None
        else:
            # Whether equal tuples are one object is up to the compiler, and no cycle consists of tuples alone.
            if type(it) is not tuple:
                seen[id(it)] = len(seen), it
            try:
                name, parts = _take_apart(it)
            except _OpaqueError:
                return None
            label = f"{name} of {len(parts)}"
            waiting += parts
        digest.update(f"{len(label)}:{label}".encode(errors="backslashreplace"))
    return digest.hexdigest()


def _is_versioned(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in {"ptxt", *sys.stdlib_module_names}


def _take_apart(it: object) -> tuple[str, list[object]]:
    """What kind of thing it is, and the objects that it depends on."""
    match it:
        case ModuleType():
            return f"module {it.__name__}", [] if _is_versioned(it.__name__) else _members(vars(it))
        case type():
            name = f"class {it.__module__}.{it.__qualname__}"
            if _is_versioned(it.__module__) and _is_importable(it):
                return name, []
            return name, [*it.__bases__, *_members(vars(it))]
        case FunctionType():
            closure = [cell.cell_contents for cell in it.__closure__ or () if cell != type(cell)()]
            state = [it.__defaults__, it.__kwdefaults__, vars(it), *closure]
            if _is_versioned(it.__globals__.get("__name__")):
                return f"function {it.__module__}.{it.__qualname__}", [] if _is_importable(it) else state
            used = {name: it.__globals__[name] for name in _names(it.__code__) if name in it.__globals__}
            # Later versions of the format depend on reference counts.
            return "function", [marshal.dumps(it.__code__, 2), *state, *_members(used)]
        case BuiltinFunctionType() if _is_versioned(it.__module__):
            return f"function {it.__module__}.{it.__qualname__}", []
        case MethodType():
            return "method", [it.__func__, it.__self__]
        case staticmethod() | classmethod():
            return type(it).__name__, [it.__func__]
        case property():
            return "property", [it.fget, it.fset]
        case functools.partial():
            return "partial", [it.func, it.args, it.keywords]
        case Enum():
            return f"member {it.name}", [type(it), it.value]
        case tuple() | list():
            return "sequence", [type(it), getattr(it, "__dict__", None), *it]
        case set() | frozenset():
            return "set", [type(it), *sorted(it, key=repr)]
        case dict():
            extra = getattr(it, "default_factory", None), getattr(it, "__dict__", None)
            return "dict", [type(it), extra, *it.items()]
        case _ if type(it).__module__ == "ptxt._pass":
            return "pass", [vars(it)["function"], vars(it)["_is_on_kernels"], vars(it)["_native"].options()]
        case _ if type(it).__name__ == "_lru_cache_wrapper":
            return "cached", [vars(it)["__wrapped__"]]
        case _ if hasattr(it, "__dict__") and all(map(_has_only_a_dict, type(it).__mro__[:-1])):
            return "instance", [type(it), vars(it)]
    raise _OpaqueError


def _is_importable(it: type | FunctionType) -> bool:
    return getattr(sys.modules.get(it.__module__), it.__qualname__, None) is it


def _has_only_a_dict(cls: type) -> bool:
    """Whether a class is written in Python, and gives its instances no slots."""
    is_immutable = 1 << 8
    return not cls.__flags__ & is_immutable and not vars(cls).get("__slots__")


def _members(namespace: Mapping[str, object]) -> list[object]:
    return [member for member in namespace.items() if not BOOKKEEPING.fullmatch(member[0])]


def _names(code: CodeType) -> Iterator[str]:
    """The globals that some code may read, with the code nested in it."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            if instruction.argval in ("globals", "eval", "exec", "__import__"):
                raise _OpaqueError
            yield instruction.argval
        elif instruction.opname == "IMPORT_NAME" and not _is_versioned(instruction.argval):
            raise _OpaqueError
        elif isinstance(instruction.argval, CodeType):
            yield from _names(instruction.argval)
