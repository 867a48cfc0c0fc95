//! How far the address of a variable is known to be aligned, which can be less than its `.align` asks for.

use crate::Context;
use crate::ir::Var;

/// From `sm_80` on, shared variables are laid out after 1 KB that the system keeps, whatever their `.align`.
const MOST_ALIGN_BITS: u32 = 10;
/// What the driver or another module places is not trusted to be aligned further than this.
const IMPORT_ALIGN_BITS: u32 = 4;

/// How many of the lowest bits of the variable's address are 0.
pub(super) fn align_bits(cx: &Context, var: Var) -> u32 {
    let facts = cx.var_facts(var);
    u32::from(facts.align_bits).min(if facts.is_import { IMPORT_ALIGN_BITS } else { MOST_ALIGN_BITS })
}
