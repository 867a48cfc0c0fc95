//! PTX inside fatbins, object files and archives. `tests/cli_data/binaries/make.sh` made the inputs.

use std::fs;
use std::path::Path;

use ptxt::{Container, DiagnosticKind, Error, Module};

use crate::{Folder, success};

const BINARIES: &str = "tests/cli_data/binaries";
const FATBINS: [&str; 4] = ["none.fatbin", "speed.fatbin", "size.fatbin", "concat.fatbin"];
/// Where the first entry of a fatbin states the size that it unpacks to.
const UNPACKED_SIZE: usize = 16 + 56;

fn bytes(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(BINARIES).join(name)).unwrap()
}

fn texts(bytes: Vec<u8>) -> Result<Vec<String>, Error> {
    Container::from_bytes("a", bytes)?.into_modules()?.map(|source| Ok(source?.text().into())).collect()
}

#[track_caller]
fn assert_one_error((status, stdout, stderr): (i32, String, String), wanted: &str) {
    assert!(status == 1 && stdout.is_empty() && stderr.contains(wanted), "{stderr}");
    assert_eq!(stderr.matches("error").count(), 1, "{stderr}");
}

#[test]
fn every_packing_gives_the_same_modules() {
    let plain = texts(bytes("none.fatbin")).unwrap();
    assert!(plain[0].contains(".target sm_80") && plain[1].contains(".target sm_90a") && plain.len() == 2);
    assert!(plain.iter().all(|text| text.trim_end().ends_with('}')));
    for name in ["speed.fatbin", "size.fatbin", "concat.fatbin", "saxpy.o"] {
        assert_eq!(texts(bytes(name)).unwrap(), plain, "{name}");
    }
    let padded = [bytes("size.fatbin"), vec![0; 1000], bytes("concat.fatbin"), vec![0; 3]].concat();
    assert_eq!(texts(padded).unwrap(), [&plain[..], &plain].concat());
}

#[test]
fn stats_lists_the_modules() {
    let folder = Folder::copy_of(BINARIES);
    let listing = folder.run("stats both.a").1;
    let columns = |line: &str| [0, 2, 3, 6].map(|at| line.split_whitespace().nth(at).unwrap()).join(" ");
    let rows: Vec<_> = listing.lines().skip(1).take_while(|line| !line.is_empty()).map(columns).collect();
    assert_eq!(rows, ["1 sm_80 1 saxpy", "2 sm_90a 1 saxpy", "3 sm_80 1 collatz"]);
    let report: serde_json::Value =
        serde_json::from_str(&folder.run("stats both.a --json --arch sm_80").1).unwrap();
    assert!(report["file"] == "both.a" && report["modules"][1]["module"] == 3, "{report}");
}

#[test]
fn every_command_finds_a_kernel_by_its_name_and_target() {
    let folder = Folder::copy_of(BINARIES);
    assert_eq!(folder.run("extract both.a --all ."), success(""));
    let launch = "--block 4 --arg 4 --arg 2.0 --arg f32[4]:1 --arg f32[4]:1";
    for command in ["print", "extract", "instrument --blocks", &format!("run {launch}")] {
        let found = folder.run(&format!("{command} both.a -k saxpy --arch sm_90a"));
        assert_eq!(found, success(&folder.run(&format!("{command} 2.sm_90a.ptx -k saxpy")).1), "{command}");
    }
    for command in ["opt", "stats"] {
        assert_eq!(
            folder.run(&format!("{command} both.a -k collatz")),
            folder.run(&format!("{command} 3.sm_80.ptx"))
        );
        assert_one_error(folder.run(&format!("{command} 3.sm_80.ptx -k collatz")), "ptxt extract");
    }
    let launch = r#"{"entry": "saxpy", "grid": [1, 1, 1], "block": [1, 1, 1], "buffers": [],
        "args": [{"type": "s32", "value": 0}, {"type": "f32", "value": 1}, {"type": "u64", "value": 0}, {"type": "u64", "value": 0}]}"#;
    for command in [
        "analyze both.a -k collatz",
        "view both.a -k collatz -o page",
        "diff both.a 3.sm_80.ptx -k collatz",
        "check both.a saxpy.o",
        "link both.a --arch sm_80",
        "tree both.a --module 3",
        "fmt both.a --arch sm_90a",
        "expand both.a --module 1",
    ] {
        let (status, _, stderr) = folder.run(command);
        assert_eq!(status, 0, "{command}: {stderr}");
    }
    assert_one_error(folder.run("reduce both.a -k collatz --test false -o small"), "both.a(module 3)");
    let (status, _, stderr) = folder.run_on("run both.a --arch sm_80 --launch -", launch);
    assert_eq!(status, 0, "{stderr}");
}

