"""Loading, listing, transforming, linking, comparing and showing modules."""

import multiprocessing
import pickle
from pathlib import Path

import pytest

import ptxt

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"


def opcodes(module: ptxt.Module) -> list[str]:
    return [instruction.opcode for instruction in module.kernel().instructions]


def test_lists_functions_and_instructions(kernels: Path) -> None:
    module = ptxt.Module.read(kernels / "block_sum.ptx")
    helper, kernel = module.functions.values()
    assert (module.target, helper.is_kernel, helper.demangled_name) == ("sm_80", False, "warp_sum(float)")
    assert kernel == module.kernel("block_sum")
    assert [(it.type, it.size_bytes) for it in kernel.params] == [("u32", 4), ("u64", 8), ("u64", 8)]
    assert opcodes(module).count("call") == 2
    lines = (kernels / "block_sum.ptx").read_text().splitlines()
    assert all(it.line and it.opcode in lines[it.line - 1] for it in helper.instructions)


@pytest.mark.parametrize(("before", "newline", "after"), [("", "\n", "\0"), ("\ufeff", "\r\n", "")])
def test_takes_text_as_compilers_and_editors_leave_it(
    saxpy: ptxt.Module, before: str, newline: str, after: str
) -> None:
    text = before + saxpy.to_ptx().replace("\n", newline) + after
    assert ptxt.Module(text).to_ptx() == ptxt.Module(text.encode()).to_ptx() == saxpy.to_ptx()


def test_picks_a_module_of_a_dump() -> None:
    banner = "\nFatbin ptx code:\n================\narch = sm_80\ncode version = [8,0]\nhost = linux\n\n"
    dump = "".join(f"{banner}{HEADER}.entry {name}() {{ ret; }}\n" for name in "ab")
    assert list(ptxt.Module(dump, module=2).functions) == ["b"]
    assert list(ptxt.Module(dump, kernel="a", arch="sm_80").functions) == ["a"]
    with pytest.raises(ptxt.Error, match="sm_80"):
        ptxt.Module(dump, arch="sm_90")
    with pytest.raises(ptxt.Error):
        ptxt.Module(dump, module=0)


def test_an_error_has_the_place_of_each_mistake() -> None:
    text = HEADER + ".entry k() {\n  mov.u32 %a, 1;\n  mov.u32 %b, 2;\n}\n"
    with pytest.raises(ptxt.Error, match=r"^k\.ptx:5:11: error: .*%a") as caught:
        ptxt.Module(text, name="k.ptx")
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.file, error.line, error.column) == ("k.ptx", 5, 11)
        assert [(it.kind, it.line) for it in error.diagnostics] == [("name", 5), ("name", 6)]


def test_keeps_warnings() -> None:
    (warning,) = ptxt.Module(HEADER + ".entry k() {\n  frobnicate.sync;\n}\n").warnings
    assert (warning.severity, warning.file, warning.line) == ("warning", "<ptx>", 5)


def test_warns_when_a_change_loses_debug_information() -> None:
    kernel = ".entry k() { .reg .b32 a; mov.b32 a, 1; }"
    module = ptxt.Module(f".version 8.3 .target sm_90, debug {kernel} .section .debug_info {{ .b8 1 }}")
    assert not module.warnings
    (warning,) = module.optimize().optimize().warnings
    assert "debug information" in warning.message


def test_refuses_a_block_that_cannot_be_launched(saxpy: ptxt.Module) -> None:
    for method in saxpy.analyze, saxpy.to_html, saxpy.specialize:
        with pytest.raises(ptxt.Error, match="1024"):
            method(block=2048)


def test_refuses_what_is_not_there(saxpy: ptxt.Module, kernels: Path) -> None:
    with pytest.raises(ptxt.Error, match=r"absent\.ptx"):
        ptxt.Module.read(kernels / "absent.ptx")
    with pytest.raises(TypeError, match=r"Module\.read"):
        ptxt.Module(kernels / "saxpy.ptx")  # type: ignore[arg-type]
    with pytest.raises(ptxt.Error, match="strip-debug"):
        saxpy.run_passes("strip-debig")
    for method in saxpy.kernel, saxpy.extract, saxpy.analyze, saxpy.specialize, saxpy.to_html, saxpy.run:
        with pytest.raises(ptxt.Error, match=r"saxpi.*`saxpy`"):
            method("saxpi")
    with pytest.raises(ptxt.Error, match="3 kernels"):
        ptxt.Module.read(kernels / "transpose.ptx").kernel()


