//! `link`, `extract`, `diff` and `reduce`.

use crate::{Folder, HEADER, dump, success};

fn module(items: &str) -> String {
    format!("{HEADER}{items}\n")
}

#[test]
fn link_resolves_keeps_and_warns() {
    let main = module(".extern .func f(); .visible .entry k() { call f; } .visible .entry other() {}");
    let folder = Folder::with(&[("main.ptx", &main), ("lib.ptx", &module(".visible .func f() {}"))]);
    assert_eq!(folder.run("link main.ptx lib.ptx --keep k -o out.ptx"), success(""));
    let linked = folder.read("out.ptx");
    assert!(
        linked.contains("\n.func f") && !linked.contains("other") && !linked.contains(".extern"),
        "{linked}"
    );

    let (status, _, warning) = folder.run("link main.ptx");
    assert!(status == 0 && warning.contains("warning: `f` is imported at main.ptx:4:15"), "{warning}");
    let (status, _, error) = folder.run("link lib.ptx main.ptx lib.ptx -o out.ptx");
    assert!(status == 1 && error.contains("`f` is defined twice"), "{error}");
    assert_eq!(folder.read("out.ptx"), linked);
}

#[test]
fn code_in_lockstep_is_raised_neither_by_link_nor_by_a_probe() {
    let old = ".version 5.0 .target sm_60 .address_size 64 .visible .entry k() { membar.gl; }";
    let folder = Folder::with(&[("old.ptx", old), ("new.ptx", &module(".visible .func probe() {}"))]);
    for command in ["link old.ptx new.ptx", "instrument old.ptx --before membar --call new.ptx:probe"] {
        let (status, _, error) = folder.run(command);
        assert!(status == 1 && error.contains("ptxt link --target sm_"), "{error}");
    }
    assert!(folder.run("link old.ptx new.ptx --target sm_90").1.contains(".target sm_90\n"));
}

#[test]
fn extract_finds_the_module_of_a_dump() {
    let (first, second) =
        (module(".entry both() {} .entry broken() { add; }"), module(".entry both() {} .entry only() {}"));
    let folder = Folder::with(&[("dump.txt", &dump(&[&first, &second]))]);
    let (status, text, _) = folder.run("extract dump.txt -k only");
    assert!(status == 0 && text.contains(".entry only") && !text.contains("both"), "{text}");
    let (status, _, error) = folder.run("extract dump.txt -k both");
    assert!(status == 1 && error.contains("in modules 1 (sm_90), 2 (sm_90)"), "{error}");
    assert_eq!(folder.run("extract dump.txt -k both --module 2").0, 0);
    assert!(folder.run("extract dump.txt -k onyl").2.contains("did you mean `only`?"));
    assert_eq!(folder.run("extract dump.txt").0, 2);
}

#[test]
fn diff_has_the_statuses_of_diff() {
    let old = module(".entry k() { .reg .b32 a; neg.s32 a, 1; }");
    let folder =
        Folder::with(&[("old.ptx", &old), ("new.ptx", &old.replace("a, 1", "a, 2")), ("bad.ptx", "bad")]);
    assert_eq!(
        folder.run_on("diff old.ptx -", &old.replace(" a", " b").replace('\n', "\r\n")),
        success("old.ptx and <stdin> mean the same\n")
    );
    let (status, text, _) = folder.run("diff old.ptx new.ptx --html page.html");
    assert!(status == 1 && text.starts_with("--- old.ptx\n+++ new.ptx\n"), "{text}");
    assert!(text.contains("\n- 4      a: b32 = neg.s32 1\n+   4    a: b32 = neg.s32 2\n"), "{text}");
    assert!(folder.read("page.html").contains("new.ptx"));
    for trouble in ["old.ptx bad.ptx", "missing.ptx old.ptx", "old.ptx new.ptx -k missing"] {
        assert_eq!(folder.run(&format!("diff {trouble}")).0, 2);
    }
}

#[test]
fn diff_tells_the_loads_of_two_parameters_apart() {
    let kernel = |first: &str| {
        let header = ".entry k(.param .u32 x, .param .u32 y) { .reg .b32 a, b;";
        module(&format!("{header} {first} ld.param.u32 b, [y]; neg.s32 b, b; }}"))
    };
    let folder =
        Folder::with(&[("old.ptx", &kernel("ld.param.u32 a, [x]; not.b32 a, a;")), ("new.ptx", &kernel(""))]);
    let text = folder.run("diff old.ptx new.ptx").1;
    assert!(text.contains("modified  -2 +0"), "{text}");
}

