//! All the analyses of one function at once, sharing what they have in common.

use super::outline::Outline;
use super::{AccessPatterns, LaunchBounds, Loops, Pointers, Ranges, Uniformity};
use crate::Module;
use crate::ir::Func;

/// Every analysis of one function, for showing to people.
///
/// Where the size of the block is unknown, all of them assume [`LaunchBounds::with_whole_warps`]. A pass may not, so it
/// runs the analyses that it needs by themselves.
///
/// ```
/// use ptxt::analysis::{FuncFacts, LaunchBounds};
///
/// let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// module.for_each_body(ptxt::passes::structurize);
/// let (func, def) = module.funcs().next().unwrap();
/// let facts = FuncFacts::of(&module, func, &LaunchBounds::of(def)).unwrap();
/// for access in facts.patterns.iter() {
///     assert_eq!(access.pattern().unwrap().cost(), 4..=4);
/// }
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FuncFacts {
    /// What is known or assumed of the launch.
    pub bounds: LaunchBounds,
    /// The ranges of its integers.
    pub ranges: Ranges,
    /// Its loops.
    pub loops: Loops,
    /// Where its addresses point.
    pub pointers: Pointers,
    /// What is the same for its threads.
    pub uniformity: Uniformity,
    /// What its accesses cost.
    pub patterns: AccessPatterns,
}

impl FuncFacts {
    /// Analyses a function, which should be structured. `None` if it has no body.
    pub fn of(module: &Module, func: Func, bounds: &LaunchBounds) -> Option<Self> {
        let (cx, def, bounds) = (module.cx(), module.func(func), bounds.clone().with_whole_warps());
        let outline = Outline::of(cx, def.body()?);
        let (ranges, pointers) = (Ranges::of_outline(&outline, &bounds), Pointers::of(cx, def));
        let uniformity = Uniformity::of_outline(&outline, &ranges, &pointers, &bounds);
        let patterns = AccessPatterns::of_outline(&outline, &ranges, &uniformity, &pointers, &bounds);
        Some(Self { loops: Loops::of(outline.body, &ranges), bounds, ranges, pointers, uniformity, patterns })
    }
}
