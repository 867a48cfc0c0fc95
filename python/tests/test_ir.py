"""Reading and editing the IR, and misusing its handles."""

import contextlib
import dataclasses
import os
import random
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support import ROOT

import ptxt
from ptxt import analysis, isa
from ptxt.ir import BasicOp, Builder, Effects, Expr, Func, HandleError, Node, NodeKind, Operand, Value
from ptxt.isa import AccessKind, AccessOp, AddressSpace, CacheOperator

STORE = ptxt.Module("""ptxt-ir 1
    export kernel @k(.param .u64 @out) {
      place: b64 = ld.param.u64 [@out]
      x: b32 = ld.global.u32 [place]
      y: b32 = add.s32 x, 1
      z: b32 = mul.lo.s32 y, y
      st.global.u32 [place+4], z
      return
    }""")


def edited(edit: Callable[[Func], None], module: ptxt.Module = STORE) -> ptxt.Module:
    return module.run_passes(ptxt.function_pass(edit))


def stored(module: ptxt.Module, x: int) -> int:
    data = np.array([x, 0], np.uint32)
    ptxt.Module(module.to_ptx()).run("k", data)
    return int(data[1])


def body_of(module: ptxt.Module) -> Func:
    body = module.kernel().body
    assert body
    return body


def test_walks_regions_nodes_and_values(saxpy: ptxt.Module, kernels: Path) -> None:
    func = body_of(saxpy)
    *_, select, leave = func.root.children
    assert (select.kind, leave.kind, select.next, leave.previous) == (
        NodeKind.SELECT,
        NodeKind.RETURN,
        leave,
        select,
    )
    assert select.as_if
    outside, skipped, taken = select.as_if
    assert (skipped.children, select.regions[select.arm_for(0) or 0]) == ([], taken)
    assert outside.expr
    assert (outside.type, outside.expr.op, outside.expr.type) == ("pred", BasicOp.GE, "s32")
    store = taken.children[-1]
    assert (store.line, store.effects, store.parent.parent) == (47, Effects.WRITES_MEMORY, select)
    assert store.address == (store.inputs[0], 0) == (store.operands[0].parts[0].value, 0)
    assert [it for node in func.nodes() for it in node.special_reads] == ["%ctaid.x", "%ntid.x", "%tid.x"]
    assert func.nodes()[0].inputs[0].variable == func.params[0]
    assert "fma.rn.f32" in str(func)

    caller = body_of(ptxt.Module.read(kernels / "block_sum.ptx"))
    assert {node.callee for node in caller.nodes()} == {None, caller.code_run()[1].name}


def test_a_pass_that_edits_nothing_changes_nothing(saxpy: ptxt.Module) -> None:
    assert edited(lambda func: None, saxpy).to_ptx() == saxpy.to_ptx()


def test_the_classes_of_meanings_follow_the_library() -> None:
    subprocess.run([sys.executable, ROOT / "python/generate_isa.py", "--check"], check=True)


def test_matches_on_meaning_and_changes_it() -> None:
    def stream(func: Func) -> None:
        for node in func.nodes():
            match node.semantics:
                case AccessOp(AccessKind.LOAD, space=AddressSpace.GLOBAL, type="u32") as load:
                    node.set_opcode(dataclasses.replace(load, cache=CacheOperator.STREAMING))

    assert edited(stream).to_ptx().count(".cs.") == 1
    assert isa.decode("ld.f32.v4.global") == isa.decode("ld.global.v4.f32") != isa.decode("ld.global.v2.f32")
    assert isa.decode("fence.sc.gpu") != isa.decode("fence.sc.sys")
    assert isinstance(isa.decode("frob.b32"), isa.Opaque)
    # `.noftz` has no field.
    atomic = isa.decode("atom.global.add.noftz.f16x2")
    assert isinstance(atomic, AccessOp)
    assert str(dataclasses.replace(atomic, space=None, type="bf16x2")) == "atom.add.noftz.bf16x2"
    with pytest.raises(TypeError, match="CacheOperator"):
        str(dataclasses.replace(atomic, cache=AddressSpace.GLOBAL))  # type: ignore[arg-type]


@pytest.mark.parametrize("op", [op for op in BasicOp if op is not BasicOp.CONVERT])
def test_each_basic_operation_is_read_as_it_was_built(op: BasicOp) -> None:
    def build(func: Func) -> None:
        b, (x,) = Builder.after(func.nodes()[1]), func.nodes()[1].outputs
        third = {"CHOOSE": [b.constant("pred", 1)], "MAD": [x], "MAD_WIDE": [b.resize(x, "s64")]}.get(
            op.name, []
        )
        args = [x] if op.name in ("COPY", "NEG", "ABS", "NOT") else [x, x, *third]
        expr = b.expr(op, "s32", *args).expr
        assert expr
        assert (expr.op, list(expr.args)) == (op, args)

    edited(build)