#[test]
fn what_cannot_be_read_gets_one_message() {
    let folder = Folder::copy_of(BINARIES);
    for name in ["size.fatbin", "saxpy.o", "both.a"] {
        let whole = bytes(name);
        fs::write(folder.0.path().join("cut"), &whole[..whole.len() - 40]).unwrap();
        assert_one_error(folder.run("stats cut"), "cut off");
    }
    fs::write(folder.0.path().join("thin.a"), "!<thin>\n").unwrap();
    fs::write(folder.0.path().join("empty.a"), "!<arch>\n").unwrap();
    for (command, wanted) in [
        ("opt machine.cubin", "but no PTX"),
        ("check machine.fatbin", "but no PTX"),
        ("stats thin.a", "thin archive"),
        ("stats empty.a", "no CUDA code"),
        ("opt both.a", "3 modules"),
        ("opt both.a --module 4", "modules 1 to 3"),
        ("opt both.a --arch sm_90", "there is PTX for sm_80, sm_90a"),
        ("print both.a -k saxpy", "modules 1 (sm_80), 2 (sm_90a)"),
        ("print both.a -k colatz", "did you mean `collatz`?"),
    ] {
        assert_one_error(folder.run(command), wanted);
    }
}

#[test]
fn messages_name_the_module() {
    let mut broken = bytes("none.fatbin");
    let last = broken.windows(4).rposition(|it| it == b"ret;").unwrap();
    broken[last] = b'?';
    let container = Container::from_bytes("lib", broken).unwrap();
    let source = container.with_module(2).unwrap().into_module(&[]).unwrap();
    let error = Module::lower_from_source(Default::default(), &source).unwrap_err();
    let line = source.text().lines().position(|line| line.contains("?et;")).unwrap() + 1;
    assert!(error.to_string().starts_with(&format!("lib(module 2):{line}:")), "{error}");
}

#[test]
fn no_text_replaces_a_binary() {
    let folder = Folder::copy_of(BINARIES);
    // With one module, nothing else stands in the way.
    let one = &bytes("none.fatbin")[..];
    let size = |at: usize| u32::from_le_bytes(one[at..at + 4].try_into().unwrap()) as usize;
    let length = size(16 + 4) + size(16 + 8);
    let one = [&one[..8], &(length as u64).to_le_bytes(), &one[16..16 + length]].concat();
    let path = folder.0.path().join("one");
    fs::write(&path, &one).unwrap();
    assert!(Module::lower_from_ptx_file(Default::default(), &path).is_ok());
    for command in
        ["fmt -w one", "fmt one -o one", "opt one -o one", "link one -o one", "reduce one --test true -o one"]
    {
        assert_one_error(folder.run(command), "binary");
        assert!(fs::read(&path).unwrap() == one, "{command}");
    }
}

#[test]
fn a_stated_size_is_checked_first_and_then_held_to() {
    for name in ["speed.fatbin", "size.fatbin", "concat.fatbin"] {
        let stating = |size: u64| {
            let mut changed = bytes(name);
            changed[UNPACKED_SIZE..][..8].copy_from_slice(&size.to_le_bytes());
            changed
        };
        for size in [ptxt::limits::MAX_INPUT_BYTES as u64 + 1, u64::MAX] {
            assert_eq!(texts(stating(size)).unwrap_err().diagnostics()[0].kind(), DiagnosticKind::Limit);
        }
        for size in [0, 100, 100_000] {
            assert!(texts(stating(size)).unwrap_err().to_string().contains("damaged"), "{name} {size}");
        }
        // Only what is asked for is unpacked.
        let second = Container::from_bytes("a", stating(u64::MAX)).unwrap().with_module(2).unwrap();
        assert_eq!(second.into_module(&[]).is_ok(), name != "concat.fatbin");
    }
}

#[test]
fn damage_never_panics() {
    let count = std::env::var("PTXT_MUTANTS").map_or(1000, |count| count.parse().unwrap());
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    let originals: Vec<_> = FATBINS.into_iter().chain(["saxpy.o", "both.a"]).map(bytes).collect();
    for original in originals.iter().cycle().take(count * originals.len()) {
        let mut damaged = original.clone();
        let fatbin = original.windows(4).position(|it| it == b"\x50\xed\x55\xba").unwrap();
        for _ in 0..random.usize(1..4) {
            // Most of what is checked stands in headers: of the file, of the first fatbin, and of the last sections.
            let (length, near) = (damaged.len(), random.usize(..256));
            let places = [near, fatbin + near, length.saturating_sub(near * 8), random.usize(..=length)];
            let at = places[random.usize(..4)].min(length);
            let word = [0, 1, 64, 1 << 31, u64::MAX, u64::MAX - 63, random.u64(..)][random.usize(..7)];
            match random.usize(..8) {
                0 => damaged.truncate(at),
                1..4 => damaged.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << random.usize(..8)),
                _ => damaged
                    .iter_mut()
                    .skip(at & !3)
                    .zip(word.to_le_bytes())
                    .for_each(|(byte, new)| *byte = new),
            }
        }
        refused += usize::from(Container::from_bytes("a", damaged).and_then(|it| it.outlines()).is_err());
    }
    assert!((count..count * 5).contains(&refused), "{refused}");
}
