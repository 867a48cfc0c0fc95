//! Specialises kernels for what is known of their launch.
//!
//! Invariant: the signature stays, and the kernel computes what it did for every launch that fits the assumptions.
//! Those are recorded in a comment above the kernel, and a block size also as `.reqntid`. By default, it traps in a
//! launch that does not fit.

mod assumptions;
mod check;
mod read_only;

use std::sync::Arc;

use self::assumptions::Assumptions;
use super::pass::Needs;
use super::{ModuleFacts, Pass, Pipeline};
use crate::analysis::{Base, Pointers};
use crate::ir::{At, Changed, Func, FuncBody, FuncDef, NamePattern, Node, Step, Symbol};
use crate::isa::{FuncDirective, SpecialReg, StateSpace, Version, sign_extend};
use crate::launch::{Arg, Assumption, Launch, Scalar};
use crate::{Context, Diagnostic, DiagnosticKind, Module};

/// What is known of the launches of some kernels.
///
/// A kernel that is specialised already keeps its assumptions, and these are added to them.
///
/// ```
/// use ptxt::ir::NamePattern;
/// use ptxt::passes::{Pipeline, Specialization};
///
/// let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let known = Specialization::for_kernels(NamePattern::new("saxpy")).with_param(0, 4096).with_block([256, 1, 1]).with_grid([16, 1, 1]);
/// known.around(Pipeline::optimizing()).run(&mut module)?;
///
/// // No thread is out of bounds any more, and another launch traps.
/// let text = module.lift_to_ptx()?;
/// assert!(!text.contains("setp.ge") && text.contains("trap;"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Specialization {
    kernels: Kernels,
    block: Option<[u32; 3]>,
    grid: Option<[u32; 3]>,
    params: Vec<(usize, Param)>,
    no_alias: bool,
    is_checked: bool,
}

type OnKernel = fn(&Specialization, &mut Module, Func) -> Result<Changed, Diagnostic>;

#[derive(Clone, Debug)]
enum Kernels {
    Matching(NamePattern),
    Launched { entry: String, args: Vec<Arg> },
}

#[derive(Clone, Debug)]
enum Param {
    Typed(Scalar),
    Written(String),
}

impl Specialization {
    /// Knows nothing yet of the kernels that match.
    pub fn for_kernels(kernels: NamePattern) -> Self {
        let kernels = Kernels::Matching(kernels);
        Self { kernels, block: None, grid: None, params: Vec::new(), no_alias: false, is_checked: true }
    }

    /// Knows the block, the grid and the numbers among the arguments of a launch, and nothing of its pointers.
    pub fn for_launch(launch: &Launch) -> Self {
        let kernels = Kernels::Launched { entry: launch.entry().to_owned(), args: launch.args().to_vec() };
        Self { kernels, ..Self::for_kernels(NamePattern::new("")) }
            .with_block(launch.block())
            .with_grid(launch.grid())
    }

    /// Knows the size of a block.
    #[must_use]
    pub fn with_block(self, block: [u32; 3]) -> Self {
        Self { block: Some(block), ..self }
    }

    /// Knows the size of the grid.
    #[must_use]
    pub fn with_grid(self, grid: [u32; 3]) -> Self {
        Self { grid: Some(grid), ..self }
    }

    /// Knows the parameter at `index`, counted from 0. The value has to be of its size, and a float if it is declared as one.
    #[must_use]
    pub fn with_param(mut self, index: usize, value: impl Into<Scalar>) -> Self {
        self.params.push((index, Param::Typed(value.into())));
        self
    }

    /// As [`Specialization::with_param`], with the value as `--param` takes it: a number of the parameter's declared type
    /// (`7`, `2.5`, `0x7f`), or one with a type of its own (`f32:2.5`).
    ///
    /// For a parameter that is declared as bits, the kernel's use of it decides between an integer and a float.
    #[must_use]
    pub fn with_parsed_param(mut self, index: usize, value: &str) -> Self {
        self.params.push((index, Param::Written(value.to_owned())));
        self
    }

