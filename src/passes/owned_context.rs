//! Passes whose objects cannot borrow, such as those in another language: each is given a function to own.

use std::sync::{Arc, OnceLock};

use super::context::{AnalysisCache, ModuleFacts};
use super::kernel_context::{self, KERNEL};
use super::{Analysis, Options, Pass, PassContext};
use crate::analysis::CallGraph;
use crate::ir::{Changed, Editor, Func, FuncBody, FuncDef, Legalizer, Node, OpenEdit, Step, Var, VarDef};
use crate::{Context, Diagnostic, Error, Module, Severity, verify};

/// A copy of one function, with all that a [`PassContext`] would borrow.
///
/// Its edits form one long edit, so that a [replacement](Editor::replace) takes no walk. Before you look at what a node
/// or a region reads, [`update`](Self::update) it.
#[derive(Debug)]
pub struct OwnedContext {
    around: Arc<Surroundings>,
    func: Func,
    def: FuncDef,
    edit: OpenEdit,
    cache: AnalysisCache,
    verified_revision: u64,
    warnings: Vec<Diagnostic>,
}

/// What the copies of one module's functions share.
#[derive(Debug)]
struct Surroundings {
    module: Arc<Module>,
    facts: ModuleFacts,
    graph: OnceLock<CallGraph>,
}

impl Surroundings {
    fn of(module: Arc<Module>) -> Arc<Self> {
        Arc::new(Self { facts: ModuleFacts::of(&module), module, graph: OnceLock::new() })
    }

    fn graph(&self) -> &CallGraph {
        self.graph.get_or_init(|| CallGraph::of(&self.module))
    }

    fn copy(self: &Arc<Self>, func: Func) -> Option<OwnedContext> {
        let def = self.module.func(func);
        let (verified_revision, (edit, cache, warnings)) = (def.body()?.revision, Default::default());
        Some(OwnedContext {
            around: self.clone(),
            func,
            def: def.clone(),
            edit,
            cache,
            verified_revision,
            warnings,
        })
    }
}

impl OwnedContext {
    /// Copies a function of a valid module; `None` if it has no body.
    pub fn of(module: Arc<Module>, func: Func) -> Option<Self> {
        Surroundings::of(module).copy(func)
    }

    /// Copies another function of [the module](Self::module); `None` if it has no body.
    pub fn sibling(&self, func: Func) -> Option<Self> {
        self.around.copy(func)
    }

    /// The context of the module.
    pub fn cx(&self) -> &Context {
        self.module().cx()
    }

    /// The module, with this function and all others as they were before the pass.
    pub fn module(&self) -> &Module {
        &self.around.module
    }

    /// The calls of that module.
    pub fn call_graph(&self) -> &CallGraph {
        self.around.graph()
    }

    /// The function's handle.
    pub fn func(&self) -> Func {
        self.func
    }

    /// The function.
    pub fn def(&self) -> &FuncDef {
        &self.def
    }

    /// The function, to change its parameters, its directives or its [launch](FuncDef::change_launch).
    pub fn def_mut(&mut self) -> &mut FuncDef {
        self.cache = AnalysisCache::default();
        &mut self.def
    }

    /// Its code.
    pub fn body(&self) -> &FuncBody {
        self.def.body().expect("only a function with a body is copied")
    }

    /// A variable that the function can name: its own, a parameter or one of the module.
    pub fn var(&self, var: Var) -> &VarDef {
        self.module().var_seen_from(&self.def, self.body(), var)
    }

    /// The line of a node in the text that the module was lowered from.
    pub fn line(&self, node: Node) -> Option<usize> {
        Some(self.module().lines.locate(self.body().at(node).error("")).line_column_of(0)?.0)
    }

