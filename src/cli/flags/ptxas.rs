//! The flags that have ptxas run.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::analysis::MachineCode;
use crate::cli::failure::{Failure, InSource};
use crate::cli::job::Job;
use crate::cli::render::diagnostic;
use crate::isa::Arch;
use crate::tools::Assembler;
use crate::{Error, Module};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Machine code")]
pub struct Ptxas {
    /// Run ptxas for the real registers and spills; for a page, also nvdisasm for the machine code
    #[arg(long, visible_alias = "sass")]
    ptxas: bool,
    /// Compile for this architecture [default: the module's .target]
    #[arg(long, value_name = "ARCH", value_parser = parse_arch, requires = "ptxas")]
    ptxas_arch: Option<Arch>,
    /// Give ptxas this argument too, such as `--maxrregcount=64`; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, requires = "ptxas")]
    ptxas_arg: Vec<OsString>,
    /// Take those programs from this folder, and not from the PATH
    #[arg(long, value_name = "DIR", requires = "ptxas")]
    cuda_bin: Option<PathBuf>,
}

impl Ptxas {
    /// What `tool` makes of the job's module, if the flags ask for it.
    pub fn run(
        &self,
        job: &Job,
        module: &Module,
        tool: fn(&Assembler, &Module) -> Result<MachineCode, Error>,
    ) -> Result<Option<MachineCode>, Failure> {
        if !self.ptxas {
            return Ok(None);
        }
        let assembler =
            Assembler::new().with_args(&self.ptxas_arg).with_arch(self.ptxas_arch.unwrap_or(module.arch()));
        let assembler = self.cuda_bin.iter().fold(assembler, Assembler::with_programs_in);
        let code = match job.measure("ptxas", || tool(&assembler, module)) {
            // What has no place in the module is about the programs.
            Err(error) if error.diagnostics()[0].primary().is_none() => return Err(error.into()),
            result => result.in_source(&job.source)?,
        };
        diagnostic::print_all(&job.source, code.warnings());
        Ok(Some(code))
    }
}

fn parse_arch(name: &str) -> Result<Arch, &'static str> {
    Arch::from_name(name).ok_or("expected an architecture such as `sm_90a`")
}
