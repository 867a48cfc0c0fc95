//! Sets the directives that bound a kernel's blocks and registers, and refuses those that contradict each other.

use std::mem::discriminant;

use crate::analysis::{BlockResources, LaunchBounds, Occupancy};
use crate::ir::{Changed, Func, FuncDef};
use crate::isa::FuncDirective::{self, MaxNCtaPerSm, MaxNReg, MaxNTid, MinNCtaPerSm, ReqNTid};
use crate::launch::{Launch, required_block};
use crate::{Diagnostic, DiagnosticKind, Error, Module};

/// What no GPU exceeds: for a thread, a block and a multiprocessor.
const MOST_REGISTERS: u32 = 255;
const MOST_THREADS: u32 = 1024;
const MOST_RESIDENT_THREADS: u32 = 2048;
const MOST_RESIDENT_BLOCKS: u32 = 32;

/// The new value of one directive, for [`set_launch_bounds`]. `None` removes it.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bound {
    /// `.maxntid`: a block has at most the product of these extents.
    MaxNTid(Option<[u32; 3]>),
    /// `.reqntid`: a block has exactly these extents.
    ReqNTid(Option<[u32; 3]>),
    /// `.minnctapersm`: ptxas leaves room for this many blocks on a multiprocessor.
    MinNCtaPerSm(Option<u32>),
    /// `.maxnreg`: a thread has at most this many registers.
    MaxNReg(Option<u32>),
}

impl Bound {
    fn apply(self, directives: &mut Vec<FuncDirective>) {
        let (new, stays) = match self {
            Self::MaxNTid(extents) => (MaxNTid(extents.unwrap_or_default().into()), extents.is_some()),
            Self::ReqNTid(extents) => (ReqNTid(extents.unwrap_or_default().into()), extents.is_some()),
            Self::MinNCtaPerSm(count) => (MinNCtaPerSm(count.unwrap_or_default()), count.is_some()),
            Self::MaxNReg(count) => (MaxNReg(count.unwrap_or_default()), count.is_some()),
        };
        let is_old = |it: &FuncDirective| {
            discriminant(it) == discriminant(&new) || matches!((it, &new), (MaxNCtaPerSm(_), MinNCtaPerSm(_)))
        };
        let place = directives.iter().position(is_old).unwrap_or(directives.len());
        directives.retain(|it| !is_old(it));
        if stays {
            directives.insert(place, new);
        }
    }
}

/// Sets or removes directives of `kernels`, and leaves their others. A `.reqntid` takes the place of a `.maxntid` that
/// allows it, since PTX has only one of the two.
///
/// There is a [warning](Module::warnings) if a kernel now takes a block that it did not, since its code may rely on the
/// old bound, and if the module's target cannot hold the blocks.
///
/// # Errors
/// If a kernel's bounds would contradict each other or every GPU, or allow a block that it was specialised against.
pub fn set_launch_bounds(module: &mut Module, kernels: &[Func], bounds: &[Bound]) -> Result<Changed, Error> {
    let plan = |&kernel: &Func| {
        let def = module.func(kernel);
        let at_kernel =
            |found: Diagnostic| def.span.into_iter().fold(found, |found, span| found.at(span, ""));
        let name = &module.cx[def.name];
        let plan = Plan::of(module, def, bounds).map_err(|error| {
            module
                .lines
                .locate(at_kernel(error).prefixed(&format!("cannot set the launch bounds of `{name}`")))
        })?;
        let warnings = plan.warnings(module).map(|it| at_kernel(it).prefixed(&format!("`{name}`"))).collect();
        Ok((kernel, plan, warnings))
    };
    let plans: Vec<(_, _, Vec<_>)> = kernels.iter().map(plan).collect::<Result<_, Error>>()?;
    let mut changed = Changed::No;
    for (kernel, Plan { directives, is_looser, .. }, warnings) in plans {
        module.warnings.extend(warnings);
        let def = module.funcs.get_mut(&kernel).expect("the kernel is in this module");
        changed |= (def.directives != directives).into();
        // What held for all the blocks that it took, such as a `.uni`, still holds for some of them.
        if is_looser { def.set_directives(directives) } else { def.directives = directives }
    }
    Ok(changed)
}

/// The new directives of one kernel.
struct Plan {
    directives: Vec<FuncDirective>,
    threads: Option<u32>,
    blocks: Option<u32>,
    registers: Option<u32>,
    /// Whether they allow a block that the old ones did not.
    is_looser: bool,
}

