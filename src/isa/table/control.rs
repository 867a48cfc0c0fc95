//! PTX ISA, "Control Flow Instructions". Lowering checks the operands of these itself.

use super::vocabulary::*;
use crate::isa::Control;

const UNIFORM: Slots = &["{.uni}"];

pub static FORMS: &[Form] = &[
    row("bra", Effects::CONTROL).modifiers(UNIFORM).control(Control::Branch),
    row("brx.idx", Effects::CONTROL)
        .modifiers(UNIFORM)
        .control(Control::IndexedBranch)
        .requires(ptx(6, 0).sm(30)),
    row("call", Effects::all()).modifiers(UNIFORM).control(Control::Call),
    row("ret", Effects::CONTROL).modifiers(UNIFORM).control(Control::Return),
    row("exit", Effects::CONTROL).control(Control::Exit),
];
