"""What the wheel installs, and the examples of the manual."""

import doctest
import json
import subprocess
import sys
from importlib import metadata, resources
from pathlib import Path

import pytest
from support import command

import ptxt


def test_the_command_and_the_package_agree(kernels: Path) -> None:
    file = kernels / "transpose.ptx"
    module = ptxt.Module.read(file)
    assert command("--version").stdout == f"ptxt {ptxt.__version__}\n" == f"ptxt {metadata.version('ptxt')}\n"
    assert command("opt", "-O", "-", text=file.read_text()).stdout == module.optimize().to_ptx()
    assert command("print", file).stdout == str(module) == str(ptxt.Module(str(module)))
    report = json.loads(command("analyze", file, "--json", "--block", "32,8").stdout)
    assert report["functions"] == module.analyze(block=(32, 8))


def test_functions_have_the_names_and_values_of_the_json() -> None:
    text = ".version 8.0 .target sm_80 .func _Z1f1S(.param .align 8 .b8 s[16], .param .f32 x) {}"
    (report,) = json.loads(command("stats", "-", "--json", text=text).stdout)["modules"][0]["functions"]
    (function,) = ptxt.Module(text).functions.values()
    for key in "name", "demangled_name", "is_kernel", "has_body":
        assert getattr(function, key) == report[key]
    assert [param.dimensions for param in function.params] == [(16,), ()]
    for param, entry in zip(function.params, report["params"], strict=True):
        assert json.loads(json.dumps(vars(param))).items() <= entry.items()


def test_the_command_has_its_exit_statuses(kernels: Path) -> None:
    saxpy, collatz = kernels / "saxpy.ptx", kernels / "collatz.ptx"
    lines: list[list[str | Path]] = [["diff", saxpy, saxpy], ["diff", saxpy, collatz], ["frobnicate"]]
    assert [command(*words).returncode for words in lines] == [0, 1, 2]


def test_is_typed_and_needs_no_numpy_to_import() -> None:
    assert (resources.files("ptxt") / "py.typed").is_file()
    subprocess.run([sys.executable, "-c", "import sys; sys.modules['numpy'] = None; import ptxt"], check=True)


@pytest.mark.parametrize("page", ["python.md", "python-passes.md"])
def test_the_manual(page: str, kernels: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    root = kernels.parents[1]
    monkeypatch.chdir(root)
    text = (root / "docs" / page).read_text(encoding="utf-8").replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, page, None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert results.attempted > 10
    assert results.failed == 0
