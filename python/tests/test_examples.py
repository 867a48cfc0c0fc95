"""The examples give what their twins in Rust give, and are no longer.

`PTXT_CORPUS=FOLDER pytest python/tests/test_examples.py` also holds them to that on all the PTX under a folder.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from bit_fields import bit_fields
from fence_accesses import fence_accesses
from known_bits import KnownBits
from support import ROOT

import ptxt

OWN = [*sorted(ROOT.glob("examples/kernels/*.ptx")), Path(__file__).with_name("mixed.ptx")]
CORPUS = sorted(Path(os.environ["PTXT_CORPUS"]).rglob("*.ptx")) if "PTXT_CORPUS" in os.environ else []
each_file = pytest.mark.parametrize("file", OWN + CORPUS, ids=lambda file: f"{file.parent.name}/{file.name}")


@pytest.fixture(scope="module")
def twins() -> dict[str, str]:
    """The program of each example in Rust."""
    build = ["cargo", "build", "--message-format=json", "--example=custom-pass", "--example=known-bits"]
    lines = subprocess.run(build, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return {it["target"]["name"]: it["executable"] for it in map(json.loads, lines) if it.get("executable")}


def output(program: str, file: Path) -> str:
    return subprocess.run([program, file], capture_output=True, text=True, check=True).stdout


@each_file
def test_the_peephole(file: Path, twins: dict[str, str]) -> None:
    assert ptxt.Module.read(file).run_passes(bit_fields, "dce").to_ptx() == output(twins["custom-pass"], file)


@each_file
def test_the_fence(file: Path) -> None:
    module = ptxt.Module.read(file)
    ours, theirs = module.run_passes(fence_accesses), module.run_passes("fence-accesses")
    assert ours.to_ptx() == theirs.to_ptx()
    assert ours.warnings == theirs.warnings


@each_file
def test_known_bits(file: Path, twins: dict[str, str], tmp_path: Path) -> None:
    # From IR text, both get the function structured, and with the same numbers for its values.
    (text := tmp_path / "module.ir").write_text(str(ptxt.Module.read(file)), encoding="utf-8")
    bodies = [it.body for it in ptxt.Module.read(text).functions.values() if it.body]
    for body, line in zip(bodies, output(twins["known-bits"], text).splitlines(), strict=True):
        theirs = [
            (int(ones, 16), int(zeros, 16)) for ones, zeros in re.findall(r"Bits\((\w+), (\w+)\)", line)
        ]
        ours = {
            int(re.findall(r"\d+", repr(value))[0]): bits for value, bits in KnownBits().solve(body).items()
        }
        assert [ours.get(number, (0, 0)) for number in range(len(theirs))] == theirs


def test_the_fixture_gives_them_something_to_do() -> None:
    module = ptxt.Module.read(OWN[-1])
    assert module.run_passes(bit_fields, test_each=True).to_ptx().count("bfe.u32") == 2
    fenced = module.run_passes(fence_accesses, test_each=True)
    assert fenced.to_ptx().count("isspacep.global") == 1
    assert sum("leaves" in it.message for it in fenced.warnings) == 4
    body = module.kernel("fields").body
    assert body
    facts = KnownBits().solve(body)
    (carried,) = [it for node in body.nodes() for it in node.carried]
    assert facts[carried.inside][0] & 7 == 4


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("bit_fields.py", "examples/custom-pass.rs"),
        ("fence_accesses.py", "src/passes/memory/fence_accesses.rs"),
        ("known_bits.py", "examples/known-bits.rs"),
    ],
)
def test_none_is_longer(ours: str, theirs: str) -> None:
    rust = (ROOT / theirs).read_text(encoding="utf-8").partition("#[test]")[0]
    assert (ROOT / "python/examples" / ours).read_text(encoding="utf-8").count("\n") <= rust.count("\n")
