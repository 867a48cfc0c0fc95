//! `ptxt run`

use std::fs;
use std::io::Read;
use std::process::Command;

use crate::{Folder, HEADER, finish, success};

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
                   arg3  f32[8]  -3.0 -2.0 -1.0 0.0 1.0 2.0 .. (-3.0 to 4.0, 1 NaN)\n\
                   160 instructions in 21 steps\n";
    assert_eq!(folder.run(&format!("{QUICK} --arg y.npy --count")), success(summary));

    for (header, floats, message) in [
        (npy_header(">f4", "False"), &floats[..], "no little-endian"),
        (npy_header("<f4", &"[".repeat(40)), &floats, "no plain NumPy array"),
        (npy_header("<f4", "True"), &floats, "Fortran order"),
        (npy_header("<f4", "False"), &floats[1..], "or 32 bytes, but `y.npy` holds 28"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}\n".into(), &floats, "whole header of a NumPy array"),
        (npy_header("<f4", "False")[..40].into(), &[], "whole header of a NumPy array"),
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

/// Has a launch file in `case`, whose `x` comes from `input`.
fn case_reading(input: &str) -> Folder {
    let folder = Folder::with(&[("k.ptx", SAXPY)]);
    fs::create_dir_all(folder.0.path().join("case/.hidden")).unwrap();
    fs::write(folder.0.path().join("case/case.json"), LAUNCH.replace("x.bin", input)).unwrap();
    for name in ["x.bin", "case/x.bin", "case/.hidden/x.bin"] {
        write_floats(&folder, name, &[], &[1.0, 2.0]);
    }
    write_floats(&folder, "case/y.bin", &[], &[3.0, 6.0]);
    folder
}

fn assert_refused(result: (i32, String, String), message: &str) {
    assert!(result.0 == 1 && result.1.is_empty() && result.2.contains(message), "{result:?}");
}

#[test]
fn a_launch_file_reads_only_under_the_folders_named() {
    const RUN: &str = "run k.ptx --launch case/case.json";
    let elsewhere = case_reading("x.bin");
    let absolute = elsewhere.0.path().join("x.bin").display().to_string().replace('\\', "/");
    for input in ["../x.bin", &absolute, ".hidden/x.bin", "."] {
        assert_refused(case_reading(input).run(RUN), "may not read");
    }
    assert_eq!(case_reading("../case/x.bin").run(RUN).0, 0);
    assert_eq!(case_reading("../x.bin").run(&format!("{RUN} --data-dir .")).0, 0);

    fs::remove_file(elsewhere.0.path().join("case/y.bin")).unwrap();
    assert_refused(elsewhere.run(RUN), "cannot read `case/y.bin`");
    assert!(!elsewhere.run(RUN).2.contains("k.ptx"));
}

#[cfg(unix)]
#[test]
fn no_link_leads_out_of_a_folder() {
    let folder = case_reading("link.bin");
    std::os::unix::fs::symlink("../x.bin", folder.0.path().join("case/link.bin")).unwrap();
    assert_refused(folder.run("run k.ptx --launch case/case.json"), "may not read");
    let into_case = format!("{} --arg link=f32[8] --out case", QUICK.replace("x=", ""));
    assert_refused(folder.run(&into_case), "`case/link.bin`: it is a symbolic link");
}

#[test]
fn out_replaces_neither_what_is_expected_nor_another_result() {
    let folder = case_reading("x.bin");
    write_floats(&folder, "case/y.bin", &[], &[0.0, 0.0]);
    assert_refused(folder.run("run k.ptx --launch case/case.json --out case"), "the launch reads it");
    assert_eq!(folder.read("case/y.bin"), "\0".repeat(8));

    let kernel = format!("{HEADER}.global .u32 x;\n.entry k(.param .u64 p) {{ st.global.u32 [x], 1; ret; }}");
    let (status, _, stderr) = folder.run_on("run - --arg x=u8[1] --out out", &kernel);
    assert!(status == 1 && stderr.contains("a buffer and a variable have that name"), "{stderr}");
}

#[test]
fn a_number_that_its_type_cannot_hold_is_refused() {
    let folder = Folder::with(&[("k.ptx", SAXPY)]);
    for (arg, message) in [
        ("u8[32]:0..256", "holds `u8`, which cannot be 256"),
        ("u32[8]:-4..4", "holds `u32`, which cannot be -4"),
        ("f16[16]:0..70000", "holds `f16`, which cannot be 70000"),
        ("f32[8]:1e39", "`1e39` is not a value of type `f32`"),
        ("f32[2,4]", "`f32[2,4]` is not like"),
    ] {
        assert_refused(folder.run(&format!("{QUICK} --arg {arg}")), message);
    }
    for arg in ["u8[32]:0..255", "u8[32]:random", "u64[4]:random", "f32[8]:-inf"] {
        assert_eq!(folder.run(&format!("{QUICK} --arg {arg}")).0, 0, "{arg}");
    }
    let with_factor = |factor| folder.run(&format!("{} --arg f32[8]", QUICK.replace("-2", factor)));
    assert_eq!(with_factor("0fC0000000"), with_factor("-2"));
}

#[test]
fn a_dash_is_one_stream_and_never_a_file() {
    let folder = Folder::with(&[("k.ptx", SAXPY)]);
    write_floats(&folder, "x.bin", &[], &[1.0, 2.0]);
    write_floats(&folder, "y.bin", &[], &[3.0, 6.0]);
    assert!(folder.run_on("run k.ptx --launch -", LAUNCH).1.ends_with("as expected\n"));
    for command in ["diff - -", "link - -", "run - --against -", "run - --launch -"] {
        assert!(folder.run_on(command, SAXPY).2.contains("only one file can be `-`"), "{command}");
    }
    for command in ["opt k.ptx --html -", "diff k.ptx k.ptx --html -", "instrument k.ptx --blocks --map -"] {
        assert_eq!(folder.run(command).0, 2, "{command}");
    }
}

#[test]
fn two_outputs_do_not_share_a_file() {
    let folder = Folder::with(&[("k.ptx", SAXPY), ("a", "old")]);
    for command in ["opt k.ptx --html", "diff k.ptx k.ptx --html", "instrument k.ptx --blocks --map"] {
        let (status, _, stderr) = folder.run(&format!("{command} ./a -o a"));
        assert!(
            status == 2 && stderr.contains("both go to `a`") && folder.read("a") == "old",
            "{command}: {stderr}"
        );
    }
}

#[test]
fn a_module_of_a_dump_goes_with_a_plain_file() {
    let dump = [HEADER, SAXPY]
        .map(|text| format!("\nFatbin ptx code:\n================\narch = sm_80\n\n{text}"))
        .concat();
    let folder = Folder::with(&[("k.ptx", SAXPY), ("app.txt", &dump), ("empty.ptx", HEADER)]);
    let against = format!("{QUICK} --arg f32[8] --against app.txt");
    for command in [&against, "diff app.txt k.ptx", "link empty.ptx app.txt"] {
        let (status, _, stderr) = folder.run(&format!("{command} --module 2"));
        assert_eq!(status, 0, "{stderr}");
    }
    assert_refused(folder.run(&format!("{against} --module 1")), "has no kernel `saxpy`");
    assert!(folder.run("diff k.ptx k.ptx --module 2").2.contains("there is no module 2"));
}

#[test]
fn files_that_belong_together_are_replaced_together() {
    let folder = Folder::with(&[("k.ptx", SAXPY), ("x.bin", "old")]);
    fs::create_dir(folder.0.path().join("y.bin")).unwrap();
    let run = format!("{QUICK} --arg y=f32[8] --out .");
    for command in
        [&run, "instrument k.ptx --blocks --map x.bin -o y.bin", "diff k.ptx k.ptx --html x.bin -o y.bin"]
    {
        assert!(folder.run(command).2.contains("cannot write"), "{command}");
        assert_eq!((folder.read("x.bin").as_str(), fs::read_dir(&folder.0).unwrap().count()), ("old", 3));
    }
}

#[test]
fn the_block_is_the_required_one_by_default_and_dynamic_shared_memory_names_its_flag() {
    let text = ".version 8.0 .target sm_80 .address_size 64 .extern .shared .align 4 .b8 all[];
        .entry k() .reqntid 4, 2 { st.shared.u32 [all], 1; }";
    let folder = Folder::with(&[("k.ptx", text)]);
    let (status, _, message) = folder.run("run k.ptx");
    assert!(status == 1 && message.contains("`--shared-bytes`"), "{message}");
    assert_eq!(folder.run("run k.ptx --shared-bytes 4").0, 0);
}

/// A kernel that prints `a` and a line break so many times, and then runs `rest`.
fn printing(count: u64, rest: &str) -> String {
    format!(
        "{HEADER}.extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 v);
         .global .u8 text[] = {{97, 10, 0}};
         .entry k(.param .u64 out) {{ .reg .b64 format, i; .reg .b32 n; .reg .pred p; mov.u64 format, text; mov.u64 i, 0;
         L: call (n), vprintf, (format, format); add.u64 i, i, 1; setp.lt.u64 p, i, {count}; @p bra L; {rest} }}"
    )
}

#[test]
fn text_appears_while_the_kernel_runs() {
    let folder = Folder::with(&[("k.ptx", &printing(1, "S: bra S;"))]);
    let mut child = folder.start(&format!("run k.ptx --block 1 --arg u8[1] --step-limit {}", u64::MAX));
    let mut line = [0; 2];
    let read = child.stdout.as_mut().unwrap().read_exact(&mut line);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!((read.ok(), &line), (Some(()), b"a\n"));
}

#[test]
fn a_run_ends_with_its_reader_unless_more_is_wanted_of_it() {
    let folder =
        Folder::with(&[("endless.ptx", &printing(u64::MAX, "")), ("long.ptx", &printing(80_000, ""))]);
    for arguments in ["endless.ptx", "long.ptx --out results"] {
        let mut child = folder.start(&format!("run {arguments} --block 1 --arg x=u8[1]:98"));
        drop(child.stdout.take());
        assert_eq!(finish(child), success(""));
    }
    assert_eq!(folder.read("results/x.bin"), "b");
}

#[test]
#[cfg(target_os = "linux")]
fn what_the_host_cannot_allocate_is_an_error_or_a_null_pointer() {
    let run = |source: &str, flags: &str| {
        let (declarations, body) = source.split_once("---").unwrap_or(("", source));
        let kernel = format!("{HEADER}{declarations} .entry k(.param .u64 out) {{ .reg .b64 x, y; {body} }}");
        let folder = Folder::with(&[("k.ptx", &kernel)]);
        let script = format!("ulimit -v 400000; set -f; exec \"$0\" run k.ptx {flags}");
        let mut shell = Command::new("sh");
        let output =
            shell.args(["-c", &script, env!("CARGO_BIN_EXE_ptxt")]).current_dir(&folder.0).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    for (source, flags) in [
        ("", "--block 1 --arg u8[1000000000]"),
        ("", "--block 1 --arg u8[1000000000]:random"),
        (".global .b8 g[1000000000]; --- st.global.b8 [g], 0;", "--block 1 --arg u8[1]"),
        (".local .b8 l[1000000]; st.local.b8 [l], 0; bar.sync 0;", "--block 1024 --arg u8[1]"),
    ] {
        let (status, text) = run(source, flags);
        assert!(
            status == Some(1) && text.contains("more memory than the host can give"),
            "{source} {flags}: {text}"
        );
    }
    let allocates = ".extern .func (.param .b64 z) malloc(.param .b64 n); ---
        call (x), malloc, (1000000000); ld.param.u64 y, [out]; st.u64 [y], x;";
    assert_eq!(run(allocates, "--block 1 --arg x=u64[1]:7"), (Some(0), "x  u64[1]  0\n".into()));
}

#[test]
fn auto_saves_a_launch_that_replays_a_difference() {
    let folder = Folder::with(&[("k.ptx", SAXPY), ("wrong.ptx", &SAXPY.replace("setp.ge", "setp.gt"))]);
    let (status, stdout, _) = folder.run("run k.ptx --auto -k sax* --seed 3");
    assert!(
        status == 0 && stdout.starts_with("saxpy: ran to its end in ") && stdout.contains("100% of"),
        "{stdout}"
    );

    let (status, stdout, stderr) = folder.run("run k.ptx --auto --against wrong.ptx --out found");
    assert!(status == 1 && stdout.starts_with("saxpy: different"), "{stdout}");
    let (status, _, replayed) = folder.run("run k.ptx --launch found/saxpy.json --against wrong.ptx");
    let difference = replayed.split_once("`wrong.ptx`: ").unwrap().1.trim();
    assert!(
        status == 1 && stderr.contains(difference) && stderr.contains("found/saxpy.json"),
        "{stderr}{replayed}"
    );

    assert_eq!(folder.run("run k.ptx --auto --block 4").0, 2);
}

#[test]
fn auto_spares_an_input_that_has_the_name_of_its_launch_file() {
    let folder = Folder::with(&[("saxpy.json", SAXPY), ("wrong.ptx", &SAXPY.replace("setp.ge", "setp.gt"))]);
    let (status, _, stderr) = folder.run("run saxpy.json --auto --against wrong.ptx --out .");
    assert!(status == 1 && stderr.contains("would replace the input"), "{stderr}");
    assert_eq!(folder.read("saxpy.json"), SAXPY);
}

#[test]
fn test_each_leaves_the_output_of_opt_as_it_is() {
    let folder = Folder::with(&[("k.ptx", SAXPY)]);
    let (status, stdout, stderr) = folder.run("opt k.ptx -p clean-up --param 0=50 --test-each");
    assert!(stderr.starts_with("saxpy: the same after each pass in "), "{stderr}");
    assert_eq!((status, stdout), (0, folder.run("opt k.ptx -p clean-up --param 0=50").1));
}
