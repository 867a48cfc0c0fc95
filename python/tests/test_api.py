"""The public names and signatures, which later releases keep.

`PTXT_BLESS=1 pytest python/tests/test_api.py` adds new ones to api.txt.
"""

import ast
import inspect
import os
from collections.abc import Iterator
from pathlib import Path

import ptxt

SPECIAL_NAMES = ("__bool__", "__str__", "_repr_html_", "Module.__init__", "Refusal.__init__", "__new__")


def lines(node: ast.stmt, owner: str = "") -> Iterator[tuple[str, str]]:
    """The name of each thing that a definition declares, and the rest of its line."""
    match node:
        case ast.ClassDef(name=name):
            yield name, f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
            for member in node.body:
                yield from lines(member, f"{name}.")
        case ast.AnnAssign(target=ast.Name(id=name)):
            yield owner + name, f": {ast.unparse(node.annotation)}"
        case ast.Assign(targets=[ast.Name(id=name)]) if name.isupper():
            yield owner + name, ""
        case ast.FunctionDef(name=name, returns=ast.expr() as returns):
            if any(ast.unparse(decorator).endswith("property") for decorator in node.decorator_list):
                yield owner + name, f": {ast.unparse(returns)}"
            else:
                yield owner + name, f"({ast.unparse(node.args)}) -> {ast.unparse(returns)}"


def test_the_names_are_as_listed() -> None:
    # The source is read, since each version of Python prints the values of annotations in its own way.
    files = sorted(Path(ptxt.__file__).parent.glob("*.py*"))
    # `ptxt.isa` follows the library, and its own text lists it.
    modules = {"": ptxt, "ir.": ptxt.ir, "analysis.": ptxt.analysis, "triton.": ptxt.triton}
    by_name: dict[str, ast.stmt] = {}
    # A public class takes the place of the native one that it holds.
    for source in sorted(files, key=lambda file: file.suffix != ".pyi"):
        for it in ast.parse(source.read_bytes()).body if source.name != "isa.py" else ():
            if isinstance(it, ast.ClassDef | ast.FunctionDef):
                by_name[it.name] = it
            elif isinstance(it, ast.AnnAssign):
                by_name[ast.unparse(it.target)] = it
    listing = "".join(
        f"{prefix}{name}{rest}\n"
        for prefix, module in modules.items()
        for public in module.__all__
        if not inspect.ismodule(getattr(module, public))
        for name, rest in lines(by_name[public])
        if "._" not in name or name.endswith(SPECIAL_NAMES)
    )
    file = Path(__file__).with_name("api.txt")
    lost = set(file.read_text(encoding="utf-8").splitlines()) - set(listing.splitlines())
    assert not lost, "a signature may only be widened, and its line then edited by hand"
    if "PTXT_BLESS" in os.environ:
        file.write_text(listing, encoding="utf-8")
    assert listing == file.read_text(encoding="utf-8")


def test_nothing_else_is_public() -> None:
    assert sorted(name for name in vars(ptxt) if not name.startswith("_")) == sorted(ptxt.__all__)
