"""Passes in a pipeline and on the command line: options, remarks, failures, signals and threads."""

import signal
import subprocess
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import pytest
from bit_fields import bit_fields
from support import PROGRAM, ROOT, command

import ptxt
from ptxt.ir import Func, Kernel, Refusal

PASSES = """
import sys, time
from typing import Annotated
import ptxt
from neighbour import WORD

@ptxt.function_pass
def remark(func, text: Annotated[str, "What to say"] = WORD):
    'Say something.'
    print("noise")
    func.note(f"says {text}")

@ptxt.function_pass
def miscompile(func):
    for node in func.nodes():
        if node.opcode == "fma.rn.f32":
            node.replace(node.inputs[0])
"""


@ptxt.function_pass
def miscompile(func: Func) -> None:
    for node in func.nodes():
        if node.opcode == "fma.rn.f32":
            node.replace(node.inputs[0])


@pytest.fixture
def file(tmp_path: Path) -> Path:
    (tmp_path / "my passes").mkdir()
    (tmp_path / "my passes/neighbour.py").write_text("WORD = 'hello'")
    (file := tmp_path / "my passes/two.py").write_bytes(("\ufeff" + PASSES).replace("\n", "\r\n").encode())
    return file


def one_pass(folder: Path, body: str) -> Path:
    (file := folder / "one.py").write_text(
        f"import ptxt, sys, time\n@ptxt.function_pass\ndef mine(func):\n    {body}\n"
    )
    return file


def test_options(saxpy: ptxt.Module) -> None:
    seen = []

    @ptxt.kernel_pass
    def has_options(
        kernel: Kernel, most_steps: Annotated[int, "help"] = 3, *, loud: bool = True, tag: str = "a"
    ) -> None:
        seen.append((most_steps, loud, tag))

    saxpy.run_passes(
        has_options, "sccp,dce", has_options.set(most_steps=9, loud=False, tag="b,c", kernel="sax*")
    )
    assert seen == [(3, True, "a"), (9, False, "b,c")]
    assert repr(has_options) == "<ptxt.Pass has-options{kernel=,most-steps=3,loud=1,tag=a}>"
    for wrong in {"steps": 1}, {"most_steps": -1}:
        with pytest.raises(ptxt.Error, match="steps"):
            has_options.set(**wrong)
    with pytest.raises(TypeError, match="default"):
        ptxt.function_pass(lambda func, ratio=0.5: None)
    with pytest.raises(TypeError, match="decorate"):
        saxpy.run_passes(miscompile.function)  # type: ignore[arg-type]


def test_notes_warnings_and_refusals(kernels: Path) -> None:
    @ptxt.function_pass
    def picky(func: Func) -> None:
        first = func.nodes()[0]
        first.note("<b>seen</b>")
        if "tiled" in func.name:
            func.root.children[-2].remove()
            raise Refusal("it is tiled", at=first, help="pad it")
        first.warn("look here")

    module = ptxt.Module.read(kernels / "transpose.ptx")
    after = module.run_passes(picky)
    assert (after.to_ptx(), str(after).count("note: <b>seen</b>")) == (module.to_ptx(), 2)
    assert [(it.message, it.help) for it in after.warnings] == [
        ("look here", None),
        ("`picky` leaves `transpose_tiled` alone: it is tiled", "pad it"),
        ("look here", None),
    ]
    assert [it.line for it in after.warnings] == [it.instructions[0].line for it in module.functions.values()]
    page = ptxt.Module.read(kernels / "unpack.ptx").to_html(passes=[bit_fields, picky, "dce"])
    assert "bit-fields" in page
    assert "&lt;b" in page
    assert "<b>seen" not in page


def test_a_remark_is_no_warning(saxpy: ptxt.Module) -> None:
    @ptxt.function_pass
    def idle(func: Func) -> None:
        func.remark("it is a store", at=func.nodes()[-2])

    after = saxpy.run_passes(idle, idle)
    assert [(it.message, it.line) for it in after.remarks] == [("`idle` skips `saxpy`: it is a store", 47)]
    assert not after.warnings