    /// As [`PassContext::warn`].
    pub fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(warning.with_severity(Severity::Warning));
    }

    /// As [`PassContext::skip`].
    pub fn skip(&mut self, reason: Diagnostic) {
        self.warnings.push(reason.with_severity(Severity::Remark));
    }

    /// Goes on with the edit.
    pub fn edit<T>(&mut self, edit: impl FnOnce(&mut Editor<'_>) -> T) -> T {
        let (open, cx, body) = self.editing();
        open.resume(cx, body, edit)
    }

    /// Applies the replacements so far to what one step reads: the inputs of a node, or the outputs of a region.
    pub fn update(&mut self, step: Step) {
        let (open, cx, body) = self.editing();
        open.update(cx, body, step);
    }

    /// Applies the replacements so far everywhere. If there are any, that walks the function.
    pub fn update_all(&mut self) {
        let (open, cx, body) = self.editing();
        open.finish(cx, body);
    }

    /// Brings the function up to date, and verifies it if it has changed.
    ///
    /// # Errors
    /// The first rule that the edits so far have broken.
    pub fn verify(&mut self) -> Result<(), Diagnostic> {
        self.update_all();
        if self.verified_revision != self.body().revision {
            verify::check_body(self.module(), &self.def, self.body(), &mut Legalizer::default())?;
            self.verified_revision = self.body().revision;
        }
        Ok(())
    }

    /// As [`PassContext::analysis`].
    ///
    /// # Errors
    /// As [`OwnedContext::verify`]: an analysis takes only valid IR.
    pub fn analysis<A: Analysis>(&mut self) -> Result<Arc<A>, Diagnostic> {
        self.verify()?;
        let Self { around, def, cache, warnings, .. } = self;
        let (cx, options) = (&**around.module.cx(), &Options::default());
        Ok(PassContext { cx, module: around.facts, def, options, cache, warnings }.analysis())
    }

    fn editing(&mut self) -> (&mut OpenEdit, &Context, &mut FuncBody) {
        let body = self.def.body_mut().expect("only a function with a body is copied");
        (&mut self.edit, self.around.module.cx(), body)
    }
}

type OnCopy = dyn Fn(OwnedContext, &Options) -> Result<OwnedContext, Diagnostic>;

impl Pass {
    /// A pass that is given a copy of each function with a body, in order and on the pipeline's thread, and gives it back.
    ///
    /// If `run` fails with a warning, that function stays as it was and the user is told why. An error stops the pipeline,
    /// and leaves all functions as they were.
    pub fn on_func_copies(
        name: &str,
        run: impl Fn(OwnedContext, &Options) -> Result<OwnedContext, Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        let pass = name.to_owned();
        Self::on_module_with_options(name, move |module, options| {
            let funcs = module.funcs().map(|(func, _)| func).collect();
            run_on_copies(&pass, &run, funcs, module, options)
        })
    }

    /// As [`Pass::on_func_copies`], with the option `kernel` and the warnings of [`Pass::on_kernels`].
    pub fn on_kernel_copies(
        name: &str,
        run: impl Fn(OwnedContext, &Options) -> Result<OwnedContext, Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        let pass = name.to_owned();
        Self::on_module_with_options(name, move |module, options| {
            run_on_copies(&pass, &run, kernel_context::chosen_kernels(module, options)?, module, options)
        })
        .with_options(&[KERNEL])
    }
}

fn run_on_copies(
    pass: &str,
    run: &OnCopy,
    funcs: Vec<Func>,
    module: &mut Module,
    options: &Options,
) -> Result<Changed, Error> {
    // The copies share the module while they live, and it comes back without a clone unless one of them is kept.
    let empty = Module::new(module.cx().clone(), module.version(), module.arch());
    let shared = Arc::new(std::mem::replace(module, empty));
    let (around, cx) = (Surroundings::of(shared.clone()), shared.cx());
    let finish = |mut new: OwnedContext| {
        new.update_all();
        for remark in new.warnings.iter_mut().filter(|it| it.severity() == Severity::Remark) {
            *remark = remark.clone().prefixed(&format!("`{pass}` skips `{}`", &cx[new.def.name]));
        }
        let graph = || around.graph();
        new.warnings.extend(kernel_context::new_launch(&shared, graph, new.func, &new.def)?);
        Ok((new.def, new.warnings))
    };
    let transform = |copy: OwnedContext| {
        let (func, old) = (copy.func, shared.func(copy.func));
        match run(copy, options) {
            Err(error) if error.is_error() => {
                let name = &cx[old.name];
                let error = kernel_context::at_func(error, old).in_func_named(name);
                Err(shared.lines.locate(error.prefixed(&format!("`{pass}` failed on `{name}`"))))
            }
            result => Ok((func, result.and_then(finish))),
        }
    };
    let results: Result<_, Error> =
        funcs.into_iter().filter_map(|func| around.copy(func)).map(transform).collect();
    drop(around);
    *module = Arc::unwrap_or_clone(shared);
    Ok(kernel_context::commit(pass, module, results?))
}
