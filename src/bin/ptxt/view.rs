//! `ptxt view`, and the page that `opt --html` writes.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use ptxt::analysis::FuncReport;
use ptxt::ir::{NamePattern, Symbol};
use ptxt::print::{Plan, SourceFiles, Versions};
use ptxt::{Diagnostic, DiagnosticKind, Error, Module, Severity, Source};

use crate::files::{self, KernelChoice, Output};
use crate::report::{self, Failure, Outcome};
use crate::transform::{Times, Transform};
use crate::watch::Watch;

/// Above this, the analyses would keep the user waiting.
const MOST_ANALYZED_BYTES: usize = 2_000_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt view kernel.ptx -o kernel.html
  ptxt view library.ptx -k '*Scan*' --source-dir src -o scan.html
  ptxt view kernel.ptx --no-structurize -p structurize -o before-and-after.html")]
pub struct Args {
    #[command(flatten)]
    transform: Transform,
    #[command(flatten)]
    kernels: KernelChoice,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args, Default)]
pub struct PageFlags {
    /// Show source lines from the files under this folder; no other file is read. May be repeated
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
    /// The size of a block, for the overlays of the analyses
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = files::parse_extents)]
    block: Option<[u32; 3]>,
    /// Add the overlays even to the page of a whole module of over 2 MB
    #[arg(long)]
    overlays: bool,
    /// Write one element to put into another page, such as a notebook
    #[arg(long)]
    fragment: bool,
}

impl PageFlags {
    pub fn with_source_dirs(source_dir: Vec<PathBuf>) -> Self {
        Self { source_dir, ..Self::default() }
    }
}

pub fn run(args: Args) -> Outcome {
    if args.output.falls_to_terminal() {
        return Err(Failure::Usage(
            "a page is for a browser: write it with `-o FILE.html`, or use `ptxt print`".into(),
        ));
    }
    let mut times = Times::default();
    let source = args.transform.start(&mut times)?;
    let mut watch = Watch::new(&args.transform, &[], true)?;
    let (module, outcome) = watch.run(&source, &mut times)?;
    let page = Page { source: &source, module: &module, kernels: &args.kernels.patterns, flags: &args.page };
    let written = times.measure("print", || page.write(watch.versions(), args.output.file()));
    outcome.map_err(|error| report::failure(&source, &error))?;
    written?;
    args.transform.report(&times);
    Ok(())
}

pub struct Page<'a> {
    pub source: &'a Source,
    /// The last version.
    pub module: &'a Module,
    pub kernels: &'a [NamePattern],
    pub flags: &'a PageFlags,
}

impl Page<'_> {
    /// To standard output if there is no `file`.
    pub fn write(&self, versions: &Versions, file: Option<&Path>) -> Result<(), Error> {
        if let Some(block) = self.flags.block {
            let (module, funcs) = (versions.first(), versions.first().funcs_matching(self.kernels)?);
            funcs.into_iter().try_for_each(|func| FuncReport::check_block(module, func, block))?;
        }
        let source_files = self.source_files()?;
        let plan = versions.plan().with_ptx(self.source).with_source_files(&source_files);
        let is_small = self.source.text().len() <= MOST_ANALYZED_BYTES || !self.kernels.is_empty();
        let plan = if is_small || self.flags.overlays { plan.with_analyses(self.flags.block) } else { plan };
        // The process is about to end, which frees it far sooner than dropping it would.
        let document = ManuallyDrop::new(only(plan, versions.first(), self.kernels)?.pretty_print());
        let html = document.render_to_html();
        match (file, self.flags.fragment) {
            (Some(file), false) => html.write_to_file(file),
            (Some(file), true) => ptxt::write_file(file, html.fragment().as_bytes()),
            (None, false) => files::write_stdout(&html.page()),
            (None, true) => files::write_stdout(&html.fragment()),
        }
    }

    fn source_files(&self) -> Result<SourceFiles, Error> {
        let mut files = SourceFiles::default();
        for folder in &self.flags.source_dir {
            if files.find_under(folder, self.module)? == 0 {
                let help = match self.module.files().next() {
                    Some(file) => format!("the module's first is `{}`", &self.module.cx()[file.path]),
                    None => {
                        "the module names none: compile it with line information, as `nvcc -lineinfo` does"
                            .into()
                    }
                };
                let warning = Diagnostic::error(
                    DiagnosticKind::Io,
                    format!("no source file was found under `{}`", folder.display()),
                );
                report::draw(&warning.with_severity(Severity::Warning).with_help(help), None, None);
            }
        }
        Ok(files)
    }
}

/// Keeps the functions that `-k` picks, if it was given, and what they refer to.
pub fn only<'a>(plan: Plan<'a>, module: &Module, patterns: &[NamePattern]) -> Result<Plan<'a>, Diagnostic> {
    match patterns {
        [] => Ok(plan),
        _ => Ok(plan.only(module.funcs_matching(patterns)?.into_iter().map(Symbol::Func))),
    }
}
