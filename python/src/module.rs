//! What `ptxt.Module` holds: the IR, which never changes, and the text that its spans point into.

use std::path::PathBuf;
use std::sync::Arc;

use ptxt::analysis::FuncReport;
use ptxt::ir::{NamePattern, NodeKind, VarDef};
use ptxt::isa::Arch;
use ptxt::passes::{self, OwnedContext, Pipeline, Specialization, link};
use ptxt::print::{Document, Plan, Versions};
use ptxt::tools::{AutoTest, TestResult};
use ptxt::{Container, Diagnostic, DiagnosticKind, Error, Source};
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;

use crate::boundary::{self, Fields, Raise, detached, located};
use crate::ir::{Func, Owner};
use crate::pass::{self, Stage};
use crate::run;

/// The fields of `ptxt.Parameter`, in its order.
type Parameter = (String, String, Vec<Option<u64>>, Option<u64>);

/// The fields of `ptxt.Function`, in its order.
type Function = (String, Option<String>, bool, bool, Vec<Parameter>);

#[pyclass(frozen, module = "ptxt._native")]
pub struct Module {
    pub ir: Arc<ptxt::Module>,
    pub source: Arc<Source>,
    /// Whether `source` still means the same as `ir`.
    is_as_read: bool,
    warnings: Vec<Error>,
}

#[pymethods]
impl Module {
    #[staticmethod]
    fn parse(py: Python<'_>, bytes: &[u8], name: &str, choice: Choice) -> PyResult<Self> {
        detached(py, || Ok(Self::of(choice.pick(Container::from_bytes(name, bytes)?)?)?))
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, choice: Choice) -> PyResult<Self> {
        detached(py, || Ok(Self::of(choice.pick(Container::read(path)?)?)?))
    }

    #[staticmethod]
    fn link(
        py: Python<'_>,
        modules: Vec<Py<Self>>,
        keep: Vec<String>,
        target: Option<&str>,
    ) -> PyResult<Self> {
        let target = target.map(arch).transpose()?;
        detached(py, || {
            // Merging needs one context. Sharing it among all modules would keep their names for ever.
            let cx = Arc::default();
            let sources = modules.iter().map(|module| module.get().current_source());
            let sources = sources.collect::<Result<Vec<_>, _>>()?;
            let inputs = sources.iter().map(|source| {
                ptxt::Module::lower_from_source(Arc::clone(&cx), source).map(|ir| (ir, &**source))
            });
            let ir = link::link_for(target, inputs.collect::<Result<Vec<_>, _>>()?, &patterns(&keep))?;
            // Read back, every instruction has a line again.
            let mut linked = Self::of(Source::new("<linked>", ir.lift_to_ptx()?))?;
            linked.warnings.extend(ir.warnings().iter().cloned().map(Error::from));
            Ok(linked)
        })
    }

    /// The name, the version and the target.
    fn header(&self) -> (&str, String, String) {
        (self.source.name(), self.ir.version().to_string(), self.ir.arch().to_string())
    }

    fn warnings(&self) -> Vec<Fields> {
        let lost = self.ir.lost_debug_info().map(located(&self.source));
        self.warnings.iter().chain(&lost).flat_map(boundary::fields).collect()
    }

    fn remarks(&self) -> Vec<Fields> {
        self.ir.remarks().cloned().map(located(&self.source)).flat_map(|it| boundary::fields(&it)).collect()
    }

    fn functions(&self, py: Python<'_>) -> PyResult<Vec<Function>> {
        let cx = self.ir.cx();
        let parameter = |def: &VarDef| {
            let ty = def.ty();
            (
                cx[def.name()].to_owned(),
                ty.element.to_string().trim_start_matches('.').replace(' ', ""),
                ty.dimensions.to_vec(),
                ty.size_bytes(),
            )
        };
        detached(py, || {
            let functions = self.ir.funcs().map(|(_, def)| {
                let (name, parameters) =
                    (cx[def.name()].to_owned(), def.params().map(|(_, def)| parameter(def)));
                (name, def.demangled_name(cx), def.is_kernel(), def.body().is_some(), parameters.collect())
            });
            Ok(functions.collect())
        })
    }

