"""Triton's hook, with kernels that are compiled ahead of time, and the key of its cache."""

import functools
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from fence_accesses import fence_accesses
from support import ROOT

import ptxt
from ptxt._fingerprint import fingerprint
from ptxt.ir import Func

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")


def copy(source: int, target: int) -> None:
    offsets = tl.arange(0, 128)
    tl.store(target + offsets, tl.load(source + offsets))


def compile_copy() -> Any:
    source = triton.compiler.ASTSource(triton.jit(copy), {"source": "*fp32", "target": "*fp32"})
    return triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 80, 32))


def caching(operator: str) -> ptxt.Pass:
    @ptxt.function_pass
    def cache(func: Func, enabled: bool = True) -> None:
        for node in func.nodes():
            if enabled and node.opcode == "ld.global.b32":
                node.set_opcode(f"ld.global.{operator}.b32")

    return cache


@pytest.fixture(autouse=True)
def empty_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
    yield
    triton.knobs.runtime.add_stages_inspection_hook = None


def test_the_cache_serves_only_the_same_pipeline(monkeypatch: pytest.MonkeyPatch) -> None:
    hits: list[bool] = []
    monkeypatch.setattr(triton.knobs.compilation, "listener", lambda cache_hit, **_: hits.append(cache_hit))
    plain = compile_copy().asm
    for passes, wanted in [
        (caching("cg"), "ld.global.cg.b32"),
        (caching("cv"), "ld.global.cv.b32"),
        (caching("cv").set(enabled=False), "ld.global.b32"),
        (caching("cg"), "ld.global.cg.b32"),
    ]:
        ptxt.triton.install(passes)
        assert wanted in (kernel := compile_copy().asm)["ptx"]
    assert kernel["cubin"] != plain["cubin"]
    ptxt.triton.uninstall()
    assert compile_copy().asm["cubin"] == plain["cubin"]
    assert hits == [False, False, False, False, True, True]


def test_a_failing_pass_fails_the_compile() -> None:
    ptxt.triton.install(ptxt.function_pass(lambda func: func.nodes()[999].remove()), optimize=True)
    for _ in range(2):
        with pytest.raises(ptxt.Error, match="failed on `copy`: IndexError"):
            compile_copy()
    ptxt.triton.install(fence_accesses)
    with pytest.raises(RuntimeError, match="launched"):
        compile_copy()
    with pytest.raises(ptxt.Error, match="no pass `sccq`"):
        ptxt.triton.install("sccq")


def test_another_hook_stays() -> None:
    calls = []

    def theirs(*args: object) -> tuple[str, str]:
        calls.append(len(args))
        return "their key", "their hash"

    triton.knobs.runtime.add_stages_inspection_hook = theirs
    ptxt.triton.install("dce")
    ptxt.triton.install("sccp")
    assert "their key" in triton.knobs.runtime.add_stages_inspection_hook()[0]
    compile_copy()
    ptxt.triton.uninstall()
    assert (calls, triton.knobs.runtime.add_stages_inspection_hook) == ([0, 0, 5], theirs)


def defined(text: str) -> object:
    namespace: dict[str, Any] = {"__name__": "theirs", "functools": functools}
    exec(text, namespace)
    return namespace["f"]


@pytest.mark.parametrize(
    "text",
    [
        "def f(x): return x + {}",
        "def f(x={}): return x",
        "LIMIT = [{{'a': {}}}]\ndef f(): return [LIMIT for _ in 'ab']",
        "@functools.cache\ndef helper(): return {}\ndef f(): return helper(), f()",
        "class A:\n  @property\n  def n(self): return {}\nclass B(A): pass\ndef f(): return B().n",
        "class A: pass\na = A()\na.n = {}\ndef f(): return a.n",
        "m = type(functools)('mine')\nm.n = {}\ndef f(): return m.n",
        "f = functools.partial(max, {})",
    ],
)
def test_the_key_covers_what_a_pass_names(text: str) -> None:
    one, same, other = (fingerprint(defined(text.format(number))) for number in (1, 1, 2))
    assert one == same != other


@pytest.mark.parametrize(
    "function", [defined("def f(): import mine"), functools.partial(print, threading.Lock())]
)
def test_what_cannot_be_covered_is_never_shared(function: Callable[[], None]) -> None:
    def key() -> object:
        ptxt.triton.install(ptxt.function_pass(lambda func: function()))
        return triton.knobs.runtime.add_stages_inspection_hook()

    assert key() != key()


def test_the_key_is_the_same_in_another_process() -> None:
    script = "from ptxt._fingerprint import *; import fence_accesses as f, known_bits as k\n"
    script += "print(fingerprint(f.fence_accesses, k.KnownBits))"

    def key(seed: str) -> str:
        folder, env = ROOT / "python/examples", os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-B", "-c", script], text=True, cwd=folder, env=env)

    assert key("1") == key("2") != "None\n"