def test_transforms_leave_the_original_alone() -> None:
    body = ".reg .u32 %r; add.u32 %r, 3, 4; st.global.u32 [g], %r;"
    module = ptxt.Module(f"{HEADER}.global .u32 g;\n.entry k() {{ {body} }}")
    assert "fold-constants" in ptxt.passes()
    for changed in module.optimize(), module.run_passes("fold-constants", "remove-dead-code"):
        assert "add.u32" not in opcodes(changed)
    assert "add.u32" in opcodes(module)


def test_specializes(saxpy: ptxt.Module) -> None:
    special = saxpy.specialize("saxpy", params={0: 4096}, block=256, grid=16, no_alias=True)
    assert ".reqntid 256" in special.to_ptx()
    assert "setp.ge.s32" in set(opcodes(saxpy)) - set(opcodes(special))
    assert "ld.global.nc.f32" in opcodes(special)
    with pytest.raises(ptxt.Error, match="cannot specialise"):
        saxpy.specialize("saxpy", params={9: 1})


def test_a_float_for_an_integer_parameter_has_to_say_so(saxpy: ptxt.Module) -> None:
    with pytest.raises(ptxt.Error, match=r"`2\.5`"):
        saxpy.specialize(params={0: 2.5})
    assert "holds the f32 2.5" in saxpy.specialize(params={0: "f32:2.5"}).to_ptx()


def test_links_and_extracts(kernels: Path) -> None:
    main, library = (ptxt.Module.read(kernels / f"link_{name}.ptx") for name in ("main", "lib"))
    linked = ptxt.link(main, library.optimize())
    assert len(linked.functions) == 3
    assert not linked.warnings
    assert (
        len(linked.extract("amplify").functions) == len(ptxt.link(main, library, keep="amp*").functions) == 2
    )
    assert any("soften" in warning.message for warning in ptxt.link(main).warnings)
    with pytest.raises(ptxt.Error, match=r"link_lib\.ptx"):
        ptxt.link(library, library)
    with pytest.raises(ptxt.Error, match="no module"):
        ptxt.link()


def test_link_raises_code_in_lockstep_only_when_asked() -> None:
    old, new = (
        ptxt.Module(f".version 7.0 .target {target} .address_size 64 .visible .entry {target}() {{}}")
        for target in ("sm_60", "sm_80")
    )
    with pytest.raises(ptxt.Error, match="sm_60"):
        ptxt.link(old, new)
    assert ".target sm_86" in ptxt.link(old, new, target="sm_86").to_ptx()
    with pytest.raises(ValueError, match="not a target"):
        ptxt.link(old, new, target="ampere")


def test_diff_sees_meaning_and_not_names(saxpy: ptxt.Module) -> None:
    assert not ptxt.diff(saxpy, saxpy)
    assert not ptxt.diff(saxpy, ptxt.Module(saxpy.to_ptx().replace("%rd", "%wide")))
    diff = ptxt.diff(saxpy, ptxt.Module(saxpy.to_ptx().replace("fma.rn", "fma.rz")), kernels="saxpy")
    assert diff.changes == {"saxpy": "modified"}
    assert any(line.startswith("+") and "fma.rz" in line for line in str(diff).splitlines())
    assert '"change": "modified"' in diff.to_json()
    assert "<html" in diff.to_html()
    assert "<html" not in (diff._repr_html_() or "<html")
    assert ptxt.diff(saxpy, ptxt.Module(HEADER)).changes == {"saxpy": "removed"}


def test_a_notebook_shows_a_module_unless_it_is_large(saxpy: ptxt.Module) -> None:
    fragment = saxpy._repr_html_()
    assert fragment is not None
    assert "saxpy" in fragment
    assert "<html" not in fragment
    assert ptxt.Module(f"{HEADER}.global .u32 {'g' * 600_000};")._repr_html_() is None


def count_functions(text: str) -> int:
    return len(ptxt.Module(text).functions)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_works_after_a_fork_of_a_process_with_threads() -> None:
    text = HEADER + "".join(f".entry k{index}() {{ {'membar.gl;' * 3000} }}\n" for index in range(4))
    assert count_functions(text) == 4
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_functions, [text]).get(timeout=60) == 4