impl Plan {
    fn of(module: &Module, old: &FuncDef, bounds: &[Bound]) -> Result<Self, Diagnostic> {
        if !old.is_kernel() {
            return Err(contradiction("it is no kernel"));
        }
        let mut new =
            FuncDef { directives: old.directives.clone(), ..FuncDef::new(&module.cx, old.kind, "") };
        bounds.iter().for_each(|bound| bound.apply(&mut new.directives));
        let (mut threads, mut blocks, mut registers) = (None, None, None);
        for directive in &new.directives {
            match *directive {
                MaxNTid(ref extents) => threads = Some(product(extents)),
                MinNCtaPerSm(count) => blocks = Some(count),
                MaxNReg(count) => registers = Some(count),
                _ => {}
            }
        }
        if let Some(block) = required_block(&new) {
            Launch::new("", [1; 3], block).check().map_err(|error| error.diagnostics()[0].clone())?;
            let required = product(&block);
            if let Some(most) = threads.filter(|&most| most > MOST_THREADS) {
                return Err(contradiction(too_many_threads(most)));
            }
            if let Some(most) = threads.replace(required).filter(|&most| most < required) {
                let problem = format!("`.reqntid` asks for {required} threads, and `.maxntid` allows {most}");
                return Err(contradiction(problem).with_help("change or remove one of the two"));
            }
            Bound::MaxNTid(None).apply(&mut new.directives);
        }
        for directive in &new.directives {
            directive
                .conflict(new.directives.iter())
                .map_or(Ok(()), |problem| Err(contradiction(problem)))?;
            if !old.directives.contains(directive) {
                directive.availability(true, module.version, module.arch).map_or(Ok(()), Err)?;
            }
        }
        let (before, after) = (LaunchBounds::of(old), LaunchBounds::of(&new));
        let is_looser = after.most_threads() > before.most_threads()
            || before.block().is_some_and(|block| after.block() != Some(block));
        if is_looser && !old.assumptions.is_empty() {
            return Err(contradiction("it is specialised for the blocks that it takes now")
                .with_help("start from the general kernel"));
        }
        let plan = Self { directives: new.directives, threads, blocks, registers, is_looser };
        plan.check_limits(bounds).map(|()| plan)
    }

    /// Only of what `bounds` touch: ptxas lets pass much that it cannot honour.
    fn check_limits(&self, bounds: &[Bound]) -> Result<(), Diagnostic> {
        let sets_registers = bounds.iter().any(|it| matches!(it, Bound::MaxNReg(_)));
        let sets_blocks = bounds.iter().any(|it| !matches!(it, Bound::MaxNReg(_)));
        Err(contradiction(match (self.threads, self.blocks) {
            _ if sets_registers && self.registers > Some(MOST_REGISTERS) => {
                format!("a thread has at most {MOST_REGISTERS} registers")
            }
            _ if !sets_blocks => return Ok(()),
            (Some(threads), _) if threads > MOST_THREADS => too_many_threads(threads),
            (None, Some(_)) => "ptxas ignores `.minnctapersm` without `.maxntid` or `.reqntid`".to_owned(),
            (Some(threads), Some(blocks))
                if blocks > MOST_RESIDENT_BLOCKS || blocks * threads > MOST_RESIDENT_THREADS =>
            {
                format!("no multiprocessor holds {blocks} blocks of {threads} threads")
            }
            _ => return Ok(()),
        }))
    }

    /// The module may be compiled for a later GPU than its target, so what that cannot hold is no error.
    fn warnings(&self, module: &Module) -> impl Iterator<Item = Diagnostic> {
        let arch = module.arch;
        let crowded = self.threads.and_then(|threads| {
            // With `.minnctapersm`, ptxas takes fewer registers than `.maxnreg` where it has to.
            let registers = self.registers.filter(|_| self.blocks.is_none()).unwrap_or(1);
            let resources = BlockResources { threads, registers, ..BlockResources::default() };
            (Occupancy::of(arch, resources)?.blocks() < self.blocks.unwrap_or(1)).then(|| match self.blocks {
                Some(blocks) => format!("`{arch}` does not hold {blocks} blocks of {threads} threads"),
                None => format!("a block of {threads} threads does not launch on `{arch}` if each takes {registers} registers"),
            })
        });
        let loosened = "it now takes blocks that it did not, and its code may rely on the old bound";
        let messages = crowded.into_iter().chain(self.is_looser.then(|| loosened.to_owned()));
        messages.map(|message| Diagnostic::warning(DiagnosticKind::Launch, message))
    }
}

fn too_many_threads(threads: u32) -> String {
    format!("`.maxntid` allows {threads} threads, and at most {MOST_THREADS} fit in a block")
}

fn product(extents: &[u32]) -> u32 {
    extents.iter().copied().fold(1, u32::saturating_mul)
}

fn contradiction(problem: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Launch, problem)
}
