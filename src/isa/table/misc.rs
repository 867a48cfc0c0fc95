//! PTX ISA, "Stack Manipulation Instructions" and "Miscellaneous Instructions".

use super::vocabulary::*;
use crate::isa::Control;

const SIZE: Slots = &[".u32|.u64"];
const STACK: Requirement = ptx(7, 3).sm(52);

/// Of `trace.mark`, and of the domain of its metadata.
pub const TRACING: Requirement = ptx(9, 5).on(&[Arch::family(107)]);

pub static FORMS: &[Form] = &[
    // The stack pointer is hidden state, and moving it starts or ends the life of memory.
    row("stacksave", ORDERED).modifiers(SIZE).operands(&[write("d", T)]).requires(STACK),
    row("stackrestore", ORDERED).modifiers(SIZE).operands(&[read("a", T).register_only()]).requires(STACK),
    row("alloca", ORDERED)
        .modifiers(SIZE)
        .operands(&[write("ptr", T), read("size", T), constant("immAlign").optional()])
        .requires(STACK),
    // A debugger may look at memory, or change it.
    row("brkpt", ORDERED).requires(ptx(1, 0).sm(11)),
    row("nanosleep", Effects::VOLATILE)
        .modifiers(&[".u32"])
        .operands(&[read("t", T)])
        .requires(ptx(6, 2).sm(70)),
    row("pmevent", Effects::VOLATILE).operands(&[constant("a").between(0, 15)]).requires(ptx(1, 4)),
    row("pmevent.mask", Effects::VOLATILE)
        .named("pmevent")
        .operands(&[constant("a").between(0, 0xffff)])
        .requires(ptx(3, 0).sm(20)),
    row("trap", Effects::CONTROL).control(Control::Trap),
    row("setmaxnreg", BARRIER)
        .modifiers(&[".inc|.dec", ".sync", ".aligned", ".u32"])
        .operands(&[constant("imm-reg-count").values(Values::Steps(24, 256, 8))])
        .rules(&[Leads(".inc|.dec")])
        .requires(ptx(8, 0).on(SM_90A_AND_FAMILIES)),
    // ptxas elects among the threads that reach it together.
    row("trace.mark", COLLECTIVE.union(Effects::VOLATILE))
        .modifiers(&["{.cond}", "{.b32|.b64}"])
        .operands(&[
            constant("id").between(0, 4095),
            read("p", PRED).register_only().with(".cond"),
            read("payload", T).with(".b32|.b64"),
            constant("label").layout(Layout::MetadataLabel).optional(),
        ])
        .requires(TRACING),
];
