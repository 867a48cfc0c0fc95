"""What the wheel installs, and the examples of the manual."""

import doctest
import json
import subprocess
import sys
import sysconfig
from importlib import metadata, resources
from pathlib import Path

import pytest

import ptxt


def command(*words: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
    program = Path(sysconfig.get_path("scripts")) / "ptxt"
    return subprocess.run([program, *words], input=text, capture_output=True, text=True, check=False)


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


def test_the_manual(kernels: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    root = kernels.parents[1]
    monkeypatch.chdir(root)
    text = (root / "docs/python.md").read_text(encoding="utf-8").replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert results.attempted > 10
    assert results.failed == 0
