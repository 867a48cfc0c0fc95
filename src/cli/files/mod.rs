//! The one way by which the command writes files.
//!
//! Only an [`OutFile`] can be written, and each is [claimed](claims). So is each `PathBuf` on the command line, as an
//! input, so a new flag needs no code of its own. `clippy.toml` bars the ways round this.
#![expect(clippy::disallowed_methods, reason = "what is written here has been claimed")]

mod claims;
pub mod signals;

use std::path::{Path, PathBuf};

pub use self::claims::resolve;
use self::claims::{Use, claim};
use crate::output::StagedFiles;
use crate::print::Html;
use crate::source::io_error;
use crate::{Diagnostic, Error, Transformed};

/// The name of standard input or output, in place of a file.
pub const STANDARD_STREAM: &str = "-";

/// The subcommands whose `-o` is the module, and so may replace the files that it came from.
const WRITING_PTX: [&str; 7] = ["opt", "link", "extract", "instrument", "reduce", "fmt", "expand"];

/// A file that the run may write. As the type of a flag, it is claimed with the command line.
#[derive(Clone)]
pub struct OutFile(PathBuf);

/// How clap makes one.
impl From<std::ffi::OsString> for OutFile {
    fn from(name: std::ffi::OsString) -> Self {
        Self(name.into())
    }
}

impl OutFile {
    /// A file whose name follows from `flag`.
    pub fn claim(path: PathBuf, flag: &str) -> Result<Self, Diagnostic> {
        claim(&path, Use::Output { flag: flag.into(), is_ptx: false }).map(|()| Self(path))
    }

    /// A PTX input that is to be replaced by its own text, laid out anew.
    pub fn in_place(path: &Path) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, text: &str) -> Result<(), Error> {
        stage([(self, text.as_bytes())])?.commit()
    }

    pub fn write_page(&self, page: Html<'_>) -> Result<(), Error> {
        signals::abandon_writes_when_stopped();
        page.write_to_file(&self.0)
    }

    pub fn write_module(&self, module: &Transformed) -> Result<(), Error> {
        signals::abandon_writes_when_stopped();
        module.write_to_file(&self.0)
    }
}

/// Writes files that belong together, and replaces none yet.
pub fn stage<'a>(files: impl IntoIterator<Item = (&'a OutFile, &'a [u8])>) -> Result<StagedFiles<'a>, Error> {
    StagedFiles::new(files.into_iter().map(|(file, contents)| {
        signals::abandon_writes_when_stopped();
        (file.path(), contents)
    }))
}

/// Makes a folder for outputs, and those above it.
pub fn create_folder(folder: &Path) -> Result<(), Error> {
    std::fs::create_dir_all(folder).map_err(|error| io_error("create", &folder.display().to_string(), &error))
}

/// Keeps every output off an input, and says why in a refusal.
pub fn spare(input: &Path, reason: &'static str) -> Result<(), Diagnostic> {
    claim(or_stream(input, "/dev/stdin"), Use::Input(reason))
}

/// Claims all that the subcommand's arguments name, and standard output unless `-o` takes its place.
pub fn claim_arguments(command_line: &clap::ArgMatches) -> Result<(), Diagnostic> {
    let Some((command, args)) = command_line.subcommand() else { return Ok(()) };
    let writes_ptx =
        WRITING_PTX.contains(&command) && !matches!(args.try_get_one("list_passes"), Ok(Some(true)));
    if !matches!(args.try_get_one::<OutFile>("output"), Ok(Some(_))) {
        claim(Path::new("/dev/stdout"), Use::Output { flag: "output".into(), is_ptx: false })?;
    }
    let mut ids: Vec<_> = args.ids().map(clap::Id::as_str).collect();
    // A refusal then names a file as `-o` does.
    ids.sort_by_key(|&id| id == "output");
    for id in ids {
        for OutFile(path) in args.try_get_many(id).ok().flatten().into_iter().flatten() {
            let is_ptx = writes_ptx && id == "output";
            claim(or_stream(path, "/dev/stdout"), Use::Output { flag: id.into(), is_ptx })?;
        }
        for path in args.try_get_many::<PathBuf>(id).ok().flatten().into_iter().flatten() {
            let wanted =
                if matches!(id, "file" | "files") { Use::PtxInput } else { Use::Input("the run reads it") };
            claim(or_stream(path, "/dev/stdin"), wanted)?;
        }
    }
    Ok(())
}

/// The shell may have redirected a standard stream to a file.
fn or_stream<'a>(path: &'a Path, stream: &'static str) -> &'a Path {
    if path == STANDARD_STREAM { Path::new(stream) } else { path }
}
