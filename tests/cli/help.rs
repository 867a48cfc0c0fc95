//! What `--help` promises: the commands and flags, which later releases keep, and examples that run.

use std::fs;
use std::path::Path;

use crate::{Folder, assert_matches_file};

const LISTING: &str = include_str!("../cli_data/commands.txt");

/// The help of `ptxt` itself, and then that of each subcommand.
fn helps() -> Vec<String> {
    let help = |command: &str| Folder::with(&[]).run(format!("{command} --help").trim_start()).1;
    let top = help("");
    let names = section(&top, "Commands:").map(|line| line.split(' ').next().unwrap());
    [top.clone()].into_iter().chain(names.filter(|&name| name != "help").map(help)).collect()
}

/// The lines under a heading.
fn section<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    help.lines().skip_while(move |&line| line != heading).skip(1).map_while(|line| line.strip_prefix("  "))
}

/// Blessing only adds to the listing: a line that goes would break somebody's script.
#[test]
fn commands_and_flags_are_as_listed() {
    let (mut listing, mut command) = (String::new(), String::new());
    for line in helps().iter().flat_map(|help| help.lines()).map(str::trim) {
        if let Some(usage) = line.strip_prefix("Usage: ") {
            command = usage.split(" [").next().unwrap().into();
            listing += &format!("{usage}\n");
        } else if line.starts_with('-') || line.contains("[possible values: ") {
            let (flag, words) = line.split_once("  ").expect("a flag has help");
            // A default that has spaces only describes what happens without the flag.
            let values = words
                .split(" [")
                .skip(1)
                .filter(|it| it.starts_with("possible") || it.matches(' ').count() == 1);
            listing +=
                &format!("{command}: {flag}{}\n", values.map(|it| format!(" [{it}")).collect::<String>());
        }
    }
    let lost: Vec<_> = LISTING.lines().filter(|&old| listing.lines().all(|new| new != old)).collect();
    assert!(lost.is_empty(), "these are gone: {lost:#?}");
    assert_matches_file(&listing, "commands.txt");
}

#[test]
fn the_manual_names_every_command_and_flag() {
    let pages = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap();
    let manual: String = pages.filter_map(|page| fs::read_to_string(page.unwrap().path()).ok()).collect();
    let words: Vec<_> = manual.split(|it: char| !it.is_ascii_alphanumeric() && it != '-').collect();
    for line in LISTING.lines() {
        let is_named = match line.split_once(": ") {
            Some((_, flag)) if flag.starts_with('-') => {
                flag.split([' ', ',', '[']).any(|name| name.starts_with('-') && words.contains(&name))
            }
            _ => include_str!("../../docs/commands.md")
                .contains(&format!("`{}", line.split([':', '[']).next().unwrap())),
        };
        assert!(is_named, "{line}");
    }
}

#[test]
fn every_command_has_examples_that_run() {
    for help in helps() {
        let folder = Folder::copy_of("examples/kernels");
        let examples: Vec<_> = section(&help, "Examples:").collect();
        assert!(!examples.is_empty(), "{help}");
        for example in examples {
            if !example.contains("./crashes.sh") && !example.contains(" -- ") {
                run_pipe(&folder, example);
            } else if cfg!(unix) {
                folder.write_script("crashes.sh", "grep -q mad \"$1\"");
                folder.write_script("build", "PATH=$PWD:$PATH $TRITON_PTXAS_PATH saxpy.ptx");
                folder.write_script("ptxas", "");
                run_pipe(&folder, example);
            }
        }
    }
}

/// Runs the stages of a pipe that are ptxt. Any other is taken to give a kernel.
fn run_pipe(folder: &Folder, pipe: &str) {
    let mut stdin = String::new();
    for stage in pipe.split(" | ") {
        let Some(arguments) = stage.strip_prefix("ptxt ") else {
            stdin = folder.read("saxpy.ptx");
            continue;
        };
        // A build needs tools that may be missing, so a script stands for it.
        let arguments = &match arguments.split_once(" -- ") {
            Some((flags, _)) => format!("{flags} -- ./build"),
            None => arguments.into(),
        };
        let words = shlex::split(arguments).unwrap();
        // A file under the home folder is written here instead.
        let words = words.iter().map(|word| if word.starts_with('~') { "at-home" } else { word });
        let (status, stdout, stderr) = folder.run_on(&words.collect::<Vec<_>>().join(" "), &stdin);
        assert_eq!(
            (status, stderr.contains("error")),
            (arguments.starts_with("diff").into(), false),
            "{pipe}: {stderr}"
        );
        stdin = stdout;
    }
}

#[test]
fn completions_know_commands_flags_passes_and_lints() {
    for shell in ["bash", "fish", "zsh"] {
        let (status, script, _) = Folder::with(&[]).run(&format!("completions {shell}"));
        assert_eq!(status, 0);
        for word in ["instrument", "verify-each", "hoist-invariants", "bank-conflict"] {
            assert!(script.contains(word), "{shell}: {word}");
        }
    }
}
