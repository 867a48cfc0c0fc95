//! `ptxt analyze`

use serde_json::{Value, json};

use crate::{Folder, HEADER, assert_matches_file};

const TRANSPOSE: &str = include_str!("../../examples/kernels/transpose.ptx");

fn folder() -> Folder {
    Folder::with(&[("transpose.ptx", TRANSPOSE)])
}

/// The lints of each function.
fn lints(report: &str) -> Value {
    let report: Value = serde_json::from_str(report).unwrap();
    let of = |func: &Value| {
        func["findings"].as_array().unwrap().iter().map(|it| it["lint"].clone()).collect::<Value>()
    };
    report["functions"].as_array().unwrap().iter().map(of).collect()
}

#[test]
fn only_the_padded_transpose_is_clean() {
    for block in ["", " --block 32,8"] {
        let (status, report, messages) = folder().run(&format!("analyze transpose.ptx --json{block}"));
        assert_eq!((status, messages.as_str()), (0, ""));
        assert_eq!(lints(&report), json!([["uncoalesced"], ["bank-conflict"], []]));
    }
}

#[test]
fn the_report_and_its_warnings_point_at_lines() {
    let (status, report, messages) = folder().run("analyze transpose.ptx --block 32,8");
    assert_eq!(status, 0);
    // The estimate is not what this test is about.
    let lines = report.lines().filter(|line| !line.contains("registers") && !line.contains(" from "));
    assert_matches_file(
        &(lines.map(|line| format!("{line}\n")).collect::<String>() + &messages),
        "analyze.txt",
    );
}

#[test]
fn json_has_the_figures() {
    let report: Value =
        serde_json::from_str(&folder().run("analyze transpose.ptx --json -k *tiled").1).unwrap();
    assert_eq!((&report["format"], &report["format_version"]), (&json!("ptxt-analyze"), &json!(1)));
    let remarks = report["functions"][0]["remarks"].as_array().unwrap();
    let load = remarks.iter().rfind(|remark| remark["measure"] == "bank-ways").unwrap();
    assert_eq!(load["cost"], json!({ "least": 32, "most": 32, "ideal": 1 }));
    assert_eq!(load["source"], json!({ "file": "transpose.cu", "line": 16 }));
    assert!(
        TRANSPOSE.lines().nth(load["line"].as_u64().unwrap() as usize - 1).unwrap().contains("ld.shared")
    );
}

#[test]
fn occupancy_says_what_limits_it_and_what_it_assumes() {
    let run = |flags: &str| folder().run(&format!("analyze transpose.ptx -k *tiled {flags}")).1;
    let (guessed, given) = (run("-j1"), run("--block 32,4 --shared-bytes 40000"));
    assert!(guessed.contains("100% on sm_80") && guessed.contains("256 threads (a guess)"), "{guessed}");
    assert!(
        given.contains("19% on sm_80: 12 of 64 warps per SM in 3 blocks, limited by shared memory"),
        "{given}"
    );
    assert!(given.contains("128 threads, ") && given.contains("4096 static + 40000 dynamic"), "{given}");
    assert!(run("--shared-bytes 200000").contains("no block fits an SM, for lack of shared memory"));
    let report: Value = run("--block 32 --json").parse().unwrap();
    let occupancy = &report["functions"][0]["occupancy"];
    assert_eq!(occupancy["limited_by"], json!(["shared_memory", "blocks"]));
    assert_eq!((&occupancy["warps"], &occupancy["limits"]["barriers"]), (&json!(32), &Value::Null));
}

#[test]
fn deny_fails_only_on_its_lints() {
    let run = |flags: &str| folder().run(&format!("analyze transpose.ptx {flags}"));
    let (status, _, messages) = run("--deny bank-conflict");
    assert!(
        status == 1
            && messages.contains("error: transpose.cu:16")
            && messages.contains("warning: transpose.cu:5")
    );
    assert_eq!(run("--deny divergent-barrier").0, 0);
    assert_eq!(run("--deny all -k *padded").0, 0);
    assert_eq!(run("--deny all --json").0, 1);
    let (status, _, messages) = run("--deny uncoalesed");
    assert!(status == 2 && messages.contains("did you mean `uncoalesced`?"), "{messages}");
}

#[test]
fn a_block_or_a_kernel_that_cannot_be_is_refused() {
    for (flags, message) in [("--block 64,32", "at most 1024"), ("-k gemm", "gemm")] {
        let (status, report, messages) = folder().run(&format!("analyze transpose.ptx {flags}"));
        assert!(status == 1 && report.is_empty() && messages.contains(message), "{messages}");
    }
}

#[test]
fn a_barrier_needs_the_threads_that_it_waits_for() {
    let kernel = |name: &str, limit: u32, barrier: &str| {
        format!(
            ".entry {name}() {{ .reg .pred p; .reg .b32 t;
            mov.u32 t, %tid.x; setp.lt.u32 p, t, {limit}; @p {barrier}; }}\n"
        )
    };
    let kernels = [
        ("a", 64, "bar.sync 0"),
        ("b", 64, "bar.sync 1, 64"),
        ("c", 48, "bar.sync 1, 64"),
        ("d", 128, "bar.sync 0"),
    ];
    let text =
        HEADER.to_owned() + &kernels.map(|(name, limit, barrier)| kernel(name, limit, barrier)).concat();
    let (_, report, _) = folder().run_on("analyze - --json --block 128", &text);
    assert_eq!(lints(&report), json!([["divergent-barrier"], [], ["divergent-barrier"], []]));
}

#[test]
fn a_guard_is_no_divergent_branch() {
    let text = HEADER.to_owned()
        + ".entry k(.param .u64 out) { .reg .pred p; .reg .b32 t; .reg .b64 a;
        ld.param.u64 a, [out]; mov.u32 t, %tid.x; setp.lt.u32 p, t, 5;
        @p st.global.u32 [a], 1; @!p add.u32 t, t, 1;
        @p bra A; st.global.u32 [a], t; A: @p exit; st.global.u32 [a], 2; }";
    let (_, report, _) = folder().run_on("analyze -", &text);
    assert!(report.contains("branches   2 divergent\n  guards     2 predicated"), "{report}");
    let report: Value = folder().run_on("analyze - --json", &text).1.parse().unwrap();
    let remarks = report["functions"][0]["remarks"].as_array().unwrap().iter();
    let topics = remarks.filter(|it| it["uniform_in"] == "nowhere").map(|it| it["topic"].clone());
    assert_eq!(topics.collect::<Value>(), json!(["guard", "guard", "branch", "branch"]));
}

#[test]
fn overlays_say_which_block_they_assume() {
    let page = |flags: &str| folder().run(&format!("view transpose.ptx -k *tiled {flags}")).1;
    assert!(page("-j1").contains("The analysis assumes blockDim.x is a multiple of 32"));
    let page = page("--block 32");
    assert_eq!(page.matches("The analysis assumes blockDim = (32, 1, 1)").count(), 1);
    assert!(page.contains("occupancy 50% with 32 threads, limited by shared memory and blocks"));
}

#[test]
fn an_unknown_stride_is_not_summed_up_as_nearly_coalesced() {
    let text = ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u64 base, .param .u32 stride) {
        .reg .b32 t, s; .reg .b64 p;
        ld.param.u64 p, [base]; ld.param.u32 s, [stride]; mov.u32 t, %tid.x;
        mad.wide.u32 p, t, s, p; st.global.u32 [p], t; }";
    let (_, report, _) = Folder::with(&[("k.ptx", text)]).run("analyze k.ptx --block 32");
    assert!(report.contains("up to 32 sectors") && report.contains("1 unknown"), "{report}");
}