def test_a_replacement_is_immediate_and_spares_later_uses() -> None:
    def edit(func: Func) -> None:
        _, load, add, square, store, _ = func.nodes()
        (x,), (y,) = load.outputs, add.outputs
        y.replace_uses(x)
        assert square.inputs == [x, x]
        total = Builder.before(store).expr(BasicOp.ADD, "s32", square.outputs[0], y)
        assert total.maker
        square.outputs[0].replace_uses(total, but=[total.maker])

    assert stored(edited(edit), 5) == 5 * 5 + 6


def test_builds_in_order_from_any_place() -> None:
    def edit(func: Func) -> None:
        for place in Builder.at_start(func.root), Builder.after(func.nodes()[3]), Builder.at_end(func.root):
            first = place.special("%tid.x")
            second = place.expr(BasicOp.ADD, "u32", place.resize(first, "u32"), 1)
            assert first.maker
            assert first.maker.next == second.maker

    assert stored(edited(edit), 2) == 9


def test_builds_control_flow() -> None:
    def edit(func: Func) -> None:
        """Doubles `z` until it is 100 or more, and then stores 7 in place of 128."""
        store = func.nodes()[4]
        b = Builder.before(store)
        loop = b.repeat()
        inside, body = loop.add_carried(store.inputs[-1]), Builder.at_end(loop.regions[0])
        doubled = body.expr(BasicOp.SHL, "b32", inside, 1)
        loop.set_next(inside, doubled)
        loop.set_condition(body.expr(BasicOp.LT, "u32", doubled, 100))
        last = loop.add_output(doubled)
        select = b.select(b.expr(BasicOp.EQ, "u32", last, 128))
        store.set_input(2, select.add_output(last, last))
        select.regions[0].set_yield(0, b.constant("b32", 7))
        assert (loop.regions[0].yields, loop.carried[0].next) == ([doubled], doubled)

    assert [stored(edited(edit), x) for x in (1, 2)] == [7, 144]


def test_wraps_copies_and_moves() -> None:
    def edit(func: Func) -> None:
        _, load, add, square, store, _ = func.nodes()
        b, (x,) = Builder.before(add), load.outputs
        body, i = func.wrap_in_loop([add, square], b.constant("u32", 0), x, b.constant("u32", 1))
        add.replace(*Builder.at_start(body).copy(add, {x: i}).outputs)
        Builder.at_end(body).move(store)
        store.set_operands([store.operands[0], square.outputs[0]])
        func.wrap_in_if([store], Builder.before(store).expr(BasicOp.LT, "u32", i, 3))
        func.merge_exits()

    assert [stored(edited(edit), x) for x in (0, 2, 9)] == [0, 4, 9]


def test_uses_variables_calls_and_special_registers() -> None:
    text = str(STORE).replace(
        "export kernel", "func @twice(a: b32) -> (b32) { b: b32 = add.s32 a, a; return b }\nkernel"
    )

    def edit(func: Func) -> None:
        if func.is_kernel:
            store = func.nodes()[4]
            b, slot = Builder.before(store), func.add_variable("slot", AddressSpace.LOCAL, 8)
            lane = b.special("%laneid")
            b.inst("st.local.v2.u32", Operand.address(slot), Operand.vector(0, lane))
            back = b.value("ld.local.u32", "b32", Operand.address(slot, 4))
            store.set_input(2, b.call("twice", back, results=[Operand.result("b32")]).outputs[0])
            func.replace_special(func.root.children, "%laneid", b.constant("u32", 21))

    assert stored(edited(edit, ptxt.Module(text)), 0) == 42


def test_stale_and_foreign_handles_raise(saxpy: ptxt.Module) -> None:
    foreign, kept = body_of(STORE).nodes()[2], []

    def edit(func: Func) -> None:
        select = func.root.children[-2]
        inner, arm = func.nodes()[-3], select.regions[0]
        b, value, operands = Builder.before(inner), inner.outputs[0], inner.operands
        select.remove()
        end = Builder.at_end(func.root)
        misuses: list[Callable[[], object]] = [
            lambda: select.kind,
            select.remove,
            lambda: inner.inputs,
            lambda: value.type,
            lambda: arm.children,
            lambda: b.special("%laneid"),
            lambda: end.inst("fma.rn.f32", *operands),
            lambda: end.expr(BasicOp.NOT, "b32", foreign.outputs[0]),
            lambda: end.copy(foreign),
            lambda: Operand.vector(foreign.outputs[0], func.params[0]),
            lambda: analysis.Ranges(func).of_value(foreign.outputs[0]),
            foreign.remove,
        ]
        for misuse in misuses:
            with pytest.raises(HandleError):
                misuse()
        kept.append(func.nodes()[0])

    assert "fma" not in edited(edit, saxpy).to_ptx()
    with pytest.raises(HandleError, match="returned"):
        kept[0].remove()
    assert "stale" in repr(kept[0])


