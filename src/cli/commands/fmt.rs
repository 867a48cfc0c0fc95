//! `ptxt fmt`

use std::path::{Path, PathBuf};

use crate::cli::failure::{Failure, InSource};
use crate::cli::files::{OutFile, STANDARD_STREAM, spare};
use crate::cli::flags::input::ModuleChoice;
use crate::cli::flags::output::Output;
use crate::{Diagnostic, DiagnosticKind, Source, Span};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt fmt saxpy.ptx
  ptxt fmt --write saxpy.ptx collatz.ptx
  ptxt fmt --check saxpy.ptx collatz.ptx")]
pub struct Args {
    /// The PTX files, or `-` for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Write nothing, and fail if a file is not formatted
    #[arg(long, conflicts_with_all = ["write", "output"])]
    check: bool,
    /// Replace each file by its formatted text
    #[arg(short, long, conflicts_with_all = ["module", "output"])]
    write: bool,
    #[command(flatten)]
    choice: ModuleChoice,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    if args.files.len() > 1 && !args.check && !args.write {
        return Err(Failure::Usage("several files need `--write` or `--check`".into()));
    }
    if args.write && args.files.iter().any(|file| file == STANDARD_STREAM) {
        return Err(Failure::Usage("`--write` cannot replace standard input".into()));
    }
    let failures = args.files.iter().filter_map(|file| format_file(&args, file).err());
    if failures.map(Failure::finish).count() == 0 { Ok(()) } else { Err(Failure::Reported) }
}

fn format_file(args: &Args, file: &Path) -> Result<(), Failure> {
    let source = args.choice.open(file)?.into_module(&[])?;
    if args.write {
        check_nothing_is_lost(&source).in_source(&source)?;
    }
    spare_if_not_kept_whole(file, &source)?;
    let formatted = crate::syntax::format(source.text()).in_source(&source)?;
    match (args.check, args.write) {
        (false, false) => Ok(args.output.write(&formatted)?),
        _ if formatted == source.text() => Ok(()),
        (true, _) => Err(first_difference(source.text(), &formatted)).in_source(&source),
        _ => Ok(OutFile::in_place(file).write(&formatted)?),
    }
}

/// For a subcommand that keeps comments: `-o` may replace the input only where `--write` could.
pub fn spare_if_not_kept_whole(file: &Path, source: &Source) -> Result<(), Diagnostic> {
    check_nothing_is_lost(source)
        .or_else(|_| spare(file, "banners, or bytes that are not UTF-8, would be lost"))
}

fn check_nothing_is_lost(source: &Source) -> Result<(), Diagnostic> {
    let refusal = |what| {
        Diagnostic::error(DiagnosticKind::Io, format!("`--write` would lose {what}"))
            .with_help("write the result to another file with `-o`")
    };
    if source.number_in_dump().is_some() {
        return Err(refusal("all else that this binary or dump holds"));
    }
    match source.text().find(char::REPLACEMENT_CHARACTER) {
        Some(at) => Err(refusal("bytes that are not UTF-8").at(Span::new(at as u32, at as u32), "")),
        None => Ok(()),
    }
}

fn first_difference(text: &str, formatted: &str) -> Diagnostic {
    let same_bytes = text.bytes().zip(formatted.bytes()).take_while(|(old, new)| old == new).count() as u32;
    Diagnostic::error(DiagnosticKind::Syntax, "this file is not formatted")
        .at(Span::new(same_bytes, same_bytes), "the first difference")
        .with_help("run `ptxt fmt --write` on it")
}
