//! All the analyses of one function at once, sharing what they have in common.

use super::info::BodyInfo;
use super::{AccessPatterns, LaunchBounds, Loops, Pointers, Ranges, Uniformity};
use crate::Context;
use crate::ir::FuncDef;

/// These assume [whole warps](LaunchBounds::with_whole_warps) and [`Pointers::presuming_spaces`], which a pass may not.
pub(super) struct FuncFacts {
    pub loops: Loops,
    pub pointers: Pointers,
    pub uniformity: Uniformity,
    pub patterns: AccessPatterns,
}

impl FuncFacts {
    /// `None` for a function without a body.
    pub fn of(cx: &Context, def: &FuncDef, bounds: &LaunchBounds) -> Option<Self> {
        let (info, bounds) = (BodyInfo::of(cx, def.body()?), bounds.clone().with_whole_warps());
        let (ranges, pointers) =
            (Ranges::with_info(&info, &bounds), Pointers::of(cx, def).presuming_spaces());
        let uniformity = Uniformity::with_info(&info, &ranges, &pointers, &bounds);
        let patterns = AccessPatterns::with_info(&info, &ranges, &uniformity, &pointers, &bounds);
        Some(Self { loops: Loops::of(info.body, &ranges), pointers, uniformity, patterns })
    }
}
