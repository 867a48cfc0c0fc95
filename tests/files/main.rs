//! Each file of PTX or IR text in the folders beside this one is a test of the command. Its comments say what is expected:
//!
//! | Comment | Meaning |
//! | --- | --- |
//! | `// run: opt -p strip-debug %` | A command line, with `%` for the file. The rest must hold for each of them. |
//! | `// unchanged` | The output has exactly the file's tokens. |
//! | `// check: ..`, `nextln:`, `not:` | [`filecheck`] patterns for the output, with white space made single spaces. |
//! | `// error: text`, `// warning: text`, `// remark: text` | The line gets this diagnostic. No other line gets any. |
//!
//! `--ignored` shows each file without warnings to ptxas, which must agree about it, accept what is made of it, and
//! serialise no more of its `wgmma`s.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use libtest_mimic::{Arguments, Failed, Trial};
use ptxt::syntax::tokenize;

const SEVERITIES: [&str; 3] = ["error", "warning", "remark"];

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let mut trials = Vec::new();
    for path in entries(&root).into_iter().filter(|path| path.is_dir()).flat_map(|folder| entries(&folder)) {
        let name = path.strip_prefix(&root).unwrap().with_extension("").display().to_string();
        let case = Case { text: fs::read_to_string(&path).unwrap(), path };
        let is_wrong_ir = case.text.contains("ptxt-ir") && case.marks("error").next().is_some();
        if case.marks("warning").next().is_none() && !is_wrong_ir {
            let case = case.clone();
            trials.push(
                Trial::test(&name, move || case.ask_ptxas()).with_kind("ptxas").with_ignored_flag(true),
            );
        }
        trials.push(Trial::test(name, move || case.check()));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[derive(Clone)]
struct Case {
    path: PathBuf,
    text: String,
}

impl Case {
    /// The number of each line with a `// name: ` comment, and the rest of that line.
    fn marks(&self, name: &str) -> impl Iterator<Item = (usize, &str)> {
        let mark = format!("// {name}: ");
        (1..)
            .zip(self.text.lines())
            .filter_map(move |(number, line)| Some((number, line.split_once(&mark)?.1)))
    }

    fn run(&self, line: &str) -> Output {
        let arguments =
            line.split_whitespace().map(|word| if word == "%" { &self.path } else { Path::new(word) });
        Command::new(env!("CARGO_BIN_EXE_ptxt")).args(arguments).env("NO_COLOR", "1").output().unwrap()
    }

    fn check(&self) -> Result<(), Failed> {
        let patterns = filecheck::CheckerBuilder::new().text(&self.text)?.finish();
        let is_unchanged = self.text.lines().any(|line| line == "// unchanged");
        let must_fail = self.marks("error").next().is_some();
        ensure(self.marks("run").next().is_some(), || "the file has no `// run:` line".into())?;
        ensure(is_unchanged || must_fail || !patterns.is_empty(), || "the file expects nothing".into())?;

        for (_, line) in self.marks("run") {
            let run = self.run(line);
            let (output, report) = (String::from_utf8(run.stdout)?, String::from_utf8(run.stderr)?);
            ensure(run.status.code() == Some(must_fail.into()), || {
                format!("`{line}`: {}\n{report}", run.status)
            })?;
            SEVERITIES.iter().try_for_each(|severity| self.check_diagnostics(severity, &report))?;
            ensure(!is_unchanged || tokens(&output) == tokens(&self.text), || {
                format!("`{line}` gave\n{output}")
            })?;
            let lines = output.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
            let output = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (holds, explanation) = patterns.explain(&output, filecheck::NO_VARIABLES)?;
            ensure(holds, || format!("`{line}`:\n{explanation}"))?;
        }
        Ok(())
    }

    fn check_diagnostics(&self, severity: &str, report: &str) -> Result<(), Failed> {
        // Each is a heading, its place, and more lines up to the next heading.
        let mut found: Vec<String> = Vec::new();
        for line in report.lines() {
            match found.last_mut() {
                Some(last) if !SEVERITIES.iter().any(|severity| line.starts_with(severity)) => {
                    last.push_str(line)
                }
                _ => found.push(line.to_owned()),
            }
        }
        // One about the file as a whole has no line to be marked on.
        found.retain(|one| {
            one.starts_with(severity) && one.contains(&format!("--> {}:", self.path.display()))
        });
        // Remarks come in the order of the passes.
        let line_of = |one: &String| {
            one.split_once("-->")?.1.rsplit_once(".ptx:")?.1.split(':').next()?.parse::<u32>().ok()
        };
        found.sort_by_key(|one| line_of(one).filter(|_| severity == "remark"));
        let is_as_marked = found.len() == self.marks(severity).count()
            && self.marks(severity).zip(&found).all(|((number, text), one)| {
                // The quoted source holds the mark itself, so only the heading counts.
                let (heading, rest) = one.split_once("-->").unwrap();
                heading.contains(text)
                    && rest.trim_start().starts_with(&format!("{}:{number}:", self.path.display()))
            });
        ensure(is_as_marked, || format!("the {severity}s are not the marked ones:\n{report}"))
    }

    fn ask_ptxas(&self) -> Result<(), Failed> {
        if self.marks("error").next().is_some() {
            return ensure(assemble(self.text.as_bytes()).is_err(), || "ptxas accepts the file".into());
        }
        let is_ptx = self.path.extension().is_some_and(|extension| extension == "ptx");
        let allowed = if is_ptx { assemble(self.text.as_bytes())? } else { 0 };
        let lines = self.marks("run").map(|(_, line)| line).filter(|line| line.starts_with("opt "));
        lines.chain(["opt --verify-each -p forget-hints %"]).try_for_each(|line| {
            ensure(assemble(&self.run(line).stdout)? <= allowed, || format!("`{line}` stalls a `wgmma`"))
        })
    }
}

/// Gives how often ptxas serialises a pipeline of `wgmma`s, or adds a fence or a wait to one.
fn assemble(text: &[u8]) -> Result<usize, Failed> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("in.ptx"), text)?;
    // Imports need separate compilation, which old PTX lacks.
    let source = String::from_utf8_lossy(text);
    let separately = source.contains(".extern").then_some("-c");
    let arch = if source.contains(".target sm_100a") { "sm_100a" } else { "sm_90a" };
    let arguments = separately.into_iter().chain(["-v", "-arch", arch, "in.ptx", "-o", "out.o"]);
    let run = Command::new("ptxas").current_dir(&folder).args(arguments).output()?;
    let report = String::from_utf8_lossy(&run.stderr);
    ensure(run.status.success(), || format!("{report}{source}"))?;
    Ok(report.matches("are serialized").count() + report.matches("is injected").count())
}

fn tokens(text: &str) -> Vec<&str> {
    tokenize(text).filter(|token| !token.is_trivia()).map(|token| token.text).collect()
}

fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), Failed> {
    if holds { Ok(()) } else { Err(complaint().into()) }
}