def test_invalid_ir_is_an_error_of_the_analysis_and_of_the_pipeline() -> None:
    def breaks(func: Func) -> None:
        func.nodes()[2].remove()
        with pytest.raises(ptxt.Error, match="removed node"):
            analysis.Uniformity(func)

    with pytest.raises(ptxt.Error, match=r"<ptx>:6:.*after `breaks`.*`k`.*removed node"):
        edited(breaks)


def random_call(rng: random.Random, pool: list[Any]) -> None:
    """Uses a member of something in the pool, with arguments that are mostly of the right classes."""
    words = [
        "b32",
        "u64",
        "pred",
        "f32",
        "s16",
        "b128",
        "u8",
        "v2.b32",
        "add.s32",
        "mov.b64",
        "st.u32",
        "%tid",
        "%tid.y",
    ]
    kinds: dict[str, Callable[[], object]] = {
        "op": lambda: rng.choice(list(BasicOp)),
        "space": lambda: rng.choice([None, *AddressSpace]),
        "ty opcode name text message": lambda: rng.choice(words),
        "index number offset size_bytes condition": lambda: rng.choice([0, 1, 2, -1, 2**40]),
        "nodes": lambda: rng.choice([[pick(Node)], pick(ptxt.ir.Region).children[:3]]),
        "operands sources parts args": lambda: pick(Value, Operand, ptxt.ir.Variable),
        "node": lambda: pick(Node),
        "region": lambda: pick(ptxt.ir.Region),
        "func": lambda: pool[0],
        "operand": lambda: pick(Operand),
    }

    def pick(*classes: type) -> Any:
        return rng.choice([it for it in pool if isinstance(it, classes)])

    def argument(name: str) -> object:
        return next((make for names, make in kinds.items() if name in names.split()), lambda: pick(Value))()

    target = pick(rng.choice([Func, Node, Node, Value, Builder, Builder, Operand, ptxt.ir.Region, object]))
    if isinstance(target, type):
        result = target(pool[0])
    else:
        result = getattr(target, rng.choice([name for name in dir(type(target)) if not name.startswith("_")]))
    if callable(result):
        names = result.__text_signature__.strip("()").split(", ")
        names = [name for name in names if name and name[0] not in "$/" and name != "*" and "=" not in name]
        counts = [rng.randrange(4) if name[0] == "*" else 1 for name in names]
        args = [
            argument(name.lstrip("*"))
            for name, count in zip(names, counts, strict=True)
            for _ in range(count)
        ]
        result = result([pick(Operand), argument("operands")]) if names == ["operands"] else result(*args)
    found = result if isinstance(result, list | tuple) else [result]
    pool += [
        it for it in found if type(it).__module__.startswith("ptxt.") and not isinstance(it, Func | Expr)
    ]
    pool[:] = [it for it in pool if isinstance(it, type) or not hasattr(it, "_value_")]


@pytest.mark.parametrize("name", ["collatz", "block_sum"])
def test_no_sequence_of_calls_panics(name: str, kernels: Path) -> None:
    module, outcomes = ptxt.Module.read(kernels / f"{name}.ptx"), set()
    for seed in range(int(os.environ.get("PTXT_SEEDS", "40"))):

        def misuse(func: Func, seed: int = seed) -> None:
            rng, nodes = random.Random(seed), func.nodes()
            pool: list[Any] = [func, func.root, *func.params, *nodes, *map(Builder.before, nodes[::7])]
            pool += [
                it
                for node in nodes
                for it in (*node.inputs, *node.outputs, *node.regions, *node.operands[:2])
            ]
            pool += [analysis.Ranges, analysis.Pointers, analysis.Uniformity, analysis.RegisterPressure] * 3
            for _ in range(rng.choice([10, 200])):
                with contextlib.suppress(
                    ptxt.Error, ptxt.ir.Refusal, ValueError, TypeError, IndexError, OverflowError
                ):
                    random_call(rng, pool)

        try:
            lifted = edited(misuse, module).to_ptx()
        except ptxt.Error as error:
            assert error.__cause__ is None, seed  # noqa: PT017 - either outcome is right
            outcomes.add("refused")
        else:
            outcomes.add("changed" if ptxt.diff(module, ptxt.Module(lifted)) else "same")
    assert {"refused", "changed"} <= outcomes