    /// Promises that no byte which the kernel writes through one pointer parameter is reached through another.
    ///
    /// No check can hold a launch to this. It is refused if the launch that is known contradicts it.
    #[must_use]
    pub fn no_alias(self) -> Self {
        Self { no_alias: true, ..self }
    }

    /// Makes the kernels trap when a parameter or the grid is not as assumed, which is the default. The driver checks the block.
    #[must_use]
    pub fn checked(self) -> Self {
        Self { is_checked: true, ..self }
    }

    /// Leaves the checks out, so that the kernels silently compute something else in another launch.
    #[must_use]
    pub fn unchecked(self) -> Self {
        Self { is_checked: false, ..self }
    }

    /// Specialises and then runs `pipeline`. The checks are added last, so that no pass takes them for needless.
    ///
    /// The pipeline fails if no kernel matches, or if what is known does not fit one.
    pub fn around(self, pipeline: Pipeline) -> Pipeline {
        let known = Arc::new(self);
        let pass = |name: &str, run: OnKernel| {
            let known = Arc::clone(&known);
            Pass::on_module(name, move |module| Ok(known.for_each_kernel(module, run)?))
                .trusted(Needs::Nothing)
        };
        let mut pipeline = pipeline.after(pass("specialize", Self::specialize));
        if known.no_alias {
            pipeline =
                pipeline.then(pass("mark-read-only", |_, module, kernel| use_disjointness(module, kernel)));
        }
        pipeline.then(pass("check-launch", Self::check_launch))
    }

    fn for_each_kernel(&self, module: &mut Module, run: OnKernel) -> Result<Changed, Diagnostic> {
        self.find_kernels(module)?.into_iter().try_fold(Changed::No, |changed, kernel| {
            let context = format!("cannot specialise `{}`", &module.cx()[module.name(kernel)]);
            Ok(changed | run(self, module, kernel).map_err(|error| error.prefixed(&context))?)
        })
    }

    fn specialize(&self, module: &mut Module, kernel: Func) -> Result<Changed, Diagnostic> {
        if self.block.is_some() && module.version() < Version::new(2, 1) {
            return Err(mistake("a block size is written as `.reqntid`, which needs `.version 2.1`"));
        }
        let assumptions = Assumptions::of(self, module, kernel)?;
        // Substituting the recorded assumptions too folds the old launch checks away. New ones are added later.
        substitute_constants(&module.cx().clone(), module.func_mut(kernel), &assumptions);
        Ok(Changed::Yes)
    }

    /// This comes after the other passes, which make it plain what the kernel writes.
    fn check_launch(&self, module: &mut Module, kernel: Func) -> Result<Changed, Diagnostic> {
        let (cx, def) = (module.cx().clone(), module.func_mut(kernel));
        let assumptions = Assumptions::on_record(def)?;
        if let Kernels::Launched { args, .. } = &self.kernels
            && assumptions.all.contains(&Assumption::NoAlias)
        {
            read_only::check_no_alias(&cx, def, args)?;
        }
        Ok(if self.is_checked { check::add_checks(&cx, def, assumptions) } else { Changed::No })
    }

    fn find_kernels(&self, module: &Module) -> Result<Vec<Func>, Diagnostic> {
        let mut kernels = match &self.kernels {
            Kernels::Matching(pattern) => module.kernels_matching(std::slice::from_ref(pattern))?,
            Kernels::Launched { entry, .. } => match module.find(entry) {
                Some(Symbol::Func(func)) if module.func(func).is_kernel() => vec![func],
                _ => vec![module.kernel_matching(&[NamePattern::new(entry)])?],
            },
        };
        kernels.retain(|&kernel| module.func(kernel).body().is_some());
        Ok(kernels)
    }
}

fn mistake(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Launch, message)
}