    /// The opcode and the line of each instruction of the function with this symbol.
    fn instructions(&self, py: Python<'_>, name: &str) -> PyResult<Vec<(&str, Option<usize>)>> {
        let body = self.ir.func(self.find(name)?).body();
        detached(py, || {
            let instructions = body.into_iter().flat_map(|body| body.nodes()).filter_map(|node| {
                let opcode = match node.kind() {
                    NodeKind::Call(_) => "call",
                    _ => node.opcode(self.ir.cx())?.spelling(),
                };
                Some((opcode, node.span().map(|span| self.source.line_column(span.start()).0)))
            });
            Ok(instructions.collect())
        })
    }

    /// The code of the function with this symbol, to be read.
    fn body(&self, name: &str) -> PyResult<Option<Func>> {
        Ok(OwnedContext::of(self.ir.clone(), self.find(name)?).map(Owner::for_reading).map(Func))
    }

    /// The symbols of the kernels that passes have made need another launch.
    fn rescheduled_kernels(&self) -> Vec<&str> {
        let changed = self.ir.funcs().filter(|(_, def)| !def.launch_changes().is_empty());
        changed.map(|(_, def)| &self.ir.cx()[def.name()]).collect()
    }

    /// The symbol of the one kernel that matches.
    fn kernel_matching(&self, py: Python<'_>, glob: &str) -> PyResult<&str> {
        detached(py, || {
            let kernel = self.ir.kernel_matching(&[NamePattern::new(glob)]).map_err(located(&self.source))?;
            Ok(&self.ir.cx()[self.ir.name(kernel)])
        })
    }

    fn run_passes(
        &self,
        py: Python<'_>,
        optimize: bool,
        stages: Vec<Stage>,
        test_each: bool,
    ) -> PyResult<Self> {
        let pipeline = pass::pipeline(optimize, stages);
        detached(py, || {
            if test_each {
                self.test_each(&pipeline).map_err(located(&self.source))?;
            }
            self.changed(|ir| pipeline.run(ir).map(drop))
        })
    }

    fn specialize(&self, py: Python<'_>, glob: &str, assumed: Assumed) -> PyResult<Self> {
        let mut known = Specialization::for_kernels(NamePattern::new(glob));
        known =
            assumed.params.iter().fold(known, |known, (index, value)| known.with_parsed_param(*index, value));
        known = assumed.block.into_iter().fold(known, Specialization::with_block);
        known = assumed.grid.into_iter().fold(known, Specialization::with_grid);
        known = if assumed.no_alias { known.no_alias() } else { known };
        known = if assumed.checked { known } else { known.unchecked() };
        detached(py, || self.changed(|ir| known.around(Pipeline::optimizing()).run(ir).map(drop)))
    }

    fn extract(&self, py: Python<'_>, globs: Vec<String>) -> PyResult<Self> {
        detached(py, || self.changed(|ir| link::extract(ir, &patterns(&globs))))
    }

    /// The report of `ptxt analyze --json`.
    fn analyze(&self, py: Python<'_>, globs: Vec<String>, block: Option<[u32; 3]>) -> PyResult<String> {
        detached(py, || {
            let reports =
                FuncReport::of_module(&self.ir, &patterns(&globs), block).map_err(located(&self.source))?;
            Ok(FuncReport::to_json(&reports, &self.ir, &self.source, &[]))
        })
    }

