//! PTX ISA, "Video Instructions".
//!
//! A selector on `d` merges the result into `c`, so `d` is still written whole.

use super::vocabulary::*;
use crate::isa::operand::Selectors;

const SECONDARY: &str = "{.add|.min|.max}";
const COMPARISON: &str = ".eq|.ne|.lt|.le|.gt|.ge";
const KEPLER: Requirement = ptx(3, 0).sm(30);

const D: OperandForm = write("d", U32);
const A: OperandForm = read("a", U32).selectors(Selectors::Part);
const B: OperandForm = read("b", U32).selectors(Selectors::Part);
const C: OperandForm = read("c", U32);
const SCALAR: &[OperandForm] = &[D, A, B, C.with(SECONDARY)];
const MERGE: &[OperandForm] = &[D.selectors(Selectors::Part), A, B, C];
const BY_HALVES: &[OperandForm] = &by_parts(Selectors::HalfMask, Selectors::Halves);
const BY_BYTES: &[OperandForm] = &by_parts(Selectors::ByteMask, Selectors::Bytes);

const fn by_parts(mask: Selectors, parts: Selectors) -> [OperandForm; 4] {
    [
        D.selectors(mask),
        A.selectors(parts).register_only(),
        B.selectors(parts).register_only(),
        C.register_only(),
    ]
}

pub static FORMS: &[Form] = &[
    pure("vadd|vsub|vabsdiff|vmin|vmax", &[WORD, WORD, WORD, SAT, SECONDARY], SCALAR).requires(FERMI),
    pure("vadd|vsub|vabsdiff|vmin|vmax", &[WORD, WORD, WORD, SAT], MERGE).requires(FERMI),
    pure("vshl|vshr", &[WORD, WORD, ".u32", SAT, ".clamp|.wrap", SECONDARY], SCALAR).requires(FERMI),
    pure("vshl|vshr", &[WORD, WORD, ".u32", SAT, ".clamp|.wrap"], MERGE).requires(FERMI),
    row("vmad", PURE)
        .modifiers(&[WORD, WORD, WORD, SAT, "{.shr7|.shr15}"])
        .operands(&[D, A.allow(Allows::MINUS), B.allow(Allows::MINUS), C.allow(Allows::MINUS)])
        .requires(FERMI),
    pure("vmad", &[WORD, WORD, WORD, ".po", SAT, "{.shr7|.shr15}"], &[D, A, B, C]).requires(FERMI),
    pure("vset", &[WORD, WORD, COMPARISON, SECONDARY], SCALAR).requires(FERMI),
    pure("vset", &[WORD, WORD, COMPARISON], MERGE).requires(FERMI),
    pure("vadd2|vsub2|vavrg2|vabsdiff2|vmin2|vmax2", &[WORD, WORD, WORD, "{.sat|.add}"], BY_HALVES)
        .requires(KEPLER),
    pure("vset2", &[WORD, WORD, COMPARISON, "{.add}"], BY_HALVES).requires(KEPLER),
    pure("vadd4|vsub4|vavrg4|vabsdiff4|vmin4|vmax4", &[WORD, WORD, WORD, "{.sat|.add}"], BY_BYTES)
        .requires(KEPLER),
    pure("vset4", &[WORD, WORD, COMPARISON, "{.add}"], BY_BYTES).requires(KEPLER),
];
