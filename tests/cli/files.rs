//! What a run does to the files around it: none is lost, and nothing is left behind.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::{Folder, HEADER, dump, finish};

const KERNEL: &str = r#".version 8.3
.target sm_90
.address_size 64
.file 1 "/build/k.cu"
.visible .entry k(.param .u64 p) {
    .reg .b64 a;
    ld.param.u64 a, [p];
    .loc 1 1 1
    st.global.u32 [a], 7;
    ret;
}
"#;

const LAUNCH: &str = r#"{"entry": "k", "grid": [1, 1, 1], "block": [1, 1, 1],
    "buffers": [{"name": "a", "type": "u32", "count": 1, "input": "b.bin", "expected": "want.bin"}],
    "args": [{"type": "ptr", "buffer": "a"}],
    "bench": {"grid": [1, 1, 1], "block": [1, 1, 1],
        "buffers": [{"name": "b", "type": "u32", "count": 1, "input": "a.bin"}],
        "args": [{"type": "ptr", "buffer": "b"}]}}"#;

fn project() -> Folder {
    let header = "{'descr': '<u4', 'fortran_order': False, 'shape': (1,), }\n";
    let folder = Folder::with(&[
        ("k.ptx", KERNEL),
        ("other.bin", KERNEL),
        ("k.cu", "source\n"),
        ("probe.ptx", &format!("{HEADER}.visible .func probe() {{ ret; }}")),
        ("dump", &dump(&[KERNEL, HEADER])),
        ("single", &dump(&[KERNEL])),
        ("k.in", &format!("{KERNEL}.IF 0\n.global .u32 unused;\n.ENDIF\n")),
        ("launch.json", LAUNCH),
        ("a.bin", "aaaa"),
        ("b.bin", "bbbb"),
        ("want.bin", "\x07\0\0\0"),
        ("old", "old"),
    ]);
    let at = |name| folder.0.path().join(name);
    let array = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), b"data"];
    fs::write(at("array.bin"), array.concat()).unwrap();
    fs::write(at("latin.ptx"), [KERNEL.as_bytes(), b"// caf\xe9\n"].concat()).unwrap();
    fs::write(at("path.ptx"), [KERNEL.as_bytes(), b".file 2 \"caf\xe9\"\n"].concat()).unwrap();
    folder.write_script("test", "grep -q st.global \"$1\"");
    fs::create_dir(at("sub")).unwrap();
    fs::hard_link(at("k.ptx"), at("hard")).unwrap();
    for (link, target) in [
        ("soft", "k.ptx"),
        ("array.npy", "array.bin"),
        ("dangling", "sub/../new"),
        ("here", "."),
        ("stream", "/dev/stdout"),
    ] {
        symlink(target, at(link)).unwrap();
    }
    folder
}

