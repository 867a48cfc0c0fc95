"""Writes `ptxt/isa.py` and `src/isa/families.rs` from the declarations in the library's `src/isa/semantics`.

Run it after a change to the public fields or variants there. With `--check`, it only says whether it has to.
"""

import keyword
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
NOTICE = "Written by python/generate_isa.py from src/isa/semantics. Do not edit."
PLAIN_TYPES = {"bool": "bool", "u8": "int", "u16": "int", "u32": "int", "InstType": "str"}

DOC = r"(?P<doc>(?:\s*///.*\n)*)\s*"
# A word may hold a brace, and a comment may.
BODY = r'\{(?P<body>(?:"[^"]*"|//.*\n|[^}])*)\}'
ENUM = re.compile(rf"{DOC}pub enum (?P<name>\w+) {BODY}")
VARIANT = re.compile(rf'{DOC}(?P<name>\w+) "(?P<word>[^"]*)"[^,]*,')
FAMILY = re.compile(rf"{DOC}struct (?P<name>\w+)[^{{;]*{BODY}")
FIELD = re.compile(rf'{DOC}pub (?P<name>\w+): (?P<type>[\w<>]+)(?: = "(?P<key>[^"]*)")?,')

PROLOGUE = f"""\
# {NOTICE}
\"""What instructions mean, whatever the order of their modifiers: the classes of `Node.semantics`, for `match`.

To change an instruction, give `dataclasses.replace` of one to `Node.set_opcode`. Types are PTX's names without the dot.
\"""

from dataclasses import dataclass
from enum import Enum

from ptxt._native import decode as decode  # noqa: PLC0414 - it is exported
from ptxt._semantics import Semantics as Semantics  # noqa: PLC0414 - it is exported
"""


@dataclass
class Item:
    """A variant with its word, or a field with its type."""

    name: str
    detail: str
    doc: str


@dataclass
class Declaration:
    """An enum or a family."""

    name: str
    doc: str
    items: list[Item]


def prose(found: re.Match[str]) -> str:
    text = " ".join(line.strip().removeprefix("///").strip() for line in found["doc"].strip().splitlines())
    return re.sub(r"\[(`[^`]*`)\](\([^)]*\))?", r"\1", text).replace("Semantics::", "")


def invocations(macro: str) -> str:
    """The text of all the uses of a macro."""
    files = sorted((HERE.parent / "src/isa/semantics").rglob("*.rs"))
    pattern = re.compile(rf"^{macro}! \{{\n(.*?)^\}}", re.DOTALL | re.MULTILINE)
    return "".join(text for file in files for text in pattern.findall(file.read_text(encoding="utf-8")))


def read_enums() -> Iterator[Declaration]:
    for enum in ENUM.finditer(invocations("words")):
        variants = [Item(it["name"], it["word"], prose(it)) for it in VARIANT.finditer(enum["body"])]
        yield Declaration(enum["name"], prose(enum), variants)


def read_families() -> Iterator[Declaration]:
    for family in FAMILY.finditer(invocations("families")):
        fields = [
            Item(it["name"], it["type"], prose(it) or f"Spelt `{it['key']}`.")
            for it in FIELD.finditer(family["body"])
        ]
        yield Declaration(family["name"], prose(family), fields)


def member(variant: Item) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", variant.name).upper()


def attribute(field: Item) -> str:
    name = re.sub(r"(^|_)ty$", r"\1type", field.name)
    return name + "_" * keyword.iskeyword(name)


def inner_type(field: Item) -> str:
    return field.detail.removeprefix("Option<").removesuffix(">")


def docstring(text: str) -> list[str]:
    return [f'    """{text}"""'] if text else []


def python_enum(enum: Declaration) -> Iterator[str]:
    yield from ["", "", f"class {enum.name}(Enum):", *docstring(enum.doc), ""]
    for variant in enum.items:
        yield from [f'    {member(variant)} = "{variant.detail}"', *docstring(variant.doc)]


def python_family(family: Declaration) -> Iterator[str]:
    yield from ["", "", "@dataclass(frozen=True, eq=False, kw_only=True)", f"class {family.name}(Semantics):"]
    yield from docstring(family.doc or "See the manual of PTX.") + [""] * bool(family.items)
    if any(field.name == "kind" for field in family.items):
        yield '    __match_args__ = ("kind",)'
    for field in family.items:
        annotation = PLAIN_TYPES.get(inner_type(field), inner_type(field))
        optional = " | None" if field.detail.startswith("Option<") else ""
        yield from [f"    {attribute(field)}: {annotation}{optional}", *docstring(field.doc)]


def generate() -> dict[Path, str]:
    by_name = {family.name: family for family in read_families()}
    variants = re.findall(r"^    (\w+)\((\w+)\)", invocations("semantics"), re.MULTILINE)
    families = [by_name[name] for _, name in variants]
    other = "Known by its operands, its effects and its kind."
    unlisted = [
        Declaration("Other", other, [Item("kind", "OtherKind", "")]),
        Declaration("Opaque", "Not in the table of instructions, so it may do anything.", []),
    ]
    types = {inner_type(field) for family in families + unlisted for field in family.items}
    enums = sorted((enum for enum in read_enums() if enum.name in types), key=lambda enum: enum.name)
    if unknown := types - PLAIN_TYPES.keys() - {enum.name for enum in enums}:
        sys.exit(f"{sorted(unknown)} need an entry in PLAIN_TYPES, and a `Mirror` in python/src/isa/mod.rs")

    python = [line for enum in enums for line in python_enum(enum)]
    python += [line for family in families + unlisted for line in python_family(family)]
    rust = [f"// {NOTICE}", "", "enums! {"]
    for enum in enums:
        members = "".join(f'{variant.name} "{member(variant)}", ' for variant in enum.items)
        rust.append(f"    {enum.name} {{ {members}}}")
    rust += ["}", "", "families! {"]
    for (variant, _), family in zip(variants, families, strict=True):
        fields = "".join(f'{field.name} "{attribute(field)}", ' for field in family.items)
        rust.append(f"    {variant}({family.name}) {{ {fields}}}")
    return {
        HERE / "ptxt/isa.py": PROLOGUE + "\n".join(python) + "\n",
        HERE / "src/isa/families.rs": "\n".join(rust) + "\n}\n",
    }


def main() -> None:
    for file, text in generate().items():
        if sys.argv[1:] != ["--check"]:
            file.write_text(text, encoding="utf-8")
        elif file.read_text(encoding="utf-8") != text:
            sys.exit(f"{file} does not follow src/isa/semantics: run {Path(__file__)}")


if __name__ == "__main__":
    main()
