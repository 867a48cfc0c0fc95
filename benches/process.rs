//! The whole `ptxt opt` process: its time beside ptxas's front end, its memory, its growth and its start-up.
//!
//! `cargo bench --bench process -- FILE_OR_FOLDER..` needs GNU `time`, and ptxas in `$PTXAS` or on the `PATH`.

#[path = "support/inputs.rs"]
mod inputs;
#[path = "support/timing.rs"]
mod timing;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ptxt::syntax::ast::ItemKind;
use timing::{Contender, race, time};

const PTXT: &str = env!("CARGO_BIN_EXE_ptxt");
const ROUNDS: usize = 15;
const SMALL_KERNEL_BYTES: u64 = 10_000;

fn opt(file: &Path, jobs: Option<&str>, scratch: &Path) -> Vec<OsString> {
    let jobs = jobs.into_iter().flat_map(|jobs| ["--jobs", jobs]).map(Into::into);
    [PTXT.into(), "opt".into(), file.into(), "-o".into(), scratch.join("out.ptx").into()]
        .into_iter()
        .chain(jobs)
        .collect()
}

/// Runs the commands one after the other. Each has to end as `succeeds` says.
fn run<'a>(commands: Vec<Vec<OsString>>, succeeds: bool) -> Contender<'a> {
    let status = |words: &[OsString]| {
        Command::new(&words[0]).args(&words[1..]).stdout(Stdio::null()).stderr(Stdio::null()).status()
    };
    Box::new(move || {
        time(|| {
            commands
                .iter()
                .for_each(|words| assert_eq!(status(words).expect("the command starts").success(), succeeds))
        })
    })
}

fn peak_bytes(command: &[OsString]) -> f64 {
    let output =
        Command::new("time").args(["-f", "%M"]).args(command).output().expect("GNU time is installed");
    let report = String::from_utf8_lossy(&output.stderr);
    report.lines().last().and_then(|line| line.parse::<f64>().ok()).expect("time reports kibibytes") * 1024.0
}

fn size(file: &Path) -> u64 {
    file.metadata().expect("the input exists").len()
}

/// ptxas on a copy with a syntax error at its end, so that it reads everything and compiles nothing.
fn ptxas_front_end(file: &Path, copy: &Path) -> Vec<OsString> {
    let text = std::fs::read_to_string(file).expect("the input can be read");
    let module =
        ptxt::Module::lower_from_ptx(ptxt::Context::new().into(), &text).expect("the input is valid");
    std::fs::write(copy, text + "\n)\n").expect("the scratch folder can be written");
    let arch = if module.arch().number() < 75 { "sm_75".to_owned() } else { module.arch().to_string() };
    vec![std::env::var_os("PTXAS").unwrap_or("ptxas".into()), format!("-arch={arch}").into(), copy.into()]
}

/// The module with each of its functions ten times, under new names.
fn tenfold(text: &str) -> String {
    let mut copies = text.to_owned();
    for item in ptxt::syntax::parse_ptx(text).expect("the input is valid").items {
        if let ItemKind::Function(function) = &item.kind
            && function.body.is_some()
        {
            let (before, after) =
                text[item.span.range()].split_at((function.name.span.end() - item.span.start()) as usize);
            (1..10).for_each(|copy| copies.extend(["\n", before, &format!("_copy{copy}"), after]));
        }
    }
    copies
}

fn growth(file: &Path, scratch: &Path) {
    let large = scratch.join("tenfold.ptx");
    std::fs::write(&large, tenfold(&std::fs::read_to_string(file).expect("the input can be read")))
        .expect("the scratch folder can be written");
    let commands = [file, &large].map(|file| opt(file, Some("1"), scratch));
    let best = race(ROUNDS / 3, &mut commands.clone().map(|command| run(vec![command], true)));
    let (sizes, memories) =
        (size(&large) as f64 / size(file) as f64, peak_bytes(&commands[1]) / peak_bytes(&commands[0]));
    println!(
        "{sizes:.1} times the size: {:.1} times the time, {memories:.1} times the memory",
        best[1] / best[0]
    );
}

fn start_up(files: &[PathBuf], scratch: &Path) {
    let file = files
        .iter()
        .min_by_key(|file| size(file).abs_diff(SMALL_KERNEL_BYTES))
        .expect("the folder has PTX in it");
    let commands = [
        vec![PTXT.into(), "--version".into()],
        vec![PTXT.into(), "opt".into(), file.into()],
        opt(file, None, scratch),
    ];
    let best = race(20 * ROUNDS, &mut commands.map(|command| run(vec![command], true)));
    for (output, seconds) in ["standard output", "a file"].iter().zip(&best[1..]) {
        println!(
            "{} bytes to {output}: {:.2} ms, {:.2} times `ptxt --version`",
            size(file),
            seconds * 1e3,
            seconds / best[0]
        );
    }
}

fn main() {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let scratch = folder.path();
    for inputs::Input { name, files } in inputs::from_arguments() {
        let bytes = files.iter().map(|file| size(file)).sum::<u64>() as f64;
        let trips = |jobs| files.iter().map(|file| opt(file, Some(jobs), scratch)).collect::<Vec<_>>();
        let readings = files
            .iter()
            .enumerate()
            .map(|(index, file)| ptxas_front_end(file, &scratch.join(format!("{index}.ptx"))));
        let best =
            race(ROUNDS, &mut [run(readings.collect(), false), run(trips("1"), true), run(trips("2"), true)]);
        println!("\n{name}: {} files, {:.2} MB", files.len(), bytes / 1e6);
        for (name, seconds) in
            ["ptxas's front end", "ptxt opt --jobs 1", "ptxt opt --jobs 2"].iter().zip(&best)
        {
            println!(
                "{name:<20} {:>8.1} ms {:>6.1} MB/s {:>6.2} times ptxas's speed",
                seconds * 1e3,
                bytes / 1e6 / seconds,
                best[0] / seconds
            );
        }
        println!("--jobs 2 is {:.2} times as fast as --jobs 1", best[1] / best[2]);

        let largest = files.iter().max_by_key(|file| size(file)).expect("there is an input");
        let idle = peak_bytes(&[PTXT.into(), "--version".into()]);
        for jobs in ["1", "2"] {
            let (peak, bytes) = (peak_bytes(&opt(largest, Some(jobs), scratch)), size(largest) as f64);
            println!(
                "peak memory on the largest, --jobs {jobs}: {:.1} bytes per byte, {:.1} above an idle process",
                peak / bytes,
                (peak - idle) / bytes
            );
        }
        match &files[..] {
            [file] => growth(file, scratch),
            _ => start_up(&files, scratch),
        }
    }
}
