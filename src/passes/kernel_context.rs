//! Passes that transform one kernel at a time, wholly or not at all.

use std::ops::{Deref, DerefMut};

use super::context::{AnalysisCache, ModuleFacts};
use super::{Options, Pass, PassContext, PassOption};
use crate::analysis::CallGraph;
use crate::ir::{Changed, Func, FuncDef, NamePattern};
use crate::{Context, Diagnostic, Error, Module, parallel};

pub(super) const KERNEL: PassOption =
    PassOption::text("kernel", "Change only the kernels that match this glob");

/// What every target and driver takes.
const MOST_PARAM_BYTES: u64 = 4096;

/// One kernel, as a pass [on kernels](Pass::on_kernels) sees it: a [`PassContext`] for a copy of it, and the module.
#[derive(Debug)]
pub struct KernelContext<'a> {
    func: PassContext<'a>,
    kernel: Func,
    module: &'a Module,
    graph: &'a CallGraph,
}

impl<'a> KernelContext<'a> {
    /// The kernel's handle.
    pub fn kernel(&self) -> Func {
        self.kernel
    }

    /// The module, with this kernel and all others as they were before the pass.
    pub fn module(&self) -> &'a Module {
        self.module
    }

    /// The calls of that module.
    pub fn call_graph(&self) -> &'a CallGraph {
        self.graph
    }

    /// The kernel, to change its parameters, its directives or its [launch](FuncDef::change_launch).
    pub fn def_mut(&mut self) -> &mut FuncDef {
        *self.func.cache = AnalysisCache::default();
        self.func.def
    }
}

impl<'a> Deref for KernelContext<'a> {
    type Target = PassContext<'a>;

    fn deref(&self) -> &PassContext<'a> {
        &self.func
    }
}

impl DerefMut for KernelContext<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.func
    }
}

type OnKernel = dyn Fn(&mut KernelContext<'_>) -> Result<(), Diagnostic> + Sync;

impl Pass {
    /// A pass over each kernel, or those that its option `kernel` picks. It may run on several at once.
    ///
    /// Where `run` fails, the kernel stays as it was, and the error becomes a [warning](Module::warnings) that says why.
    /// Another warning gives the new launch of each kernel that needs one.
    pub fn on_kernels(
        name: &str,
        run: impl Fn(&mut KernelContext<'_>) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        let pass = name.to_owned();
        Self::on_module_with_options(name, move |module, options| {
            run_on_kernels(&pass, &run, module, options)
        })
        .with_options(&[KERNEL])
    }

    /// A pass that adds the kernel which `build` makes. Its errors and new launches are told as by [`Pass::on_kernels`].
    pub fn adding_kernel(
        name: &str,
        build: impl Fn(&Module, &Options) -> Result<FuncDef, Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        let context = format!("`{name}` adds no kernel");
        Self::on_module_with_options(name, move |module, options| {
            let built =
                build(module, options).and_then(|new| Ok((launch_warning(module.cx(), None, &new)?, new)));
            match built {
                Ok((warning, new)) => {
                    warning.into_iter().for_each(|warning| module.warn(warning));
                    module.add_func(new);
                    return Ok(Changed::Yes);
                }
                Err(reason) => module.warn(reason.prefixed(&context)),
            }
            Ok(Changed::No)
        })
    }
}

fn run_on_kernels(
    pass: &str,
    run: &OnKernel,
    module: &mut Module,
    options: &Options,
) -> Result<Changed, Error> {
    let (cx, graph, facts) = (&*module.cx().clone(), &CallGraph::of(module), ModuleFacts::of(module));
    let transform = |kernel: Func| {
        let (mut new, mut warnings) = (module.func(kernel).clone(), Vec::new());
        let cache = &mut AnalysisCache::default();
        let func = PassContext { cx, module: facts, def: &mut new, options, cache, warnings: &mut warnings };
        run(&mut KernelContext { func, kernel, module, graph })?;
        warnings.extend(new_launch(module, || graph, kernel, &new)?);
        Ok((new, warnings))
    };
    let size = |&kernel: &Func| module.func(kernel).body().map_or(0, |body| body.nodes.len());
    let kernels = chosen_kernels(module, options)?;
    let results = parallel::map(kernels, size, || (), |(), kernel| (kernel, transform(kernel)));
    Ok(commit(pass, module, results))
}

pub(super) fn chosen_kernels(module: &Module, options: &Options) -> Result<Vec<Func>, Diagnostic> {
    let glob = Some(options.text(KERNEL)).filter(|glob| !glob.is_empty()).map(NamePattern::new);
    module.kernels_matching(glob.as_slice())
}

/// A function's new definition with the warnings about it, or why it stays as it was.
type Transformed = Result<(FuncDef, Vec<Diagnostic>), Diagnostic>;

/// Puts new definitions in the place of the old.
pub(super) fn commit(pass: &str, module: &mut Module, results: Vec<(Func, Transformed)>) -> Changed {
    let (cx, mut changed, mut all_warnings) = (module.cx().clone(), Changed::No, Vec::new());
    for (kernel, result) in results {
        let def = module.func_mut(kernel);
        all_warnings.extend(match result {
            Ok((new, warnings)) => {
                let state = |it: &FuncDef| (it.body().map(|body| body.revision), it.directives.clone());
                changed |= (state(def) != state(&new) || def.assumptions != new.assumptions).into();
                *def = new;
                warnings
            }
            Err(reason) => {
                vec![at_func(reason, def).prefixed(&format!("`{pass}` leaves `{}` alone", &cx[def.name]))]
            }
        });
    }
    all_warnings.sort_by_key(|warning| warning.primary().map(|label| label.span().start()));
    all_warnings.into_iter().for_each(|told| module.report(told));
    changed
}

/// The warning that `new` needs another launch than `kernel`, if it does and may.
pub(super) fn new_launch<'a>(
    module: &Module,
    graph: impl FnOnce() -> &'a CallGraph,
    kernel: Func,
    new: &FuncDef,
) -> Result<Option<Diagnostic>, Diagnostic> {
    let old = module.func(kernel);
    let warning = launch_warning(module.cx(), Some(old), new)?;
    if warning.is_some() && graph().is_address_taken(kernel) {
        return Err(old.error("its address is taken, so the module may launch it itself"));
    }
    Ok(warning)
}

/// Says how the launch of a kernel differs from that of `old`, if it does, and refuses one that no driver takes.
fn launch_warning(
    cx: &Context,
    old: Option<&FuncDef>,
    new: &FuncDef,
) -> Result<Option<Diagnostic>, Diagnostic> {
    if new.param_bytes() > old.map_or(0, FuncDef::param_bytes).max(MOST_PARAM_BYTES) {
        return Err(new.error(format!("the parameters would take more than {MOST_PARAM_BYTES} bytes")));
    }
    let changes = new.launch_changes().into_iter().skip(old.map_or(0, |old| old.launch_changes().len()));
    let steps: Vec<_> = changes.map(|change| change.to_string()).collect();
    let message = format!("`{}` needs another launch: {}", &cx[new.name], steps.join("; "));
    Ok((!steps.is_empty()).then(|| new.error(message)))
}

pub(super) fn at_func(reason: Diagnostic, def: &FuncDef) -> Diagnostic {
    if let (None, Some(span)) = (reason.primary(), def.span) { reason.at(span, "") } else { reason }
}
