//! The instruction that only the IR has: an address as a base and an offset in bytes. PTX text cannot spell it.

use super::vocabulary::*;

pub static POINTER: Form = row("ptr", PURE)
    .modifiers(&[".const|.global|.local|.param|.shared", ".u32|.u64"])
    .operands(&[write("p", T), read("base", T).allow(Allows::SYMBOL), read("offset", T)]);