    fn run<'py>(&self, py: Python<'py>, request: run::Request) -> PyResult<run::Results<'py>> {
        request.run(py, self)
    }

    fn ptx(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(self.lift()?))
    }

    fn text(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(Plan::for_module(&self.ir).pretty_print().to_string()))
    }

    fn html(
        &self,
        py: Python<'_>,
        globs: Vec<String>,
        block: Option<[u32; 3]>,
        stages: Vec<Stage>,
        is_fragment: bool,
    ) -> PyResult<String> {
        let pipeline = pass::pipeline(false, stages);
        detached(py, || {
            let mut versions = (!pipeline.passes().is_empty()).then(|| Versions::new("input", &self.ir));
            if let Some(versions) = &mut versions {
                pipeline.run_observed(&mut (*self.ir).clone(), versions).map_err(located(&self.source))?;
            }
            let plan = versions.as_ref().map_or_else(|| Plan::for_module(&self.ir), Versions::plan);
            let plan = plan.with_ptx(&self.source).analyze().only_matching(&patterns(&globs));
            let plan = plan
                .and_then(|plan| block.into_iter().try_fold(plan, Plan::with_block))
                .map_err(located(&self.source))?;
            Ok(html(&plan.pretty_print(), is_fragment))
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Assumed {
    params: Vec<(usize, String)>,
    block: Option<[u32; 3]>,
    grid: Option<[u32; 3]>,
    no_alias: bool,
    checked: bool,
}

/// Which module of a binary or a dump to take: by its number, its target and a kernel that it defines.
#[derive(FromPyObject)]
struct Choice(Option<usize>, Option<String>, Option<String>);

impl Choice {
    fn pick(self, container: Container) -> Result<Source, Raise> {
        let Self(number, target, kernel) = self;
        let container = number.into_iter().try_fold(container, Container::with_module)?;
        let target = target.as_deref().map(arch).transpose()?;
        let container = target.into_iter().try_fold(container, Container::with_arch)?;
        Ok(container.into_module(&patterns(kernel.as_slice()))?)
    }
}

fn arch(name: &str) -> PyResult<Arch> {
    Arch::from_name(name)
        .ok_or_else(|| PyValueError::new_err(format!("`{name}` is not a target such as `sm_80`")))
}

impl Module {
    fn of(source: Source) -> Result<Self, Error> {
        let mut ir = ptxt::Module::lower_from_source(Arc::default(), &source)?;
        ir.for_each_body(passes::structurize);
        let warnings = ir.warnings().iter().cloned().map(located::<Diagnostic>(&source)).collect();
        Ok(Self { ir: Arc::new(ir), source: Arc::new(source), is_as_read: true, warnings })
    }

    fn changed(&self, change: impl FnOnce(&mut ptxt::Module) -> Result<(), Error>) -> Result<Self, Raise> {
        let mut ir = (*self.ir).clone();
        change(&mut ir).map_err(located(&self.source))?;
        let new = ir.warnings().iter().skip(self.ir.warnings().len()).cloned().map(located(&self.source));
        let warnings = self.warnings.iter().cloned().chain(new).collect();
        Ok(Self { ir: Arc::new(ir), source: self.source.clone(), is_as_read: false, warnings })
    }

    fn find(&self, name: &str) -> PyResult<ptxt::ir::Func> {
        let func = self.ir.find(name).and_then(|symbol| symbol.as_func());
        func.ok_or_else(|| PyKeyError::new_err(name.to_owned()))
    }

    fn test_each(&self, pipeline: &Pipeline) -> Result<(), Error> {
        for report in AutoTest::new(&self.ir).after_each(pipeline)? {
            if let TestResult::Different { difference, pass, .. } = report.result {
                let (pass, kernel) = (pass.unwrap_or_default(), report.name);
                let message = format!("`{pass}` changes the results of `{kernel}`: {difference}");
                return Err(Diagnostic::error(DiagnosticKind::Ir, message).into());
            }
        }
        Ok(())
    }

    fn lift(&self) -> Result<String, Error> {
        self.ir.lift_to_ptx().map_err(located(&self.source))
    }

    fn current_source(&self) -> Result<Arc<Source>, Error> {
        if self.is_as_read {
            return Ok(self.source.clone());
        }
        Ok(Arc::new(Source::new(format!("{} (changed)", self.source.name()), self.lift()?)))
    }
}

pub fn patterns(globs: &[String]) -> Vec<NamePattern> {
    globs.iter().map(|glob| NamePattern::new(glob)).collect()
}

pub fn html(document: &Document<'_>, is_fragment: bool) -> String {
    let html = document.render_to_html();
    if is_fragment { html.fragment() } else { html.page() }
}
