//! Runs kernels in the interpreter, to hold passes and analyses to what the kernels compute.
//!
//! `PTXT_SEEDS` sets how many kernels each test generates, and `PTXT_FIRST_SEED` the first.

mod analyses;
mod autotest;
mod generate;
mod instrument;
mod interpreter;
mod judge;
mod passes;
mod pointers;
mod profile;
mod restructure;
mod schedule;

use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use ptxt::Module;
use ptxt::launch::{Arg, Launch};

use self::generate::Kernel;

#[track_caller]
fn lower(text: &str) -> Module {
    Module::lower_from_ptx(Arc::default(), text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn seeds(default_count: u64) -> Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse().expect(name));
    let first = setting("PTXT_FIRST_SEED", 0);
    first..first + setting("PTXT_SEEDS", default_count)
}

fn shared() -> PathBuf {
    std::env::var_os("PTXT_SHARED").expect("PTXT_SHARED is set").into()
}

/// The kernels whose results a GPU recorded.
fn shared_cases() -> Vec<Kernel> {
    let cases = shared().join("gpu/cases");
    let mut folders: Vec<_> = cases.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    let read = |folder: PathBuf| {
        let launch = Launch::read(folder.join("case.json")).unwrap();
        let mut buffers = std::collections::HashSet::new();
        let pointers_alias = (launch.args().iter().flat_map(Arg::leaves))
            .any(|(_, leaf)| matches!(leaf, Arg::Pointer { buffer, .. } if !buffers.insert(buffer.clone())));
        let spins =
            std::fs::read_to_string(folder.join("case.json")).unwrap().contains("\"forward-progress\"");
        let text = std::fs::read_to_string(folder.join("kernel.ptx")).unwrap();
        Kernel {
            name: folder.file_name().unwrap().display().to_string(),
            text,
            launch,
            pointers_alias,
            spins,
        }
    };
    folders.into_iter().map(read).collect()
}

#[track_caller]
fn assert_assembles(name: &str, text: &str) {
    let mut folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.ptx"), text).unwrap();
    let arguments = [
        "-O0",
        "-arch",
        if text.contains("sm_100a") { "sm_100a" } else { "sm_90a" },
        "in.ptx",
        "-o",
        "out.o",
    ];
    let run = Command::new("ptxas").current_dir(&folder).args(arguments).output().unwrap();
    folder.disable_cleanup(!run.status.success());
    assert!(run.status.success(), "{name} in {:?}: {}", folder.path(), String::from_utf8_lossy(&run.stderr));
}

#[test]
#[ignore = "needs ptxas"]
fn generated_kernels_assemble() {
    for kernel in seeds(40).map(Kernel::new) {
        assert_assembles(&kernel.name, &kernel.text);
        assert!(lower(&kernel.text).warnings().is_empty(), "{}", kernel.name);
    }
}
