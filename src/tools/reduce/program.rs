//! A program as the judge of candidates: run directly on a file, with a time limit.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::Verdict;
use crate::{Diagnostic, DiagnosticKind, Error};

const LONGEST_NAP: Duration = Duration::from_millis(20);

/// Runs `PROGRAM CANDIDATE.ptx`, with no shell. Exit status 0 means that the candidate is still of interest.
///
/// The program runs in the current directory. What it prints is discarded, except to explain why it refused.
#[derive(Debug)]
pub struct TestProgram {
    program: OsString,
    timeout: Duration,
    is_interrupted: Arc<AtomicBool>,
}

impl TestProgram {
    /// A run that takes longer than `timeout` is stopped, and counts as a refusal. On Unix so is all that it started.
    pub fn new(program: impl Into<OsString>, timeout: Duration) -> Self {
        Self { program: program.into(), timeout, is_interrupted: Arc::default() }
    }

    /// A flag that stops the current run and fails all later ones. A terminal's Ctrl-C does not reach the program itself.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.is_interrupted.clone()
    }

    /// Writes `text` to a new temporary folder, and runs the program on it.
    ///
    /// # Errors
    /// If the program cannot be started, or was [interrupted](Self::interrupt_flag).
    pub fn run(&self, text: &str) -> Result<Verdict, Error> {
        self.try_run(text).map_err(|error| {
            let (name, path) = (self.program.display(), Path::new(&self.program));
            let failure = |message: String| Diagnostic::error(DiagnosticKind::Io, message);
            let cannot_run = failure(format!("cannot run `{name}`: {error}"));
            Error::from(match error.kind() {
                io::ErrorKind::Interrupted => failure("interrupted".into()),
                io::ErrorKind::NotFound if path.is_file() && path.components().count() == 1 => cannot_run
                    .with_help(format!("a name without a folder is looked up in PATH; write `./{name}`")),
                io::ErrorKind::NotFound if path.is_file() => {
                    cannot_run.with_help("its `#!` line names a program that is missing, or ends in CRLF")
                }
                io::ErrorKind::PermissionDenied if path.is_file() => {
                    cannot_run.with_help("make it executable with `chmod +x`")
                }
                _ => cannot_run
                    .with_help("the test is one executable file; put a command with arguments in a script"),
            })
        })
    }

    fn try_run(&self, text: &str) -> io::Result<Verdict> {
        let folder = TempDir::with_prefix("ptxt-reduce-")?;
        let (candidate, log) = (folder.path().join("candidate.ptx"), folder.path().join("stderr"));
        fs::write(&candidate, text)?;
        let mut command = Command::new(&self.program);
        command.arg(&candidate).stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Ok(match self.wait(command.spawn()?)? {
            Some(status) if status.success() => Verdict::Passes,
            Some(status) => Verdict::Fails(match first_line(&log) {
                Some(line) => format!("it ends with {status}, and says: {line}"),
                None => format!("it ends with {status}"),
            }),
            None => Verdict::Fails(format!("it is still running after {:?}", self.timeout)),
        })
    }

    /// `None` if the time ran out.
    fn wait(&self, mut child: Child) -> io::Result<Option<ExitStatus>> {
        let start = Instant::now();
        loop {
            let is_interrupted = self.is_interrupted.load(Ordering::Relaxed);
            if !is_interrupted && let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            if is_interrupted || start.elapsed() >= self.timeout {
                // The group is the child's own, and its number is not free again before the child has been waited for.
                #[cfg(unix)]
                let _ = rustix::process::kill_process_group(
                    rustix::process::Pid::from_child(&child),
                    rustix::process::Signal::KILL,
                );
                child.kill()?;
                child.wait()?;
                return if is_interrupted { Err(io::ErrorKind::Interrupted.into()) } else { Ok(None) };
            }
            std::thread::sleep((start.elapsed() / 16).min(LONGEST_NAP));
        }
    }
}

fn first_line(log: &Path) -> Option<String> {
    const MOST_BYTES: u64 = 1000;
    let mut start = Vec::new();
    File::open(log).ok()?.take(MOST_BYTES).read_to_end(&mut start).ok()?;
    String::from_utf8_lossy(&start).lines().map(str::trim).find(|line| !line.is_empty()).map(str::to_owned)
}