impl Folder {
    /// Starts a line of the shell, in which `$PTXT` is the command.
    fn start_shell(&self, line: &str) -> Child {
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(&self.0).env("PTXT", env!("CARGO_BIN_EXE_ptxt"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// [`Folder::run`], with the shell's redirections.
    fn shell(&self, arguments: &str) -> (i32, String, String) {
        finish(self.start_shell(&format!("PATH=$PWD:$PATH \"$PTXT\" {arguments}")))
    }

    fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let entries = fs::read_dir(&self.0).unwrap().map(Result::unwrap);
        entries
            .map(|it| (it.path(), it.file_type().unwrap().is_file().then(|| fs::read(it.path()).unwrap())))
            .collect()
    }
}

#[test]
fn no_output_replaces_another_file_of_the_run() {
    let folder = project();
    let before = folder.contents();
    for (arguments, wanted) in [
        ("view k.ptx -o soft", "only PTX"),
        ("view soft -o sub/../k.ptx", "only PTX"),
        ("view k.ptx -o here/k.ptx", "only PTX"),
        ("view - -o k.ptx <k.ptx", "only PTX"),
        ("opt k.ptx --list-passes -o k.ptx", "only PTX"),
        ("opt k.ptx -p replace-function{name=k,from=k.ptx} -o k.ptx", "a pass reads it"),
        ("view k.ptx >>hard", "a stream"),
        ("opt k.ptx -o stream >>k.ptx", "a stream"),
        ("opt - -o /dev/stdin <k.ptx", "a stream"),
        ("opt k.ptx --launch launch.json -o launch.json", "the run reads it"),
        ("opt k.ptx --launch - -o launch.json <launch.json", "the run reads it"),
        ("opt k.ptx --launch launch.json -o want.bin", "the launch reads it"),
        ("opt k.ptx --launch launch.json --html a.bin", "the launch reads it"),
        ("run k.ptx --launch launch.json --out .", "the launch reads it"),
        ("run k.ptx --launch launch.json --bench --out missing/..", "the launch reads it"),
        ("run k.ptx --arg array=array.npy --out .", "the launch reads it"),
        ("run other.bin --arg 'other=u32[1]' --out .", "only PTX"),
        ("run k.ptx --arg 'other=u32[1]' --against other.bin --out .", "the run reads it"),
        ("instrument k.ptx --before st --call probe.ptx:probe -o probe.ptx", "the probe"),
        ("instrument k.ptx --before st --call probe.ptx:probe --map probe.ptx", "the probe"),
        ("view k.ptx --source-dir . -o k.cu", "a source file"),
        ("opt k.ptx --source-dir . --html old -o k.cu", "a source file"),
        ("reduce k.ptx --test ./test -o test", "the test"),
        ("reduce k.ptx --test test -o test", "the test"),
        ("opt dump --module 1 -o dump", "several modules"),
        ("extract dump -k k -o dump", "several modules"),
        ("expand k.in -o k.in", "its macros"),
        ("expand latin.ptx -o latin.ptx", "not UTF-8"),
        ("fmt latin.ptx -o latin.ptx", "not UTF-8"),
        ("opt path.ptx -o path.ptx", "not UTF-8"),
        ("fmt single -o single", "banners"),
        ("opt k.ptx --html dangling -o new", "two outputs"),
        ("diff k.ptx k.ptx --html here/new -o sub/../new", "two outputs"),
        ("instrument k.ptx --blocks --map old >>old", "two outputs"),
        ("run k.ptx --arg 'a=u32[1]' --out . >>a.bin", "two outputs"),
    ] {
        let (status, stdout, stderr) = folder.shell(arguments);
        assert!(status != 0 && stdout.is_empty() && stderr.contains(wanted), "{arguments}: {stderr}");
        assert!(folder.contents() == before, "{arguments}");
    }
}

#[test]
fn ptx_replaces_the_ptx_input() {
    for (arguments, file) in [
        ("opt k.ptx -O -o soft", "k.ptx"),
        ("opt - -o k.ptx <k.ptx", "k.ptx"),
        ("opt single -o single", "single"),
        ("opt latin.ptx -o latin.ptx", "latin.ptx"),
        ("link probe.ptx k.ptx -o k.ptx", "k.ptx"),
        ("extract k.ptx -k k -o k.ptx", "k.ptx"),
        ("instrument k.ptx --blocks --map /dev/null -o k.ptx", "k.ptx"),
        ("reduce k.ptx --test ./test -o k.ptx", "k.ptx"),
        ("expand k.ptx -o k.ptx", "k.ptx"),
        ("fmt -w k.ptx soft k.ptx", "k.ptx"),
    ] {
        let folder = project();
        let (status, _, stderr) = folder.shell(arguments);
        assert!(status == 0 && folder.read(file).contains("\tst.global"), "{arguments}: {stderr}");
    }
}

#[test]
fn a_stream_is_written_to_under_any_name() {
    let folder = project();
    assert_eq!(folder.shell("fmt k.ptx -o stream >>old").0, 0);
    assert_eq!(folder.read("old"), format!("old{}", folder.run("fmt k.ptx").1));
    assert_eq!(folder.run("opt k.ptx --html /dev/null -o /dev/null").0, 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_stream_is_no_crash() {
    let folder = project();
    for arguments in [
        "opt k.ptx --time --print-after all",
        "print k.ptx --time",
        "view k.ptx --time",
        "analyze k.ptx --time",
        "reduce k.ptx --test ./test -o new",
    ] {
        assert_eq!(folder.shell(&format!("{arguments} 2>/dev/full")).0, 0, "{arguments}");
        assert_eq!(folder.shell(&format!("{arguments} 2>&- >&-")).0, 0, "{arguments}");
    }
    assert_eq!(folder.shell("instrument k.ptx --blocks --map old >/dev/full 2>&1").0, 1);
    assert_eq!(folder.read("old"), "old");
}

#[test]
fn a_file_size_limit_leaves_all_as_it_was() {
    let folder = project();
    let before = folder.contents();
    let (status, _, stderr) = finish(folder.start_shell("ulimit -f 1; \"$PTXT\" view k.ptx -o old"));
    assert!(status == 1 && stderr.contains("cannot write `old`"), "{stderr}");
    assert!(folder.contents() == before);
}

/// Starts a run that has written `count` results, and then waits for the reader of a pipe that is to take the last.
fn stuck_in_a_write(count: usize, setup: &str) -> (Folder, Child, fs::File) {
    let names: Vec<_> = (0..count).map(|number| format!("v{number}")).collect();
    let stores: String = names.iter().map(|name| format!("st.global.u8 [{name}], 1;")).collect();
    let text = format!("{HEADER}.global .u8 {};\n.entry k(.param .u64 p) {{ {stores} }}", names.join(", "));
    let folder = Folder::with(&[("k.ptx", &text), ("v0.bin", "old")]);
    let pipe = folder.0.path().join("pipe.bin");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let child =
        folder.start_shell(&format!("{setup} exec \"$PTXT\" run k.ptx --arg 'pipe=u8[2000000]' --out ."));
    let reader = fs::File::open(pipe).unwrap();
    (folder, child, reader)
}

fn send(signal: i32, child: &Child) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    // So many files that the last ones need names.
    let mut cases = vec![(15, 300)];
    if cfg!(target_os = "linux") {
        cases.extend([(1, 300), (9, 3)]);
    }
    for (signal, count) in cases {
        let (folder, mut child, _reader) = stuck_in_a_write(count, "");
        send(signal, &child);
        // What started the tests may have had hang-ups ignored.
        send(15, &child);
        assert!(child.wait().unwrap().signal().is_some_and(|found| found == signal || found == 15));
        assert_eq!((folder.contents().len(), folder.read("v0.bin").as_str()), (3, "old"), "{signal}");
    }
}

#[test]
fn a_signal_that_was_ignored_stays_so() {
    let (folder, child, mut reader) = stuck_in_a_write(300, "trap '' HUP;");
    send(1, &child);
    std::io::copy(&mut reader, &mut std::io::sink()).unwrap();
    assert_eq!((finish(child).0, folder.contents().len(), folder.read("v0.bin").as_str()), (0, 302, "\x01"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_hang_up_makes_reduce_remove_its_folder() {
    let folder = project();
    folder.write_script("test", "kill -HUP $PPID; sleep 60");
    let line = "TMPDIR=sub env --default-signal=HUP \"$PTXT\" reduce k.ptx --test ./test -o old";
    let (status, _, stderr) = finish(folder.start_shell(line));
    assert!(status == 1 && stderr.contains("interrupted") && folder.read("old") == "old", "{stderr}");
    assert_eq!(fs::read_dir(folder.0.path().join("sub")).unwrap().count(), 0);
}

#[test]
fn a_page_shows_no_namesake_of_a_source_file() {
    let folder = Folder::with(&[]);
    for (name, word) in [("a", "A"), ("b", "B"), ("c", "LONG")] {
        fs::create_dir(folder.0.path().join(name)).unwrap();
        fs::write(folder.0.path().join(name).join("u.h"), format!("{word}1\n{}{word}9\n", "\n".repeat(7)))
            .unwrap();
    }
    let on_this_machine = format!("{}/c/u.h", folder.0.path().display());
    // The first file has code on line 1, and the second on line 9.
    for (first, second, folders, wanted) in [
        ("/x/a/u.h", "/x/b/u.h", "a b", "A1 B9"),
        ("/x/a/u.h", "/x/b/u.h", "b a .", "A1 B9"),
        ("/x/a/u.h", "/x/b/u.h", "b", "B9"),
        ("/x/a/u.h", "/x/b/u.h", "c", ""),
        ("/x/a/u.h", "/y/a/u.h", ".", ""),
        ("/x/u.h", "none.h", "a b", ""),
        ("u.h", "sys/u.h", "a", "A1"),
        ("/x/a/u.h", "/x/b/.././a//u.h", "a", "A1 A9"),
        ("/x/u.h", &on_this_machine, "a", "A1"),
    ] {
        let text = format!(
            "{HEADER}.file 1 \"{first}\"\n.file 2 \"{second}\"\n.entry k() {{\n.loc 1 1 1\nmembar.gl;\n.loc 2 9 1\nmembar.gl;\n}}"
        );
        let page = folder
            .run_on(&format!("view - --source-dir {}", folders.replace(' ', " --source-dir ")), &text)
            .1;
        let lines = ["A1", "A9", "B1", "B9", "LONG1", "LONG9"];
        let shown: Vec<_> =
            lines.into_iter().filter(|line| page.contains(&format!("</i>{line}</a>"))).collect();
        assert!(
            page.contains("membar") && shown.join(" ") == wanted,
            "{first} {second} {folders}: {shown:?}"
        );
    }
}

#[test]
fn a_source_is_found_by_an_escaped_name_and_may_end_its_lines_with_cr() {
    let folder = Folder::with(&[("λ.cu", "one\rtwo\r\nthree\n")]);
    let text = KERNEL.replace("/build/k.cu", r"C:\\300\\\316\273.cu");
    let page = folder.run_on("view - --source-dir .", &text).1;
    assert!(page.contains("<i>2</i>two</a>") && page.contains("<i>3</i>three</a>"));
}
