//! `ptxt wrap`, with scripts for ptxas and the compilers. `.ci/builds` has the real ones.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use crate::{Folder, HEADER, finish, success};

const SAXPY: &str = include_str!("../../examples/kernels/saxpy.ptx");
const COLLATZ: &str = include_str!("../../examples/kernels/collatz.ptx");
const TEMPORARY: &str = r#"a 'b' "$c" `d`"#;
/// What `--block 32` adds to a kernel.
const MARK: &str = ".reqntid 32";

/// `ptxas ARGUMENT.. FILE -o OUT` copies its input. `nvcc FILE OUT` runs its tools as nvcc does: in a shell, after their prefixes.
fn project() -> Folder {
    let folder = Folder::with(&[("saxpy.ptx", SAXPY), ("the 'other'.ptx", COLLATZ), ("empty.ptx", HEADER)]);
    for name in ["tools", "sub", TEMPORARY] {
        fs::create_dir(folder.0.path().join(name)).unwrap();
    }
    let copy = r#"while [ $# -gt 3 ]; do shift; done; cat "$1" >"$3""#;
    folder.write_script("tools/ptxas", &format!("[ \"$1\" != --version ] || exec echo release 13.5\n{copy}"));
    folder.write_script("tools/cicc", copy);
    folder.write_script("tools/fatbinary", r#"cat "${1##*,file=}""#);
    let nvcc = r#"prefix=${NVCC_APPEND_FLAGS##*=}; export source="$1" out="$2"; shift 2
        sh -c "$prefix cicc $* --orig_src_path_name k.cu \"\$source\" -o \"\$out.ptx\"" &&
        sh -c "$prefix ptxas \"\$out.ptx\" -o \"\$out\"""#;
    folder.write_script("tools/nvcc", nvcc);
    folder
}

impl Folder {
    fn start_wrap(&self, flags: &str, script: &str) -> Child {
        let (root, ptxt) = (self.0.path(), env!("CARGO_BIN_EXE_ptxt"));
        let mut command = Command::new(ptxt);
        command.arg("wrap").args(flags.split_whitespace()).args(["--", "sh", "-c", script]).current_dir(root);
        command
            .env("PATH", format!("{}/tools:/usr/bin:/bin", root.display()))
            .env("TMPDIR", root.join(TEMPORARY));
        command.env("PTXT", ptxt).env_remove("TRITON_PTXAS_PATH").env_remove("TRITON_PTXAS_BLACKWELL_PATH");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn wrap(&self, flags: &str, script: &str) -> (i32, String, String) {
        let result = finish(self.start_wrap(flags, script));
        assert!(self.list(TEMPORARY).is_empty());
        result
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(folder)).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }
}

#[test]
fn every_route_gives_what_opt_gives() {
    let folder = project();
    let flags = "-O --block 32 --param 0=7 -j 1";
    let script = r#"set -e; cd sub; file="../the 'other'.ptx"
        ptxas -v -arch sm_90 "$file" -o path & ptxas - -o stream <"$file" & nvcc "$file" nvcc &
        "$TRITON_PTXAS_PATH" "$file" -o triton & "$TRITON_PTXAS_BLACKWELL_PATH" "$file" -o blackwell &
        fatbinary "--image3=kind=ptx,sm=90,file=$file" >new & fatbinary "--image=profile=compute_90,file=$file" >old &
        wait"#;
    assert_eq!(folder.wrap(flags, script), success(""));
    // The fatbinary of CUDA 12 drops the first line.
    let wanted = format!("// Transformed by ptxt\n{}", folder.run_on(&format!("opt - {flags}"), COLLATZ).1);
    assert!(wanted.contains(MARK));
    for name in ["path", "stream", "nvcc", "nvcc.ptx", "triton", "blackwell", "new", "old"] {
        assert_eq!(folder.read(&format!("sub/{name}")), wanted, "{name}");
    }
    assert_eq!(folder.read("the 'other'.ptx"), COLLATZ);
    assert_eq!(folder.run("wrap --block 32 -- tools/ptxas saxpy.ptx -o given"), success(""));
    assert!(folder.read("given").contains(MARK));
}

#[test]
fn a_module_is_transformed_once_by_each_wrap_from_the_inside_out() {
    let folder = project();
    let build = "nvcc saxpy.ptx a && ptxas saxpy.ptx -o b && fatbinary kind=ptx,file=saxpy.ptx >c";
    let (status, _, times) = folder.wrap("--time", build);
    assert_eq!((status, times.matches("total").count()), (0, 2), "{times}");
    let nested = format!("$PTXT wrap --time --block 32 -- sh -c '{build}'");
    let (status, _, times) = folder.wrap("--time --dump modules", &nested);
    assert_eq!((status, times.matches("total").count()), (0, 4), "{times}");
    let seen =
        folder.list("modules/before").into_iter().map(|name| folder.read(&format!("modules/before/{name}")));
    assert!(seen.chain(["a", "b", "c"].map(|name| folder.read(name))).all(|text| text.contains(MARK)));
}

#[test]
fn the_status_and_the_streams_are_those_of_the_command() {
    let folder = project();
    assert_eq!(folder.wrap("", "echo out; echo err >&2; exit 7"), (7, "out\n".into(), "err\n".into()));
    assert_eq!(folder.wrap("", "kill -KILL $$").0, 128 + 9);
    assert_eq!(folder.wrap("", "ptxas saxpy.ptx -o missing/out").0, 2);
    assert_eq!(folder.wrap("", r#"stat -c %a "$PTXT_WRAP"; ptxas empty.ptx -o a"#), success("700\n"));
    let (status, stdout, stderr) = folder.wrap("", "ptxas --version");
    assert!(status == 0 && stdout == "release 13.5\n" && stderr.contains("never reached ptxas"), "{stderr}");
    let (status, _, stderr) = folder.run("wrap -- ./missing");
    assert!(status == 1 && stderr.contains("cannot run `./missing`"), "{stderr}");
    assert_eq!(folder.wrap("--print-after dce", "touch ran").0, 2);
    assert!(!folder.list(".").contains(&"ran".into()));
}

#[test]
fn a_failure_fails_the_build_even_if_that_hides_it() {
    let folder = project();
    let (status, _, stderr) = folder.wrap("--param saxpy:9=1", "nvcc saxpy.ptx a >/dev/null 2>&1; true");
    assert!(status == 1 && stderr.contains("cannot specialise `saxpy`"), "{stderr}");
    assert!(stderr.contains("cannot transform the sm_80 PTX of `k.cu`"), "{stderr}");
    assert!(!folder.list(".").iter().any(|name| name == "a" || name == "a.ptx"));
    for (script, wanted) in [
        ("echo nonsense >bad; ptxas bad -o a", "bad:1:1"),
        ("nvcc saxpy.ptx a -lto", "link-time optimisation"),
        ("nvcc saxpy.ptx a --emit-optix-ir", "OptiX IR"),
        ("ptxas -ias text -o a", "in an argument"),
        ("ptxas -optf saxpy.ptx -o a", "file of options"),
    ] {
        let (status, _, stderr) = folder.wrap("", &format!("{script} || exit 9"));
        assert!(status == 9 && stderr.contains(wanted), "{script}: {stderr}");
    }
}

#[test]
fn a_name_has_to_match_in_only_one_module() {
    let folder = project();
    let build = "for name in saxpy empty; do ptxas $name.ptx -o $name; done; ptxas the* -o other";
    for flags in ["--block 32 --param saxpy:0=1", "--block 32 -k sax*"] {
        assert_eq!(folder.wrap(flags, build), success(""));
        assert!(folder.read("saxpy").contains(MARK) && !folder.read("other").contains(MARK));
    }
    assert_eq!(folder.read("other"), COLLATZ);
    for flags in ["--param typo:0=1", "-k typo", "-p fence-accesses{kernel=typo}"] {
        let (status, _, stderr) = folder.wrap(flags, build);
        assert_eq!((status, stderr.trim()), (0, "warning: in every module, no kernel matches `typo`"));
    }
    let (status, _, stderr) = folder.wrap("-O --test-each", build);
    assert!(status == 0 && stderr.contains("saxpy: the same after each pass"), "{stderr}");
}

#[test]
fn a_saved_module_can_be_edited_and_swapped_in() {
    let folder = project();
    assert_eq!(folder.wrap("--dump modules --block 32", "cd sub; nvcc ../saxpy.ptx a"), success(""));
    let [name] = &folder.list("modules/before")[..] else { panic!("one module is saved") };
    assert!(name.starts_with("k.sm_80."), "{name}");
    let before = format!("modules/before/{name}");
    assert_eq!(folder.read(&before), SAXPY);
    assert_eq!(folder.read(&format!("modules/after/{name}")), folder.read("sub/a"));

    let edited = SAXPY.replace("fma.rn", "fma.rz");
    fs::write(folder.0.path().join(&before), &edited).unwrap();
    assert_eq!(folder.wrap("--swap modules/before", "nvcc saxpy.ptx a"), success(""));
    assert!(folder.read("a").contains("fma.rz"));
    let (status, _, stderr) = folder.wrap("--swap modules/before", "nvcc the* a");
    assert!(status == 0 && stderr.contains("replaced no module"), "{stderr}");
    for flags in ["--swap modules/before --dump modules", "--dump modules"] {
        let (status, _, stderr) = folder.wrap(flags, "nvcc saxpy.ptx a");
        assert!(status == 0 && stderr.contains("has been edited"), "{stderr}");
    }
    assert_eq!(folder.read(&before), edited);
    assert!(folder.wrap("--swap modules", "true").2.contains("DIR/before"));
}

#[test]
fn no_two_runs_share_what_triton_caches() {
    let folder = project();
    let [first, second] =
        [0, 1].map(|_| folder.wrap("", r#""$TRITON_PTXAS_PATH" --version; echo "$TRITON_CACHE_DIR""#).1);
    let differs: Vec<_> = first.lines().zip(second.lines()).map(|(a, b)| a != b).collect();
    assert_eq!(differs, [true, false, true]);
}

#[test]
fn a_signal_reaches_the_command_and_leaves_nothing_behind() {
    let folder = project();
    let stop = |signal: &str, script: &str| {
        let mut child = folder.start_wrap("", script);
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill {signal} {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        child.wait_with_output().unwrap()
    };
    assert_eq!(stop("-TERM", "echo; exec sleep 60").status.signal(), Some(15));
    assert_eq!(
        stop("-TERM", "trap 'exit 5' TERM; echo; while sleep 0.01; do :; done").status.code(),
        Some(5)
    );
    assert!(folder.list(TEMPORARY).is_empty());

    // A build that outlives it fails, and neither hangs nor goes on.
    let mut child = folder.start_wrap("", "echo; until [ -e go ]; do sleep 0.01; done; ptxas saxpy.ptx -o a");
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    fs::write(folder.0.path().join("go"), "").unwrap();
    assert!(String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap().contains("has ended"));
    assert!(!folder.list(".").contains(&"a".into()));
}
