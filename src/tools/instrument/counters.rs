//! Counts blocks and branches. The first active lane of a warp adds for all of them.

use super::{Site, SiteKind};
use crate::ir::{Builder, NodeKind, Operand, Position, Test, Type, Value};
use crate::isa::{SpecialReg, Version};
use crate::{Diagnostic, Module};

pub(super) fn add(module: &mut Module, kind: SiteKind, sites: &[Site]) -> Result<(), Diagnostic> {
    let (cx, width) = (module.cx().clone(), kind.fields().len());
    let name = kind.variable().expect("counters have a variable");
    let counters = super::add_array(module, name, (sites.len() * width) as u64);
    let has_masks = module.version() >= Version::new(6, 2);
    for (index, site) in sites.iter().enumerate() {
        let body = site.body_mut(module);
        let node = body.at(site.node());
        let test = node.test().filter(|_| kind == SiteKind::Branch).cloned().zip(node.tested());
        let position = match node.kind() {
            NodeKind::Loop(_) => Position::End(node.region(0)),
            _ => Position::Before(site.node()),
        };
        let b = &mut body.builder(&cx, position);
        let warp = Warp::here(b, has_masks)?;
        let mut amounts = vec![b.int(Type::B64, 1), count_lanes(b, warp.active)?];
        if let Some((test, condition)) = test {
            let (chosen, diverges) = warp.split(b, &test, condition)?;
            amounts.extend([
                count_lanes(b, chosen)?,
                b.value("selp.u64", Type::B64, [1.into(), 0.into(), Operand::from(diverges)])?,
            ]);
        }
        let lower_lanes = b.value("mov.u32", Type::B32, [SpecialReg::LaneMaskLt])?;
        let before = b.value("and.b32", Type::B32, [warp.active, lower_lanes])?;
        let is_first = b.value("setp.eq.u32", Type::PRED, [before.into(), Operand::from(0)])?;
        for (slot, amount) in (index * width..).zip(amounts) {
            let counter = Operand::address(counters, 8 * slot as i64);
            super::guarded(b, is_first, "red.global.add.u64", [counter, amount.into()])?;
        }
    }
    Ok(())
}

fn count_lanes(b: &mut Builder<'_>, mask: Value) -> Result<Value, Diagnostic> {
    let count = b.value("popc.b32", Type::B32, [mask])?;
    b.value("cvt.u64.u32", Type::B64, [count])
}

/// The lanes that run together at one place.
struct Warp {
    active: Value,
    /// Whether the module's version has `activemask`. Before that, a vote is of the active lanes.
    has_masks: bool,
}

impl Warp {
    fn here(b: &mut Builder<'_>, has_masks: bool) -> Result<Self, Diagnostic> {
        let active = match has_masks {
            true => b.value("activemask.b32", Type::B32, Operand::NONE)?,
            false => b.value("vote.ballot.b32", Type::B32, [1])?,
        };
        Ok(Self { active, has_masks })
    }

    fn ballot(&self, b: &mut Builder<'_>, predicate: Value) -> Result<Value, Diagnostic> {
        match self.has_masks {
            true => b.value("vote.sync.ballot.b32", Type::B32, [predicate, self.active]),
            false => b.value("vote.ballot.b32", Type::B32, [predicate]),
        }
    }

    /// The lanes whose predicate is true, or that take arm 0 of a table; and whether the lanes take different arms.
    fn split(
        &self,
        b: &mut Builder<'_>,
        test: &Test,
        condition: Value,
    ) -> Result<(Value, Value), Diagnostic> {
        // The lanes of each arm. The last arm gets those that are left.
        let mut arms = vec![None; test.arm_count().saturating_sub(1).max(1)];
        if let Test::Switch(table) = test {
            for (index, &arm) in (0u32..).zip(table) {
                let Some(lanes) = arms.get_mut(arm as usize) else { continue };
                let is_picked =
                    b.value("setp.eq.u32", Type::PRED, [condition.into(), Operand::from(index)])?;
                let more = self.ballot(b, is_picked)?;
                *lanes = Some(lanes.map_or(Ok(more), |lanes| b.value("or.b32", Type::B32, [lanes, more]))?);
            }
        } else {
            arms[0] = Some(self.ballot(b, condition)?);
        }
        let mut diverges = None;
        for &lanes in arms.iter().flatten() {
            let has_some = b.value("setp.ne.u32", Type::PRED, [lanes.into(), Operand::from(0)])?;
            let splits = b.value("setp.ne.and.u32", Type::PRED, [lanes, self.active, has_some])?;
            diverges = Some(
                diverges.map_or(Ok(splits), |earlier| b.value("or.pred", Type::PRED, [earlier, splits]))?,
            );
        }
        Ok((arms[0].unwrap_or_else(|| b.int(Type::B32, 0)), diverges.unwrap_or_else(|| b.int(Type::PRED, 0))))
    }
}
