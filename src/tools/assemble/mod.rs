//! Runs NVIDIA's ptxas and nvdisasm on a module, and ties what they say to its nodes.
//!
//! The module is lifted, which keeps its machine code, and assembled whole: `--entry` would change the code of a kernel.
//! `-lineinfo` does not, and makes ptxas record the line of PTX that each instruction is for. [`log`] and [`listing`]
//! read the two outputs.

mod listing;
mod log;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rustc_hash::FxHashMap;
use tempfile::TempDir;

use crate::analysis::MachineCode;
use crate::ir::Func;
use crate::isa::Arch;
use crate::lift::LineNodes;
use crate::source::io_error;
use crate::{Diagnostic, DiagnosticKind, Error, Module};

/// How to run ptxas and nvdisasm. Each is run directly, with no shell, on files in a temporary folder.
///
/// ```no_run
/// let module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let code = ptxt::tools::Assembler::new().with_args(["--maxrregcount=32"]).disassemble(&module)?;
/// for (func, _) in module.funcs() {
///     println!("{:?}", code.usage(func));
///     code.lines(func).iter().for_each(|line| println!("{}", line.text));
/// }
/// let page = ptxt::print::Plan::for_module(&module).with_machine_code(&code).pretty_print().render_to_html().page();
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Assembler {
    folder: PathBuf,
    arch: Option<Arch>,
    args: Vec<OsString>,
}

/// A module as the tools know it: by the names of its functions, and the lines of its lifted text.
struct Lifted<'a> {
    module: &'a Module,
    funcs: FxHashMap<&'a str, Func>,
    nodes: LineNodes,
}

impl Assembler {
    /// Takes the programs from the `PATH`, and compiles for the module's `.target`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the programs from this folder.
    pub fn with_programs_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Compiles for this architecture.
    pub fn with_arch(self, arch: Arch) -> Self {
        Self { arch: Some(arch), ..self }
    }

    /// Gives ptxas these arguments too.
    pub fn with_args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Runs ptxas alone, which gives registers and spills.
    ///
    /// A module without kernels, or one that calls a function which it lacks, is compiled as relocatable code (`-c`).
    ///
    /// # Errors
    /// If the module does not lift, or ptxas cannot be started or refuses it.
    pub fn assemble(&self, module: &Module) -> Result<MachineCode, Error> {
        self.compile(module, |_, _, _| Ok(()))
    }

    /// As [`Assembler::assemble`], and then runs nvdisasm for the instructions.
    ///
    /// # Errors
    /// Also if nvdisasm cannot be started, or fails.
    pub fn disassemble(&self, module: &Module) -> Result<MachineCode, Error> {
        self.compile(module, |code, lifted, cubin| {
            let output = self.run("nvdisasm", ["-c".as_ref(), "-gp".as_ref(), cubin.as_os_str()])?;
            if !output.status.success() {
                return Err(lifted.failure("nvdisasm", &output));
            }
            code.listings = listing::read(&String::from_utf8_lossy(&output.stdout), lifted);
            match code.listings.is_empty() && !code.usages.is_empty() {
                true => {
                    Err(Diagnostic::error(DiagnosticKind::Io, "nvdisasm lists none of the functions").into())
                }
                false => Ok(()),
            }
        })
    }

    /// `finish` gets the cubin, while that exists.
    fn compile(
        &self,
        module: &Module,
        finish: impl FnOnce(&mut MachineCode, &Lifted<'_>, &Path) -> Result<(), Error>,
    ) -> Result<MachineCode, Error> {
        let (text, nodes) = module.lift_with_lines()?;
        let funcs = module.funcs().map(|(func, def)| (&module.cx[def.name], func)).collect();
        let lifted = Lifted { module, funcs, nodes };
        let cannot_write = |error| io_error("write to", &std::env::temp_dir().display().to_string(), &error);
        let folder = TempDir::with_prefix("ptxt-").map_err(cannot_write)?;
        let (ptx, cubin) = (folder.path().join("module.ptx"), folder.path().join("module.cubin"));
        std::fs::write(&ptx, text).map_err(cannot_write)?;

        let arch = self.arch.unwrap_or(module.arch);
        let ptxas = |is_relocatable: bool| {
            let target = format!("-arch={arch}");
            // Debug information has the lines too, and ptxas warns if it is asked for both.
            let is_debug = self.args.iter().any(|arg| arg == "-g" || arg == "--device-debug");
            let flags = ["-v", &target]
                .into_iter()
                .chain((!is_debug).then_some("-lineinfo"))
                .chain(is_relocatable.then_some("-c"));
            let files = [ptx.as_os_str(), "-o".as_ref(), cubin.as_os_str()];
            self.run("ptxas", flags.map(OsStr::new).chain(self.args.iter().map(AsRef::as_ref)).chain(files))
        };
        let has_kernels = module.funcs().any(|(_, def)| def.is_kernel() && def.body().is_some());
        let mut output = ptxas(!has_kernels)?;
        // Only ptxas knows which imports it supplies itself.
        if !output.status.success() && log::lacks_a_function(&printed(&output)) {
            output = ptxas(true)?;
        }
        if !output.status.success() {
            return Err(lifted.failure("ptxas", &output));
        }
        let log = printed(&output);
        let (usages, warnings) = (log::usages(&log, &lifted), log::diagnostics(&log, &lifted));
        if usages.is_empty() && has_kernels {
            return Err(Diagnostic::error(DiagnosticKind::Io, "ptxas reports on none of the kernels").into());
        }
        let mut code = MachineCode { arch, usages, listings: FxHashMap::default(), warnings };
        finish(&mut code, &lifted, &cubin)?;
        Ok(code)
    }

    fn run<'a>(&self, name: &str, args: impl IntoIterator<Item = &'a OsStr>) -> Result<Output, Diagnostic> {
        let program = self.folder.join(name);
        Command::new(&program).args(args).output().map_err(|error| {
            let failure = Diagnostic::error(DiagnosticKind::Io, format!("cannot run `{}`: {error}", program.display()));
            let package = if name == "ptxas" { "nvcc" } else { name };
            match error.kind() {
                io::ErrorKind::NotFound => failure.with_help(format!(
                    "it comes with the CUDA toolkit, and with `pip install nvidia-cuda-{package}`; put its folder on the PATH, or name that with `--cuda-bin`"
                )),
                _ => failure,
            }
        })
    }
}

impl Lifted<'_> {
    /// The first error that a program has printed, or else how it ended.
    fn failure(&self, name: &str, output: &Output) -> Error {
        let log = printed(output);
        let error =
            log::diagnostics(&log, self).into_iter().find(Diagnostic::is_error).unwrap_or_else(|| {
                let said = log.lines().map(str::trim).rfind(|line| !line.is_empty() && !log::is_info(line));
                let said = said.map(|line| format!(", and says: {line}")).unwrap_or_default();
                Diagnostic::error(DiagnosticKind::Io, format!("{name} ends with {}{said}", output.status))
            });
        self.module.lines.locate(error)
    }
}

/// Versions differ in the stream that they report on.
fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}
