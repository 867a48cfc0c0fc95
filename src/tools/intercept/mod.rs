//! Transforms the PTX that a build or a program makes, on its way to ptxas and into fatbins.
//!
//! Environment variables make each compiler call a *hook* in place of its tool. A hook is a shell script that asks this
//! process what to run ([`channel`]), and gets the tool's command line with transformed files in it ([`calls`]). So the
//! transform stays in one process, with its own folder, variables and state, whatever the build does to its own.

mod caller;
mod calls;
mod channel;
mod modules;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use self::calls::{Calls, Route, TOOLS, TRITON_TOOLS};
use self::channel::Channel;
pub use self::modules::BuildModule;
use self::modules::Modules;
#[cfg(feature = "cli")]
pub(crate) use self::modules::with_banner;
use crate::{Diagnostic, DiagnosticKind, Error};

/// Names the folder of the hooks, for nvcc's shell and for an interceptor inside this one.
const FOLDER_VARIABLE: &str = "PTXT_WRAP";

/// Stands between a command and the tools to which it hands PTX: nvcc, clang, Triton, and ptxas or fatbinary on `PATH`.
///
/// ```no_run
/// let interceptor = ptxt::tools::Interceptor::new()?;
/// let (pipeline, mut make) = (ptxt::passes::Pipeline::optimizing(), interceptor.command("make")?);
/// let transform = |module: &ptxt::tools::BuildModule| {
///     Ok(Some(ptxt::transform_ptx(Default::default(), module.source().text(), &pipeline)?.to_string()))
/// };
/// let (status, findings) = interceptor.serve(transform, || make.status());
/// assert!(status?.success() && findings.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Interceptor {
    channel: Channel,
}

impl Interceptor {
    /// Puts the hooks in a private temporary folder, which goes when this is dropped.
    ///
    /// # Errors
    /// If the folder cannot be made, or its files cannot be run.
    pub fn new() -> Result<Self, Error> {
        let made = Channel::new().and_then(|channel| {
            channel.add_hook(Route::Nvcc.name(), "prefix")?;
            TOOLS.iter().try_for_each(|tool| channel.add_hook(Route::Clang.name(), tool))?;
            TRITON_TOOLS.iter().try_for_each(|(tool, _)| channel.add_hook(Route::Triton.name(), tool))?;
            // A build that looks for a tool must not find one that is not there.
            let path = env::var_os("PATH").unwrap_or_default();
            let mut present = TOOLS
                .iter()
                .filter(|tool| caller::find_on_path(tool.as_ref(), &path, ".".as_ref()).is_some());
            present.try_for_each(|tool| channel.add_hook(Route::Path.name(), tool))?;
            Ok(Self { channel })
        });
        Ok(made.map_err(|error| {
            failure(format!("cannot set up the hooks in `{}`: {error}", env::temp_dir().display()))
                .with_help("set `TMPDIR` to a folder where scripts can be written and run")
        })?)
    }

    /// The folder, for a program that has to end without dropping this.
    pub fn folder(&self) -> &Path {
        self.channel.folder()
    }

    /// A command that calls the hooks, as do all that it starts. They answer only within [`Interceptor::serve`].
    ///
    /// # Errors
    /// If the folder's name cannot stand in `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command, Error> {
        let (program, folder) = (program.as_ref(), self.folder());
        let name = Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or_default();
        let is_tool = TOOLS.contains(&name);
        let mut command = Command::new(if is_tool { self.channel.hook().into() } else { program.to_owned() });
        command.args(is_tool.then_some([Route::Given.name().as_ref(), program]).into_iter().flatten());
        command.env(FOLDER_VARIABLE, folder);

        // nvcc has its own tools come first on `PATH`, but lets a prefix stand before each in the shell that runs it. Since the
        // flags are the same in every run, they mean the same in nested ones. A build may set one of the two variables.
        let prefix = format!("\"${FOLDER_VARIABLE}\"/{}/prefix", Route::Nvcc.name());
        for variable in ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"] {
            let mut flags = env::var_os(variable).unwrap_or_default();
            flags.push(format!(" --cicc-prefix={prefix} --ptxas-prefix={prefix}"));
            command.env(variable, flags);
        }
        command.env("COMPILER_PATH", prepended(folder.join(Route::Clang.name()), "COMPILER_PATH")?);
        // clang may tell where the toolkit is from the ptxas on `PATH`.
        if !name.starts_with("clang") && folder.join(Route::Path.name()).exists() {
            command.env("PATH", prepended(folder.join(Route::Path.name()), "PATH")?);
        }
        for (tool, variable) in TRITON_TOOLS {
            command.env(variable, folder.join(Route::Triton.name()).join(tool));
        }
        // No key can cover all that a transform depends on. So no cache may give code to this run, or keep any from it.
        command.env("TRITON_CACHE_DIR", folder.join("triton-cache"));
        command.env("TORCHINDUCTOR_CACHE_DIR", folder.join("inductor-cache"));
        command.env("CCACHE_DISABLE", "1");
        Ok(command)
    }

    /// Calls `run`, and meanwhile `transform` on each module that a hook meets, on as many threads as the build has jobs.
    ///
    /// `transform` gives the new text, which gets a first line of comment if it has none, or `None` to keep the module as it is.
    /// If it fails, so does the tool that was called.
    ///
    /// The findings have each such error, in case the build went on, and a warning for each way in which PTX may have got past.
    pub fn serve<T>(
        &self,
        transform: impl Fn(&BuildModule) -> Result<Option<String>, Error> + Sync,
        run: impl FnOnce() -> T,
    ) -> (T, Vec<Diagnostic>) {
        let outer = env::var_os(FOLDER_VARIABLE).map(|folder| Channel::hook_in(folder.as_ref()));
        let calls = Calls::new(&self.channel, Modules::new(&transform, outer));
        let result = self.channel.serve(|request| calls.answer(request), run);
        (result, calls.into_findings())
    }
}

fn prepended(first: PathBuf, variable: &str) -> Result<OsString, Diagnostic> {
    let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
    env::join_paths([first].into_iter().chain(rest.iter().flat_map(env::split_paths))).map_err(|_| {
        failure(format!("a temporary folder with `:` in its name cannot stand in `{variable}`"))
            .with_help("set `TMPDIR` to another")
    })
}

fn failure(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Io, message)
}
