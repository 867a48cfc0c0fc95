//! The command as a program of the user's, with their passes and overlays beside the built-in ones.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::OnceLock;

use crate::passes::Pass;
use crate::print::Overlay;
use crate::{Diagnostic, Module};

type MakeOverlay = Box<dyn Fn(&Module) -> Overlay + Send + Sync>;

type LoadPasses = Box<dyn Fn(&Path) -> Result<Vec<Pass>, Diagnostic> + Send + Sync>;

/// A process runs one command, and clap's parsers take no state.
static RUNNING: OnceLock<Tool> = OnceLock::new();

/// The whole `ptxt` command with your passes and overlays, as `mlir-opt` is with a project's dialects.
///
/// ```no_run
/// use ptxt::passes::Pass;
///
/// fn main() -> std::process::ExitCode {
///     ptxt::cli::Tool::new().with_pass(Pass::new("nothing", |_| Ok(()))).main()
/// }
/// ```
pub struct Tool {
    pub(super) passes: Vec<Pass>,
    pub(super) overlays: Vec<MakeOverlay>,
    pub(super) load_passes: Option<LoadPasses>,
}

impl Tool {
    /// The command as it comes.
    pub fn new() -> Self {
        Self { passes: Pass::built_in().collect(), overlays: Vec::new(), load_passes: None }
    }

    /// Adds a pass for `-p` and `--list-passes`. There it takes the place of any that has its name; `-O` stays as it is.
    #[must_use]
    pub fn with_pass(mut self, pass: Pass) -> Self {
        self.passes.retain(|known| known.name() != pass.name());
        self.passes.insert(0, pass);
        self
    }

    /// Adds to every page the overlay that `make` gives for the module, as it is after the last pass.
    #[must_use]
    pub fn with_overlay(mut self, make: impl Fn(&Module) -> Overlay + Send + Sync + 'static) -> Self {
        self.overlays.push(Box::new(make));
        self
    }

    /// Lets `-p` name files: `FILE` stands for all the passes that `load` finds there, and `FILE:NAME` for one.
    #[must_use]
    pub fn with_pass_files(
        mut self,
        load: impl Fn(&Path) -> Result<Vec<Pass>, Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        self.load_passes = Some(Box::new(load));
        self
    }

    /// [Runs](super::run) the command line of the process.
    ///
    /// # Panics
    /// If the process has run a command before.
    pub fn main(self) -> ExitCode {
        self.run(std::env::args_os()).into()
    }

    /// [Runs](super::run) another command line, and gives the exit status.
    ///
    /// # Panics
    /// As [`Tool::main`].
    pub fn run(self, command_line: impl IntoIterator<Item = OsString>) -> u8 {
        assert!(RUNNING.set(self).is_ok(), "a process runs one command");
        super::run(command_line)
    }

    pub(super) fn running() -> &'static Self {
        RUNNING.get_or_init(Self::new)
    }
}

impl Default for Tool {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tool").field("passes", &self.passes).finish_non_exhaustive()
    }
}
