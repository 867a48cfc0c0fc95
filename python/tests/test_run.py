"""Interpreting kernels on NumPy arrays."""

import _thread
import pickle
import signal
import struct
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import ptxt


def kernel(params: str, body: str, before: str = "") -> ptxt.Module:
    return ptxt.Module(f""".version 8.0
        .target sm_80
        .address_size 64
        {before}
        .entry k({params}) {{ .reg .b32 %r; .reg .b64 %a, %b; {body} }}""")


def test_writes_in_place_and_reads_from_read_only_arrays(saxpy: ptxt.Module) -> None:
    x, y = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
    x.flags.writeable = False
    outcome = saxpy.run("saxpy", np.int64(100), 2, x, y, grid=2, block=(64,))
    np.testing.assert_array_equal(y, 2 * x + 1)
    assert outcome.instruction_count > 1000 > outcome.step_count > 0
    with pytest.raises(ValueError, match="argument 3, which is read-only"):
        saxpy.run("saxpy", 100, 2, y, x, block=100)
    np.testing.assert_array_equal(x, np.arange(100))


@pytest.mark.parametrize("order", ["C", "F"])
def test_takes_matrices_in_either_order(kernels: Path, order: Any) -> None:
    matrix = np.arange(64 * 64, dtype=np.float32).reshape((64, 64), order=order)
    out = np.zeros_like(matrix)
    module = ptxt.Module.read(kernels / "transpose.ptx")
    module.run("*tiled", out, matrix, 64, grid=(2, 2), block=(32, 8))
    np.testing.assert_array_equal(out, matrix.T)


def test_arrays_that_overlap_are_one_memory() -> None:
    body = """ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; st.global.u32 [%a+4], 7;
        ld.global.u32 %r, [%b]; st.global.u32 [%b+8], %r;"""
    whole = np.zeros(4, np.int32)
    kernel(".param .u64 b, .param .u64 a", body).run("k", whole[1:], whole[:2])
    assert whole.tolist() == [0, 7, 0, 7]


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        (".u32", -2, struct.pack("<i", -2)),
        (".u32", True, struct.pack("<i", 1)),
        (".f32", 3, struct.pack("<f", 3)),
        (".f32", np.float32(0.1), struct.pack("<f", 0.1)),
        (".f32", -np.inf, struct.pack("<f", -np.inf)),
        (".b32", 2.5, struct.pack("<f", 2.5)),
        (".b32", np.int32(-2), struct.pack("<i", -2)),
        (".b32", b"abcd", b"abcd"),
        (".f64", 0.1, struct.pack("<d", 0.1)),
        (".u64", 2**64 - 1, b"\xff" * 8),
        (".u64", None, bytes(8)),
    ],
)
def test_a_number_takes_the_type_of_its_parameter(declared: str, value: Any, expected: bytes) -> None:
    bits, register = declared[2:], "%r" if len(expected) == 4 else "%a"
    body = f"ld.param.b{bits} {register}, [p]; st.global.b{bits} [g], {register};"
    module = kernel(f".param {declared} p", body, f".global .b{bits} g;")
    assert module.run("k", value).written_variables == {"g": expected}


def test_the_use_of_bits_decides_the_type_of_a_number() -> None:
    body = "ld.param.b32 %r, [p]; {} st.global.b32 [g], %r;"
    doubling = kernel(".param .b32 p", body.format("add.f32 %r, %r, %r;"), ".global .b32 g;")
    for two in (2, 2.0, np.int32(2)):
        for module in [doubling, doubling.specialize(params={0: two})]:
            assert module.run("k", two).written_variables == {"g": struct.pack("<f", 4)}
    with pytest.raises(ptxt.Error, match="do not show the type"):
        kernel(".param .b32 p", body.format(""), ".global .b32 g;").run("k", 2)


def test_a_tuple_is_a_struct_with_padding() -> None:
    body = """ld.param.u64 %a, [s+8]; ld.param.u32 %r, [s]; st.global.u32 [%a], %r;
        ld.param.u16 %r, [s+16]; st.global.u32 [%a+4], %r;"""
    module, out = kernel(".param .align 8 .b8 s[24]", body), np.zeros(2, np.int32)
    module.run("k", (np.int32(5), (out,), np.uint16(6)))
    assert out.tolist() == [5, 6]
    with pytest.raises(TypeError, match="NumPy scalar"):
        module.run("k", (5, out, 6))


def test_a_half_is_a_struct_of_one_member() -> None:
    body = "ld.param.u16 %r, [h]; st.global.u16 [g], %r;"
    module = kernel(".param .align 2 .b8 h[2]", body, ".global .b16 g;")
    assert module.run("k", np.float16(1.5)).written_variables == {"g": struct.pack("<e", 1.5)}
    with pytest.raises(TypeError, match="NumPy scalar"):
        module.run("k", 1.5)


X = np.zeros(8, np.float32)


