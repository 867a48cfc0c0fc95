//! Asks ptxas about many instructions at once.
//!
//! Its front end reports each wrong line and goes on, so one run judges a whole batch. What passes is then
//! compiled to machine code, each instruction in a kernel of its own, so that none can affect another.

use std::collections::BTreeMap;
use std::process::Command;

use rayon::prelude::*;

use super::sample::{Platform, Sample};

/// Why ptxas rejects an instruction; `None` if it accepts it.
pub type Objection = Option<String>;

const BATCH: usize = 200;
/// An error after the last line: it stops the run before code generation, and shows that all was read.
const SENTINEL: &str = "undeclared_sentinel";

pub fn judge(samples: &[Sample]) -> Vec<Objection> {
    let mut by_platform: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, sample) in samples.iter().enumerate() {
        by_platform.entry(sample.platform.to_string()).or_default().push(index);
    }
    let batches: Vec<_> = by_platform.values().flat_map(|indices| indices.chunks(BATCH)).collect();
    let judge_batch = |indices: &&[usize]| {
        let platform = samples[indices[0]].platform;
        let lines: Vec<_> = indices.iter().map(|&index| (index, samples[index].text.as_str())).collect();
        let mut objections = BTreeMap::new();
        read(platform, &lines, &mut objections);
        let passed: Vec<_> = lines.into_iter().filter(|(index, _)| !objections.contains_key(index)).collect();
        compile(platform, &passed, &mut objections);
        if !passed.is_empty() && passed.iter().all(|(index, _)| objections.contains_key(index)) {
            let mut control = BTreeMap::new();
            compile(platform, &[(0, "ret")], &mut control);
            assert!(control.is_empty(), "ptxas compiles nothing for {platform}: {control:?}");
        }
        objections
    };
    let mut objections: BTreeMap<_, _> = batches.par_iter().flat_map_iter(judge_batch).collect();
    (0..samples.len()).map(|index| objections.remove(&index)).collect()
}

fn read(platform: Platform, lines: &[(usize, &str)], objections: &mut BTreeMap<usize, String>) {
    if lines.is_empty() {
        return;
    }
    let body: String = lines.iter().map(|(_, text)| format!("{text};\n")).collect();
    let (header, opening) = (platform.header(&body), platform.open_kernel("k"));
    let first_line = header.lines().count() + opening.lines().count() + 1;
    let log = run(platform, &format!("{header}{opening}{body}mov.b32 {SENTINEL}, 0; }}\n")).unwrap_err();
    let is_error = |message: &str| message.starts_with("error") || message.starts_with("fatal");
    let mut fatal = None;
    for (line, message) in
        log.lines().filter_map(|entry| entry.split_once("batch.ptx, line ")?.1.split_once("; "))
    {
        let line: usize = line.parse().expect("a line number");
        assert!(line >= first_line || !is_error(message), "ptxas refuses the header for {platform}:\n{log}");
        if let Some((index, _)) = lines.get(line.wrapping_sub(first_line)).filter(|_| is_error(message)) {
            objections.entry(*index).or_insert_with(|| message.to_owned());
            fatal = fatal.or(message.starts_with("fatal").then_some(line - first_line));
        }
    }
    match (fatal, lines) {
        (Some(position), _) => read(platform, &lines[position + 1..], objections),
        _ if log.contains(SENTINEL) => {}
        (None, [(index, _)]) => drop(objections.entry(*index).or_insert(format!("ptxas died: {log}"))),
        (None, _) => lines.chunks(lines.len().div_ceil(4)).for_each(|part| read(platform, part, objections)),
    }
}

fn compile(platform: Platform, lines: &[(usize, &str)], objections: &mut BTreeMap<usize, String>) {
    if lines.is_empty() {
        return;
    }
    let kernels = lines
        .iter()
        .map(|(index, text)| format!("{}{text};\n}}\n", platform.open_kernel(&format!("k{index}"))));
    let code: String = kernels.collect();
    match (run(platform, &(platform.header(&code) + &code)), lines) {
        (Ok(()), _) => {}
        (Err(log), [(index, _)]) => {
            drop(objections.insert(*index, format!("in code generation: {}", log.replace('\n', " "))))
        }
        (Err(_), _) => {
            lines.chunks(lines.len().div_ceil(4)).for_each(|part| compile(platform, part, objections))
        }
    }
}

fn run(platform: Platform, module: &str) -> Result<(), String> {
    let directory = tempfile::tempdir().expect("a temporary directory");
    std::fs::write(directory.path().join("batch.ptx"), module).expect("room for a small file");
    // Code for a target that ptxas no longer has is compiled for its oldest.
    let arch = if platform.arch.number() < 75 { "sm_75".to_owned() } else { platform.arch.to_string() };
    let output = Command::new(std::env::var_os("PTXAS").unwrap_or("ptxas".into()))
        .args(["-arch", &arch])
        .arg(directory.path().join("batch.ptx"))
        .arg("-o")
        .arg(directory.path().join("batch.cubin"))
        .output()
        .expect("ptxas is on PATH, or named by $PTXAS");
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}