def test_an_exception_keeps_its_traceback(saxpy: ptxt.Module) -> None:
    @ptxt.function_pass
    def divide(func: Func) -> None:
        func.root.children[-2].remove()
        func.warn(str(1 // 0))

    before = saxpy.to_ptx()
    with pytest.raises(
        ptxt.Error, match=r"saxpy\.ptx:\d+.*`divide` failed on `saxpy`: ZeroDivisionError"
    ) as caught:
        saxpy.run_passes("sccp", divide)
    assert "1 // 0" in "".join(traceback.format_exception(caught.value))
    assert saxpy.to_ptx() == before
    with pytest.raises(ptxt.Error) as unrelated:
        saxpy.extract("absent")
    assert unrelated.value.__cause__ is None
    with pytest.raises(ptxt.Error, match="returns None"):
        saxpy.run_passes(ptxt.function_pass(lambda func: (node for node in func.nodes())))  # type: ignore[arg-type]


def test_test_each_names_the_pass(saxpy: ptxt.Module) -> None:
    with pytest.raises(ptxt.Error, match="`miscompile` changes the results of `saxpy`"):
        saxpy.run_passes("sccp", miscompile, "dce", test_each=True)


def test_ctrl_c_stops_the_pipeline(kernels: Path) -> None:
    calls = []

    @ptxt.function_pass
    def interrupted(func: Func) -> None:
        calls.append(func.name)
        signal.raise_signal(signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        ptxt.Module.read(kernels / "transpose.ptx").run_passes(interrupted, interrupted)
    signal.signal(signal.SIGINT, handler)
    assert calls == ["transpose_naive"]


def test_threads_share_passes_modules_and_functions(kernels: Path) -> None:
    # Enough code for the built-in passes to take their own threads.
    padding = "".join(f".entry k{index}() {{ {'membar.gl;' * 1300} }}" for index in range(4))
    module = ptxt.Module((kernels / "unpack.ptx").read_text() + padding)

    @ptxt.function_pass
    def nested(func: Func) -> None:
        if func.name == "unpack":
            with ThreadPoolExecutor(2) as pool:
                code, other = pool.submit(func.code_run), pool.submit(module.run_passes, bit_fields)
                list(pool.map(lambda node: node.note("seen"), func.nodes()))
                assert code.result(timeout=60)[0].name in other.result(timeout=60).functions

    def work(_: int) -> str:
        return module.run_passes(nested, "sccp", bit_fields).to_ptx()

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(work, range(3), timeout=120)) == {work(0)}


def test_the_command_takes_files_among_names(file: Path, kernels: Path, tmp_path: Path) -> None:
    unpack, saxpy, example = (
        kernels / "unpack.ptx",
        kernels / "saxpy.ptx",
        ROOT / "python/examples/bit_fields.py",
    )
    wanted = ptxt.Module.read(unpack).run_passes("sccp", bit_fields, "dce").to_ptx()
    result = command("opt", unpack, "-p", f"sccp,{example},dce", "-p", file, "--test-each")
    assert (result.stdout, "noise" in result.stderr) == (wanted, True)
    assert "says hello" in command("print", saxpy, "-p", file).stdout
    assert "says bye" in command("print", saxpy, "-p", f"{file}:remark{{text=bye}}").stdout
    assert "text=hello" in command("opt", "--list-passes", "-p", file).stdout
    assert "bit-fields" in command("view", unpack, "-p", example).stdout
    assert command("run", unpack, "--auto", "-p", example).returncode == 0

    small = tmp_path / "small.ptx"
    assert (
        command(
            "reduce", saxpy, "-p", one_pass(tmp_path, "assert 'fma' not in str(func)"), "-o", small
        ).returncode
        == 0
    )
    assert [it.opcode for it in ptxt.Module.read(small).kernel().instructions] == ["fma.rn.f32"]


@pytest.mark.parametrize(
    ("body", "said"),
    [("{}['key']", "KeyError: 'key'"), ("sys.exit(0)", "SystemExit: 0")],
)
def test_a_failing_pass_fails_the_command(body: str, said: str, kernels: Path, tmp_path: Path) -> None:
    (output := tmp_path / "out.ptx").write_text("old")
    result = command("opt", kernels / "saxpy.ptx", "-p", one_pass(tmp_path, body), "-o", output)
    assert (result.returncode, output.read_text()) == (1, "old")
    assert f"`mine` failed on `saxpy`: {said}" in result.stderr
    assert 'one.py", line 4, in mine' in result.stderr


def test_the_command_refuses_a_wrong_file(file: Path, kernels: Path, tmp_path: Path) -> None:
    cases: list[tuple[list[str | Path], str]] = [
        ([tmp_path / "absent.py"], "No such file"),
        ([file.with_name("neighbour.py")], "defines no pass"),
        ([one_pass(tmp_path, "(")], 'one.py", line 4'),
        ([f"{file}{{text=x}}"], "two.py:remark`"),
        ([f"{file}:remork"], "did you mean `remark`"),
        ([file, "-o", file], "it holds a pass"),
    ]
    for words, said in cases:
        result = command("opt", kernels / "saxpy.ptx", "-p", *words)
        assert (result.returncode, said in result.stderr) == (2, True), result.stderr


def test_ctrl_c_ends_the_command(kernels: Path, tmp_path: Path) -> None:
    words = [
        PROGRAM,
        "opt",
        kernels / "saxpy.ptx",
        "-p",
        one_pass(tmp_path, "print(flush=True); time.sleep(100)"),
    ]

    def restore() -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(words, stderr=subprocess.PIPE, preexec_fn=restore) as process:  # type: ignore[arg-type] # noqa: PLW1509
        assert process.stderr
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
