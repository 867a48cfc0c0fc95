//! What a pass is given: one function, the options of the pass, and a cache of analyses, as in LLVM's new pass manager.

use std::any::Any;
use std::sync::Arc;

use super::{Options, PassOption, structurize};
use crate::analysis::{
    Constants, LaunchBounds, LiveCode, Loops, Order, Pointers, Ranges, RegisterPressure, Uniformity,
};
use crate::flow::InFlight;
use crate::ir::{Changed, Editor, FuncBody, FuncDef, Item};
use crate::isa::{Arch, FuncDirective, Pragma};
use crate::{Context, Diagnostic, Module, Severity};

/// Facts about a function, which [`PassContext::analysis`] computes once and keeps until the function changes.
pub trait Analysis: Any + Send + Sync {
    /// Computes them. It may ask `func` for other analyses.
    fn compute(func: &mut PassContext<'_>) -> Self;
}

/// One function, as a pass sees it.
///
/// ```
/// use ptxt::analysis::Ranges;
/// use ptxt::passes::{Pass, PassOption, Pipeline};
///
/// const BELOW: PassOption = PassOption::new("below", 1, "Results that are always below this become 0");
///
/// let pass = Pass::new("zero-small-results", |func| {
///     let (ranges, below) = (func.analysis::<Ranges>(), func.option(BELOW) as u64);
///     func.edit(|e| {
///         e.rewrite(|b, node| {
///             let result = b.at(node).expr(b.cx())?.result();
///             (*ranges.of_value(result)?.unsigned().end() < below).then(|| b.bits(b.at(result).ty(), 0))
///         })
///     });
///     Ok(())
/// });
///
/// let text = ".version 8.0 .target sm_80 .func (.reg .b32 y) f(.reg .b32 x) { and.b32 y, x, 3; }";
/// let mut module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// Pipeline::new().then(pass.with_options(&[BELOW]).set("below", 4)?).run(&mut module)?;
/// assert!(!module.lift_to_ptx()?.contains("and"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Debug)]
pub struct PassContext<'a> {
    pub(super) cx: &'a Context,
    pub(super) module: ModuleFacts,
    pub(super) def: &'a mut FuncDef,
    pub(super) options: &'a Options,
    pub(super) cache: &'a mut AnalysisCache,
    pub(super) warnings: &'a mut Vec<Diagnostic>,
}

/// What a pass on one function may know of the module around it.
#[derive(Copy, Clone, Debug)]
pub(crate) struct ModuleFacts {
    arch: Arch,
    forbids_unrolling: bool,
}

impl ModuleFacts {
    pub fn of(module: &Module) -> Self {
        Self {
            arch: module.arch(),
            forbids_unrolling: module.items.iter().any(|item| is_no_unroll(&module.cx, item)),
        }
    }
}

/// Whether an item is the pragma that covers every loop of its module.
pub(super) fn is_no_unroll(cx: &Context, item: &Item) -> bool {
    matches!(*item, Item::Pragma(text) if Pragma::from_text(&cx[text]) == Pragma::NoUnroll)
}

/// The analyses of one function, as it was at one revision.
#[derive(Debug, Default)]
pub(super) struct AnalysisCache {
    revision: u64,
    results: Vec<Arc<dyn Any + Send + Sync>>,
    /// The revision in which `clean-up` last found nothing to do.
    pub clean_revision: Option<u64>,
}

impl AnalysisCache {
    pub fn drop_analyses(&mut self) {
        self.results = Vec::new();
    }
}