@pytest.mark.parametrize(
    ("args", "options", "error", "message"),
    [
        ((1, 1, X), {}, TypeError, r"takes \(u32, f32, u64, u64\)"),
        ((1.5, 1, X, X), {}, ptxt.Error, "argument 0.*`1.5`"),
        ((2**32, 1, X, X), {}, ptxt.Error, "argument 0"),
        ((X, 1, X, X), {}, ptxt.Error, "argument 0 has 8 bytes"),
        ((1, 1, [1.0], X), {}, TypeError, "argument 2.*`list`"),
        ((1, 1, "x.npy", X), {}, TypeError, "argument 2.*`str`"),
        ((1, 1, X[::2], X), {}, ValueError, "argument 2 is not contiguous"),
        ((1, 1, X.astype(object), X), {}, TypeError, "`object`"),
        ((1, 1, X.astype(">f4"), X), {}, TypeError, ">f4"),
        ((1, 1, X, X), {"grid": 0}, ValueError, "`grid`"),
        ((1, 1, X, X), {"shared_bytes": -1}, ValueError, "`shared_bytes`"),
        ((1, 1, X, X), {"step_limit": 1e6}, TypeError, "`step_limit`"),
        ((1, 1, X, X), {"block": 2048}, ptxt.Error, "block"),
        ((1, 1, X[:0].copy(), X), {}, ptxt.Fault, "arg2"),
        ((8, 1, X, X), {"grid": 8, "step_limit": 5}, ptxt.Fault, "steps"),
    ],
)
def test_refuses_a_bad_launch(
    saxpy: ptxt.Module, args: Any, options: Any, error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        saxpy.run("saxpy", *args, **options)


def test_a_fault_names_its_thread_and_leaves_the_arrays(saxpy: ptxt.Module, kernels: Path) -> None:
    x, y = np.ones(64, np.float32), np.zeros(40, np.float32)
    with pytest.raises(ptxt.Fault, match="arg3") as caught:
        saxpy.run("saxpy", 64, 1.0, x, y, grid=2, block=32)
    fault = pickle.loads(pickle.dumps(caught.value))
    assert (fault.block, fault.thread) == ((1, 0, 0), (8, 0, 0))
    assert "ld.global.f32" in (kernels / "saxpy.ptx").read_text().splitlines()[fault.line - 1]
    assert not y.any()


def test_undefined_values_fault_unless_allowed() -> None:
    body = "ld.shared.u32 %r, [s]; st.global.u32 [g], %r;"
    module = kernel("", body, ".global .u32 g; .extern .shared .align 4 .b8 s[];")
    with pytest.raises(ptxt.Fault, match="undefined"):
        module.run("k", shared_bytes=4)
    assert "g" in module.run("k", shared_bytes=4, allow_undefined=True).written_variables


def test_keeps_what_a_kernel_prints() -> None:
    before = """.global .b8 text[3] = {104, 105, 0};
        .extern .func (.param .b32 n) vprintf(.param .b64 format, .param .b64 args);"""
    body = """.param .b64 f, v; .param .b32 n; cvta.global.u64 %a, text;
        st.param.b64 [f], %a; st.param.b64 [v], 0; call (n), vprintf, (f, v);"""
    assert kernel("", body, before).run("k", block=2).printed == "hihi"


def test_a_checked_kernel_traps_on_another_launch(saxpy: ptxt.Module) -> None:
    special = saxpy.specialize("saxpy", params={0: 8, 1: np.float32(0.5)})
    y = np.ones(8, np.float32)
    special.run("saxpy", 8, 0.5, y, y, block=8)
    assert y.tolist() == [1.5] * 8
    with pytest.raises(ptxt.Fault, match="trap"):
        special.run("saxpy", 7, 0.5, y, y, block=8)


def test_other_threads_run_meanwhile_and_ctrl_c_stops_an_endless_kernel() -> None:
    module = kernel("", "again: atom.global.add.u32 %r, [g], 1; bra again;", ".global .u32 g;")
    # A shell starts a background job with the signal ignored, and Python then installs no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer can fire during the run only if that lets go of the GIL.
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        module.run("k", step_limit=2**32)


def test_the_block_is_the_required_one_by_default() -> None:
    text = ".version 8.0 .target sm_80 .address_size 64 .entry k() .reqntid 4, 2 { ret; }"
    assert ptxt.Module(text).run("k").instruction_count == 8


def test_the_sanitizer_lists_a_race(kernels: Path) -> None:
    reverse = ptxt.Module.read(kernels / "reverse.ptx")
    [finding] = reverse.run("reverse", np.arange(64, dtype=np.int32), block=64, sanitize=True).findings
    assert finding["kind"] == "data-race"
    assert {access["source"]["line"] for access in finding["accesses"]} == {4, 5}


def test_a_tensor_map_copies_a_box_in_a_cluster() -> None:
    module = ptxt.Module(""".version 8.3 .target sm_90 .address_size 64
        .entry k(.param .align 64 .b8 map[128]) {
            .shared .align 128 .b32 tile[4]; .reg .b32 rank; .reg .b64 at;
            mov.u32 rank, %cluster_ctarank; st.shared.v4.b32 [tile], {rank, 5, 6, 7}; fence.proxy.async;
            cvta.param.u64 at, map;
            cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [at, {4, rank}], [tile];
            cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; }""")
    x = np.zeros((2, 8), np.int32)
    module.run("k", ptxt.TensorMap(x, box=(4, 1)), grid=2, cluster=2)
    assert x.tolist() == [[0, 0, 0, 0, 0, 5, 6, 7], [0, 0, 0, 0, 1, 5, 6, 7]]
