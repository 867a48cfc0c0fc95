//! Records accesses to memory. Each thread draws the next free record, and fills it if there is one.

use super::sites;
use super::{Site, SiteKind};
use crate::ir::{Builder, Operand, Position, Type, Value};
use crate::isa::SpecialReg;
use crate::{Diagnostic, Module};

const HEADER_BYTES: i64 = 8;
const RECORD_BYTES: i64 = 24;

pub(super) fn add(module: &mut Module, sites: &[Site], capacity: u32) -> Result<(), Diagnostic> {
    let cx = module.cx().clone();
    let name = SiteKind::Access.variable().expect("the trace has a variable");
    let trace =
        super::add_array(module, name, ((HEADER_BYTES + RECORD_BYTES * i64::from(capacity)) / 8) as u64);
    let mut indices = 0u32..;
    for in_func in sites.chunk_by(|a, b| a.func() == b.func()) {
        let body = in_func[0].body_mut(module);
        let b = &mut body.builder(&cx, Position::Start(body.root()));
        let thread = linear_index(b, SpecialReg::Tid, SpecialReg::NTid)?;
        let thread = b.value("cvt.u32.u64", Type::B32, [thread])?;
        let block = linear_index(b, SpecialReg::CtaId, SpecialReg::NCtaId)?;
        for (site, index) in in_func.iter().zip(&mut indices) {
            let b = &mut body.builder(&cx, Position::Before(site.node()));
            let address = sites::address(b, site.access.as_ref().expect("a traced site accesses memory"));
            let number = b.value("atom.global.add.u64", Type::B64, [Operand::address(trace, 0), 1.into()])?;
            let has_room = b.value("setp.lt.u64", Type::PRED, [number.into(), Operand::from(capacity)])?;
            let start = b.value("mov.u64", Type::B64, [trace])?;
            let record =
                b.value("mad.lo.u64", Type::B64, [number.into(), Operand::from(RECORD_BYTES), start.into()])?;
            let site_and_thread = Operand::vector([b.int(Type::B32, index.into()), thread]);
            let field = |index: i64| Operand::address(record, HEADER_BYTES + 8 * index);
            super::guarded(b, has_room, "st.global.u64", [field(0), address.into()])?;
            super::guarded(b, has_room, "st.global.v2.u32", [field(1), site_and_thread])?;
            super::guarded(b, has_room, "st.global.u64", [field(2), block.into()])?;
        }
    }
    Ok(())
}

/// `(z * size.y + y) * size.x + x`, in 64 bits.
fn linear_index(b: &mut Builder<'_>, index: SpecialReg, size: SpecialReg) -> Result<Value, Diagnostic> {
    let read = |b: &mut Builder<'_>, reg: SpecialReg, axis| {
        b.value("cvt.u64.u32", Type::B64, [Operand::from(reg).select(axis)])
    };
    let mut linear = read(b, index, ".z")?;
    for axis in [".y", ".x"] {
        let sources = [linear, read(b, size, axis)?, read(b, index, axis)?];
        linear = b.value("mad.lo.u64", Type::B64, sources)?;
    }
    Ok(linear)
}
