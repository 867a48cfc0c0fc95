//! `run --auto` and `opt --test-each`: tells what a test with made-up launches found, and saves those that differ.

use std::fmt::Write;
use std::path::Path;

use super::out;
use crate::Error;
use crate::cli::render::{diagnostic, visible};
use crate::interpret::Difference;
use crate::tools::{KernelReport, TestResult};

const DEFAULT_FOLDER: &str = "ptxt-differences";
/// A file's name takes this much of its kernel's.
const LONGEST_NAME: usize = 100;

/// A line for each kernel. `agreement` is what to say of one whose results are the same.
pub fn summary(reports: &[KernelReport], agreement: &str) -> String {
    let mut text = String::new();
    for KernelReport { name, result, launch_count, instruction_count, reached_count, .. } in reports {
        let percent = (100 * reached_count).checked_div(*instruction_count).unwrap_or(100);
        let share = format!("{percent}% of {instruction_count} instructions ran");
        let launches = format!("{launch_count} launch{}", if *launch_count == 1 { "" } else { "es" });
        let line = match result {
            TestResult::Same => format!("{agreement} in {launches}; {share}"),
            TestResult::Different { .. } => format!("different; {share}"),
            TestResult::Racy(how) => {
                format!("not decided, since its results may hang on a race: {how}; {share}")
            }
            TestResult::NotRun(error) => format!("could not be run: {error}"),
        };
        _ = writeln!(text, "{}", visible(&format!("{name}: {line}")));
    }
    text
}

/// Reports each difference, and saves its launch as `KERNEL{suffix}.json`. Says whether there was none,
/// and something was compared.
pub fn save_differences(
    reports: &[KernelReport],
    which: &str,
    folder: Option<&Path>,
    suffix: &str,
) -> Result<bool, Error> {
    let (folder, mut files, mut messages) =
        (folder.unwrap_or(Path::new(DEFAULT_FOLDER)), Vec::new(), Vec::new());
    for (index, KernelReport { name, result, .. }) in reports.iter().enumerate() {
        let TestResult::Different { launch, difference, is_racy, pass } = result else { continue };
        let number = if name.len() > LONGEST_NAME { format!("-{index}") } else { String::new() };
        let file = format!("{name:.LONGEST_NAME$}{number}{suffix}.json");
        let which = pass.as_ref().map_or(which.into(), |pass| format!("after `{pass}`"));
        let how = match difference {
            Difference::Finding(_) => "with `--sanitize` replays it",
            _ if *is_racy => "is the launch, but it takes another schedule: the change has made a race",
            _ => "replays it",
        };
        let replay = format!("; `--launch {}` {how}", folder.join(&file).display());
        messages.push((format!("the results of `{name}` are different {which}: {difference}"), replay));
        files.push((file, launch.to_json()?));
    }
    if files.is_empty() {
        return Ok(has_tested_any(reports));
    }
    let saved = out::write(folder, files.iter().map(|(name, text)| (name.clone(), text.as_bytes())));
    for (message, replay) in messages {
        diagnostic::print_error(&if saved.is_ok() { message + &replay } else { message });
    }
    saved.map(|()| false)
}

/// A test that ran nothing must not pass.
pub fn has_tested_any(reports: &[KernelReport]) -> bool {
    let has_tested = reports.iter().any(|report| report.launch_count > 0);
    if !has_tested {
        diagnostic::print_error("no kernel could be tested");
    }
    has_tested
}
