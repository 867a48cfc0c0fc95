//! `ptxt run`

use std::fs;

use crate::{Folder, success};

const SAXPY: &str = include_str!("../../examples/kernels/saxpy.ptx");
const QUICK: &str = "run k.ptx --block 8 --arg 8 --arg -2 --arg x=f32[8]:1.5";
const LAUNCH: &str = r#"{"entry": "saxpy", "grid": [1, 1, 1], "block": [2, 1, 1],
  "buffers": [{"name": "x", "type": "f32", "count": 2, "input": "x.bin"},
              {"name": "y", "type": "f32", "count": 2, "expected": "y.bin"}],
  "args": [{"type": "s32", "value": 2}, {"type": "f32", "value": 3}, {"type": "ptr", "buffer": "x"}, {"type": "ptr", "buffer": "y"}]}"#;

fn write_floats(folder: &Folder, name: &str, header: &[u8], floats: &[f32]) {
    let bytes = header.iter().copied().chain(floats.iter().flat_map(|float| float.to_le_bytes()));
    fs::write(folder.0.path().join(name), bytes.collect::<Vec<_>>()).unwrap();
}

fn npy_header(descr: &str, is_fortran: &str) -> Vec<u8> {
    let text = format!("{{'descr': '{descr}', 'fortran_order': {is_fortran}, 'shape': (2, 4), }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}

#[test]
fn takes_arguments_and_arrays_and_prints_a_summary() {
    let folder = Folder::with(&[("k.ptx", SAXPY)]);
    let floats = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, f32::NAN, 7.0];
    write_floats(&folder, "y.npy", &npy_header("<f4", "False"), &floats);
    let summary = "x     f32[8]  1.5 1.5 1.5 1.5 1.5 1.5 .. (1.5 to 1.5)\n\
                   arg4  f32[8]  -3.0 -2.0 -1.0 0.0 1.0 2.0 .. (-3.0 to 4.0, 1 NaN)\n\
                   160 instructions in 21 steps\n";
    assert_eq!(folder.run(&format!("{QUICK} --arg y.npy --count")), success(summary));

    for (header, floats, message) in [
        (npy_header(">f4", "False"), &floats[..], "no little-endian"),
        (npy_header("<f4", &"[".repeat(40)), &floats, "no plain NumPy array"),
        (npy_header("<f4", "True"), &floats, "Fortran order"),
        (npy_header("<f4", "False"), &floats[1..], "or 32 bytes, but `y.npy` holds 28"),
    ] {
        write_floats(&folder, "y.npy", &header, floats);
        let (status, _, stderr) = folder.run(&format!("{QUICK} --arg y.npy"));
        assert!(status == 1 && stderr.contains(message), "{stderr}");
    }
}

#[test]
fn random_buffers_follow_the_seed() {
    let folder = Folder::with(&[("k.ptx", SAXPY)]);
    let run = |seed| folder.run(&format!("{QUICK} --arg f32[8]:random --seed {seed}"));
    assert!(run(1).0 == 0 && run(1) == run(1) && run(1) != run(2));
}

#[test]
fn checks_what_a_launch_file_expects_and_writes_the_buffers() {
    let folder = Folder::with(&[
        ("k.ptx", SAXPY),
        ("case.json", &format!("\u{feff}{}\0", LAUNCH.replace('\n', "\r\n"))),
    ]);
    write_floats(&folder, "x.bin", &[], &[1.0, 2.0]);
    write_floats(&folder, "y.bin", &[], &[3.0, 6.0]);
    let stdout = "x  f32[2]  1.0 2.0\ny  f32[2]  3.0 6.0\nthe results are as expected\nthe results are the same after the passes\n";
    assert_eq!(folder.run("run k.ptx --launch case.json --out out -O"), success(stdout));
    assert_eq!(
        fs::read(folder.0.path().join("out/y.bin")).unwrap(),
        fs::read(folder.0.path().join("y.bin")).unwrap()
    );

    write_floats(&folder, "y.bin", &[], &[3.0, 7.0]);
    let (status, _, stderr) = folder.run("run k.ptx --launch case.json");
    assert!(
        status == 1 && stderr.contains("not as expected: `y[1]` is 6.0 (0x40c00000), not 7.0"),
        "{stderr}"
    );
    assert!(folder.run("run k.ptx --launch case.json --bench").2.contains("has no `bench` launch"));
    assert_eq!(folder.run("run k.ptx --launch case.json --grid 2").0, 2);
}

#[test]
fn reports_how_another_module_differs() {
    let (wrong, broken) = (SAXPY.replace("setp.ge", "setp.le"), SAXPY.replace("ret;", "trap;"));
    let folder = Folder::with(&[("k.ptx", SAXPY), ("wrong.ptx", &wrong), ("broken.ptx", &broken)]);
    let against = |other| folder.run(&format!("{QUICK} --arg y=f32[8] --against {other}"));
    assert!(against("k.ptx").1.ends_with("the results are the same with `k.ptx`\n"));
    let (status, _, stderr) = against("wrong.ptx");
    assert!(status == 1 && stderr.contains("`y[0]` is 0.0 (0x0), not -3.0 (0xc0400000); 7 more"), "{stderr}");
    let (status, _, stderr) = against("broken.ptx");
    assert!(
        status == 1 && stderr.contains("--> broken.ptx:") && stderr.contains("only with `broken.ptx`"),
        "{stderr}"
    );
}

#[test]
fn a_fault_shows_its_line_and_writes_nothing() {
    let folder = Folder::with(&[("k.ptx", SAXPY)]);
    let (status, stdout, stderr) = folder.run(&format!("{QUICK} --arg y=f32[7] --out out"));
    assert_eq!((status, stdout.as_str()), (1, ""));
    assert!(stderr.contains("|     ld.global.f32"), "{stderr}");
    assert!(stderr.contains("in thread (7, 0, 0) of block (0, 0, 0), in `saxpy`"), "{stderr}");
    assert!(!folder.0.path().join("out").exists());
}