#[test]
fn diff_places_each_change_and_sums_them_up() {
    let kernel = |line: u32, number: u32| {
        format!(".entry k() {{ .reg .b32 a;\n.loc 1 {line} 1\nneg.s32 a, {number}; }}\n.file 1 \"src/k.cu\"")
    };
    let old = module(&format!(".global .u32 gone, kept;\n{}", kernel(7, 1)));
    let new = module(&format!(".global .u32 kept;\n\n\n{}", kernel(9, 2)));
    let folder = Folder::with(&[("old.ptx", &old), ("new.ptx", &new)]);
    let summary = "\
change    lines  instructions  symbol
removed   -1 +0                variable gone
modified  -1 +1  1 → 1         kernel k
2 of 3 symbols differ
";
    assert_eq!(folder.run("diff old.ptx new.ptx --summary"), (1, summary.into(), String::new()));
    let text = folder.run("diff old.ptx new.ptx").1;
    assert!(text.contains("\n+   9    a: b32 = neg.s32 2  // k.cu:9\n") && text.ends_with(summary), "{text}");

    let (status, report, _) = folder.run("diff old.ptx new.ptx --json");
    let report: serde_json::Value = report.parse().unwrap();
    let removed = serde_json::json!({
    "change": "removed", "text": "a: b32 = neg.s32 1", "line": 7, "source": { "file": "src/k.cu", "line": 7 },
    });
    assert_eq!((status, &report["ok"], &report["symbols"][1]["lines"][0]), (1, &false.into(), &removed));
    assert_eq!(report["symbols"][0]["lines"][0]["line"], 4);
}

#[cfg(unix)]
mod reduce {
    use std::process::Command;

    use super::{Folder, module};

    /// A folder with `in.ptx`, an `out.ptx` that was there before, and a test whose name a shell would take apart.
    fn with_test(script: &str) -> Folder {
        let input = module(".entry k() { brkpt; membar.gl; } .entry other() { trap; }");
        let folder = Folder::with(&[("in.ptx", &input), ("out.ptx", "earlier")]);
        folder.write_script("a;b", script);
        folder
    }

    const REDUCE: &str = "reduce in.ptx --test ./a;b -o out.ptx";

    #[test]
    fn the_result_is_saved_and_progress_is_shown() {
        let folder = with_test("grep -q brkpt \"$1\"");
        let (status, _, progress) = folder.run(REDUCE);
        assert!(
            status == 0
                && progress.contains(" lines after 3 runs\n")
                && progress.contains("out.ptx: from 4 to "),
            "{progress}"
        );
        let reduced = folder.read("out.ptx");
        assert!(
            reduced.contains("brkpt") && !reduced.contains("membar") && !reduced.contains("trap"),
            "{reduced}"
        );
    }

    #[test]
    fn a_refusal_says_why_and_leaves_the_output_alone() {
        for (script, flags, expected) in [
            (
                "echo no such tool >&2; exit 3",
                "",
                "fails on the input: it ends with exit status: 3, and says: no such tool",
            ),
            ("true", "", "passes on an empty module"),
            ("sleep 60", " --timeout 0.05", "still running after 50ms"),
        ] {
            let folder = with_test(script);
            let (status, _, error) = folder.run(&format!("{REDUCE}{flags}"));
            assert!(status == 1 && error.contains(expected), "{error}");
            assert_eq!(folder.read("out.ptx"), "earlier");
        }
        assert!(with_test("").run("reduce in.ptx --test a;b -o out.ptx").2.contains("write `./a;b`"));
        let folder = with_test("");
        assert!(folder.run(&REDUCE.replace("a;b", "script")).2.contains("chmod +x"));
        let with_crlf =
            Command::new("sh").args(["-c", r"printf '#!/bin/sh\r\n' >'a;b'"]).current_dir(&folder.0).status();
        assert!(with_crlf.unwrap().success() && folder.run(REDUCE).2.contains("ends in CRLF"));
    }

    #[test]
    fn an_interrupt_leaves_the_best_so_far() {
        let folder = with_test(
            "grep -q brkpt \"$1\" || exit 1\ngrep -q membar \"$1\" && exit\nkill -INT $PPID; sleep 60",
        );
        let (status, _, error) = folder.run(REDUCE);
        assert!(status == 1 && error.contains("interrupted"), "{error}");
        let best = folder.read("out.ptx");
        assert!(best.contains("membar") && !best.contains("trap"), "{best}");
    }
}