fn substitute_constants(cx: &Context, def: &mut FuncDef, assumptions: &Assumptions) {
    if let Some(block) = assumptions.block() {
        def.directives
            .retain(|directive| !matches!(directive, FuncDirective::MaxNTid(_) | FuncDirective::ReqNTid(_)));
        def.directives.push(FuncDirective::ReqNTid(block.to_vec()));
    }
    def.assumed_grid = assumptions.grid();
    assumptions.record_in(def);

    let pointers = Pointers::of(cx, def);
    let body = def.body_mut().expect("the kernel is defined");
    body.edit(cx, |e| {
        e.sweep(|e, step| {
            if let Step::EnterNode(node) = step
                && let Some(known) = known_params(e, &pointers, e.at(node), assumptions)
            {
                let number = |(index, bits)| e.constant_like(e.at(node).outputs()[index], bits);
                let numbers: Vec<_> = known.into_iter().enumerate().map(number).collect();
                e.replace_node(node, &numbers);
            }
        });
        e.rewrite(|b, node| {
            let (extent, ty) = (known_size(cx, b.at(node), assumptions)?, b.at(b.at(node).outputs()[0]).ty());
            Some(b.bits(ty, extent.into()))
        });
    });
}

/// What a read of `%ntid` or `%nctaid` gives.
fn known_size(cx: &Context, node: At<'_, Node>, assumptions: &Assumptions) -> Option<u32> {
    let (extents, axis) = match node.special_read(cx).filter(|_| !node.has_embedded_special_read(cx))? {
        (SpecialReg::NTid, axis) => (assumptions.block()?, axis),
        (SpecialReg::NCtaId, axis) => (assumptions.grid()?, axis),
        _ => return None,
    };
    extents.get(usize::from(axis?)).copied()
}

/// What each output of a load from the parameters is, if all are known.
fn known_params(
    body: &FuncBody,
    pointers: &Pointers,
    node: At<'_, Node>,
    assumptions: &Assumptions,
) -> Option<Vec<u64>> {
    let ([access], data) = (pointers.accesses_of(node.handle()), pointers.data(node)?) else { return None };
    let pointer = access.pointer();
    let (Some(Base::Variable(param)), Some(StateSpace::Param), true) =
        (pointer.base(), pointer.space(), access.reads())
    else {
        return None;
    };
    let start = pointer.offset().as_constant()?;
    let lane = |(offset, value)| {
        let width = body.at(value).ty().scalar_bits();
        width.filter(|&bits| bits <= 64 && (bits == data.ty.bits() || !data.ty.is_float()))?;
        let bits =
            assumptions.read(param, u64::try_from(start.checked_add(offset)?).ok()?, data.lane_bytes())?;
        Some(if data.ty.is_signed() { sign_extend(bits, data.ty.bits()).cast_unsigned() } else { bits })
    };
    data.values(node).map(lane).collect()
}

/// Loads that nothing can write go through the read-only cache, and need not be repeated.
fn use_disjointness(module: &mut Module, kernel: Func) -> Result<Changed, Diagnostic> {
    let (cx, facts) = (&*module.cx().clone(), ModuleFacts::of(module));
    let marked = if read_only::has_read_only_cache(module) {
        read_only::mark_kernel(cx, module.func_mut(kernel))
    } else {
        Err(module.func(kernel).error("its target or version has no read-only cache"))
    };
    match marked {
        Ok(Changed::Yes) => {
            "forward-loads,clean-up".parse::<Pipeline>()?.run_on_func(cx, facts, module.func_mut(kernel))?;
        }
        Ok(Changed::No) => return Ok(Changed::No),
        Err(reason) => {
            let context = format!("no load of `{}` is marked as read-only", &cx[module.name(kernel)]);
            module.report(reason.prefixed(&context).with_severity(crate::Severity::Remark));
            return Ok(Changed::No);
        }
    }
    Ok(Changed::Yes)
}
