//! Makes a specialised kernel trap in a launch that it was not made for.

use super::assumptions::Assumptions;
use crate::ir::{Builder, Changed, Exit, FuncDef, Operand, Position, Test, Type, Value};
use crate::isa::{BasicOp, ScalarType, SpecialReg};
use crate::launch::Assumption;
use crate::{Context, Diagnostic};

pub(super) fn add_checks(cx: &Context, def: &mut FuncDef, mut assumptions: Assumptions) -> Changed {
    if assumptions.all.contains(&Assumption::Checked) {
        return Changed::No;
    }
    // A later pass that assumed the grid would take its check for needless.
    def.assumed_grid = None;
    let alignment = |(param, _)| def.header_var(param).map_or(1, |param| param.ty.alignment_bytes());
    let alignments: Vec<_> = assumptions.scalars().map(alignment).collect();
    let body = def.body_mut().expect("the kernel is defined");
    let mut b = body.builder(cx, Position::Start(body.root()));
    let changed = build(&mut b, &assumptions, &alignments).expect("every target has these instructions");
    assumptions.all.extend((changed == Changed::Yes).then_some(Assumption::Checked));
    assumptions.record_in(def);
    changed
}

fn build(b: &mut Builder<'_>, assumptions: &Assumptions, alignments: &[u32]) -> Result<Changed, Diagnostic> {
    let mut any_differs: Option<Value> = None;
    let mut expect = |b: &mut Builder<'_>, found: Value, ty: ScalarType, wanted: u64| {
        let differs = b.value(&format!("setp.ne{ty}"), Type::PRED, [found.into(), Operand::from(wanted)])?;
        any_differs =
            Some(any_differs.map_or(differs, |any| b.expr(BasicOp::Or, ScalarType::Pred, [any, differs])));
        Ok::<(), Diagnostic>(())
    };
    for (extent, axis) in assumptions.grid().into_iter().flatten().zip([".x", ".y", ".z"]) {
        let found = b.value("mov.u32", Type::B32, [Operand::from(SpecialReg::NCtaId).select(axis)])?;
        expect(b, found, ScalarType::B32, extent.into())?;
    }
    for ((param, scalar), &align_bytes) in assumptions.scalars().zip(alignments) {
        // A field of a packed structure is read in the pieces that are aligned.
        let size_bytes = scalar.value.ty().size_bytes() as u64;
        let piece_bytes: u32 =
            1 << (size_bytes | u64::from(align_bytes) | scalar.offset_bytes).trailing_zeros();
        let ty = if piece_bytes == 8 { ScalarType::B64 } else { ScalarType::B32 };
        for offset_bytes in (scalar.offset_bytes..).take(size_bytes as usize).step_by(piece_bytes as usize) {
            let address = Operand::address(param, offset_bytes.cast_signed());
            let found = b.value(&format!("ld.param.u{}", 8 * piece_bytes), ty.into(), [address])?;
            let wanted = assumptions.read(param, offset_bytes, piece_bytes).expect("the bytes are known");
            expect(b, found, ty, wanted)?;
        }
    }
    let Some(any_differs) = any_differs else { return Ok(Changed::No) };
    b.select(Test::If, any_differs, |b, arm| {
        if arm == 0 {
            b.exit(Exit::Trap, &[]);
        }
        Ok(Vec::new())
    })?;
    Ok(Changed::Yes)
}