impl<'a> PassContext<'a> {
    /// The context of the module.
    pub fn cx(&self) -> &'a Context {
        self.cx
    }

    /// The module's target.
    pub fn arch(&self) -> Arch {
        self.module.arch
    }

    /// The function.
    pub fn def(&self) -> &FuncDef {
        self.def
    }

    /// Its code.
    pub fn body(&self) -> &FuncBody {
        self.def.body().expect("a pass runs only on a function with a body")
    }

    /// The value that the pass was given for an option, or else its default.
    pub fn option(&self, option: PassOption) -> usize {
        self.options.get(option)
    }

    /// The value that the pass was given for a [text](PassOption::text).
    pub fn text_option(&self, option: PassOption) -> &'a str {
        self.options.text(option)
    }

    /// Tells the user something, such as why the pass leaves some code alone. It joins [`Module::warnings`].
    pub fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(warning.with_severity(Severity::Warning));
    }

    /// Says why the pass leaves this function alone, for those who ask. It joins [`Module::remarks`].
    pub fn skip(&mut self, reason: Diagnostic) {
        self.warnings.push(reason.with_severity(Severity::Remark));
    }

    /// An analysis of the function as it is now. The result stays usable through later edits, but knows nothing of them.
    pub fn analysis<A: Analysis>(&mut self) -> Arc<A> {
        if self.cache.revision != self.body().revision {
            (self.cache.revision, self.cache.results) = (self.body().revision, Vec::new());
        }
        let cached = self.cache.results.iter().find(|result| result.is::<A>()).cloned();
        cached.and_then(|result| result.downcast().ok()).unwrap_or_else(|| {
            let result = Arc::new(A::compute(self));
            self.cache.results.push(result.clone());
            result
        })
    }

    /// Changes the function, and says whether `edit` did. That drops the cached analyses.
    pub fn edit(&mut self, edit: impl FnOnce(&mut Editor<'_>)) -> Changed {
        self.def.body_mut().expect("a pass runs only on a function with a body").edit(self.cx, edit)
    }

    /// As [`PassContext::edit`], for an edit that gives something or can fail. What it has changed by then stays.
    ///
    /// # Errors
    /// That of `edit`.
    pub fn try_edit<T, E>(&mut self, edit: impl FnOnce(&mut Editor<'_>) -> Result<T, E>) -> Result<T, E> {
        self.def.body_mut().expect("a pass runs only on a function with a body").edit_with(self.cx, edit)
    }

    /// Over how many nodes it pays to keep a cheap value in a register, and not to compute it again. Where bounds limit a
    /// kernel's registers, its compiler has repeated such values on purpose, and ptxas would spill them.
    pub(super) fn reuse_distance(&self, option: PassOption) -> usize {
        let limits_registers = |it: &FuncDirective| {
            matches!(it, FuncDirective::MaxNReg(_) | FuncDirective::MaxNTid(_) | FuncDirective::ReqNTid(_))
        };
        if self.def.directives().iter().any(limits_registers) { self.option(option) } else { usize::MAX }
    }

    pub(super) fn structurize(&mut self) -> Changed {
        let changed = self.def.body_mut().map_or(Changed::No, |body| structurize(self.cx, body));
        if changed == Changed::Yes {
            *self.cache = AnalysisCache::default();
        }
        changed
    }

    /// Whether a `nounroll` of the module or of the function covers all its loops.
    pub fn forbids_unrolling(&self) -> bool {
        let is_no_unroll = |text: &String| Pragma::from_text(text) == Pragma::NoUnroll;
        let forbids =
            |it: &FuncDirective| matches!(it, FuncDirective::Pragma(texts) if texts.iter().any(is_no_unroll));
        self.module.forbids_unrolling || self.def.directives().iter().any(forbids)
    }
}

macro_rules! analyses {
    ($($analysis:ty: |$func:ident| $compute:expr;)*) => {$(
        impl Analysis for $analysis {
            fn compute($func: &mut PassContext<'_>) -> Self {
                $compute
            }
        }
    )*};
}

analyses! {
    InFlight: |func| Self::of(func.cx, func.body());
    Ranges: |func| Self::of(func.cx, func.body(), &LaunchBounds::of(func.def));
    Loops: |func| {
        let ranges = func.analysis::<Ranges>();
        Self::of(func.body(), &ranges)
    };
    Order: |func| Self::of(func.body());
    Constants: |func| Self::of(func.cx, func.body());
    LiveCode: |func| Self::of(func.cx, func.body());
    Pointers: |func| Self::of(func.cx, func.def);
    Uniformity: |func| Self::of(func.cx, func.def, &LaunchBounds::of(func.def));
    RegisterPressure: |func| Self::of_body(func.cx, func.arch(), func.body());
}
