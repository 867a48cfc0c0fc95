"""The built-in analyses, and those written in Python."""

from collections.abc import Sequence

import pytest

import ptxt
from ptxt import analysis
from ptxt.analysis import Uniform
from ptxt.ir import BasicOp, Expr, Func, Node, Value
from ptxt.isa import AddressSpace

TEXT = """ptxt-ir 1
    export kernel @k(.param .u64 @a, .param .u64 @b) .reqntid 64 {
      a: b64 = ld.param.u64 [@a]
      b: b64 = ld.param.u64 [@b]
      t: b32 = mov.u32 %tid.x
      warp: b32 = shr.u32 t, 5
      three: b32 = add.s32 1, 2
      low: pred = setp.lt.u32 t, 8
      picked: b32 = if low { st.global.u32 [a+4], t; yield 1 } else { yield 2 }
      last: b32 = loop (i: b32 = 0) {
        next: b32 = add.s32 i, 4
        more: pred = setp.lt.u32 next, 40
        repeat if more with next
        yield next
      }
      byte: b32 = and.b32 last, 255
      st.global.u32 [b], byte
      return
    }"""
FUNC = ptxt.Module(TEXT).kernel().body
assert FUNC
A, B, T, WARP, THREE, LOW, SELECT, STORE, LOOP, NEXT, MORE, BYTE, LAST_STORE, _ = FUNC.nodes()


@pytest.fixture
def func() -> Func:
    assert FUNC
    return FUNC


def test_the_built_in_analyses(func: Func) -> None:
    (t,), (warp,), (three,) = T.outputs, WARP.outputs, THREE.outputs
    assert [analysis.Constants(func).of_value(it) for it in (three, t)] == [3, None]
    assert [analysis.LiveCode(func).is_live_node(it) for it in (T, WARP)] == [True, False]
    assert analysis.Uses(func).of_value(NEXT.outputs[0]) == [MORE, *LOOP.regions * 2]

    ranges = analysis.Ranges(func)
    assert [it and it.unsigned for it in (ranges.of_value(t), ranges.at(t, STORE))] == [(0, 63), (0, 7)]
    loop = analysis.Loops(func).of_node(LOOP)
    assert loop
    assert (loop.least_trips, loop.most_trips, loop.inductions[0].step) == (10, 10, 4)

    uniformity = analysis.Uniformity(func)
    assert [uniformity.of_value(it) for it in (t, warp, three)] == [
        Uniform.NOWHERE,
        Uniform.IN_WARP,
        Uniform.IN_BLOCK,
    ]
    assert uniformity.divergence_before(STORE) == (SELECT, uniformity.of_branch(SELECT))

    pointers = analysis.Pointers(func)
    first, second = (it for it in pointers.accesses() if it.named_space is AddressSpace.GLOBAL)
    assert (first.node, first.pointer.param, first.pointer.offset_bytes) == (STORE, func.params[0], 4)
    assert (first.width_bytes, first.reads, first.writes) == (4, False, True)
    assert [pointers.may_overlap(first, second, no_alias=it) for it in (False, True)] == [True, False]

    pressure = analysis.RegisterPressure(func)
    assert pressure.peak
    assert pressure.of_node(pressure.peak[0]) == pressure.peak[1] > 0


def test_an_analysis_is_made_again_after_an_edit() -> None:
    @ptxt.function_pass
    def edit(func: Func) -> None:
        three, before = func.nodes()[4], analysis.Constants(func)
        three.set_input(0, three.inputs[1])
        assert [it.of_value(three.outputs[0]) for it in (before, analysis.Constants(func))] == [3, 4]

    ptxt.Module(TEXT).run_passes(edit)


class Tainted(analysis.Forward[bool]):
    """What depends on a special register."""

    bottom = False

    def join(self, a: bool, b: bool) -> bool:
        return True

    def initial(self, value: Value) -> bool:
        return False

    def transfer(self, node: Node, inputs: Sequence[bool]) -> Sequence[bool]:
        return [bool(node.special_reads) or any(inputs)] * len(node.outputs)

    def control_dependence(self, node: Node, condition: bool) -> bool:
        return condition


class Greatest(analysis.Forward[float]):
    bottom = -1

    def join(self, a: float, b: float) -> float:
        return max(a, b)

    def widen(self, old: float, new: float, count: int) -> float:
        return float("inf") if count > 2 and new > old else max(old, new)

    def initial(self, value: Value) -> float:
        return float("inf") if value.bits is None else value.bits

    def transfer(self, node: Node, inputs: Sequence[float]) -> Sequence[float] | None:
        return [sum(inputs)] if node.expr and node.expr.op is BasicOp.ADD else None

    def can_take(self, node: Node, arm: int, condition: float) -> bool:
        return (node, arm) != (SELECT, 1)


def test_forward_follows_control_and_widens(func: Func) -> None:
    tainted = Tainted().solve(func)
    assert [tainted[it.outputs[0]] for it in (WARP, SELECT, LOOP, THREE)] == [True, True, False, False]
    greatest = Greatest().solve(func)
    assert [greatest[it.outputs[0]] for it in (THREE, SELECT, LOOP)] == [3, 1, float("inf")]


def test_backward_finds_the_bits_that_matter(func: Func) -> None:
    class Demanded(analysis.Backward[int]):
        bottom = 0

        def join(self, a: int, b: int) -> int:
            return a | b

        def transfer(self, node: Node, outputs: Sequence[int]) -> Sequence[int]:
            match node.expr:
                case Expr(BasicOp.AND, with_constant=(_, mask)):
                    return [outputs[0] & mask] * 2
            return [-1] * (1 if node.condition else len(node.inputs))

    demanded = Demanded().solve(func)
    assert [demanded[it.outputs[0]] for it in (BYTE, LOOP, WARP, LOW)] == [-1, 255, 0, -1]


def test_a_mistake_in_a_hook_reaches_the_caller(func: Func) -> None:
    class Raises(Greatest):
        def join(self, a: float, b: float) -> float:
            raise KeyError("in join")

        def can_take(self, node: Node, arm: int, condition: float) -> bool:
            return True

    class TooFew(Greatest):
        def transfer(self, node: Node, inputs: Sequence[float]) -> Sequence[float]:
            return []

    with pytest.raises(KeyError, match="in join"):
        Raises().solve(func)
    with pytest.raises(ValueError, match="0 facts where 1"):
        TooFew().solve(func)
