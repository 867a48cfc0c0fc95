//! `--sanitize`, and the flags of `ptxt run` for Hopper.

use serde_json::{Value, json};

use crate::Folder;

const RUN: &str = "run reverse.ptx --launch reverse.json --sanitize";

#[test]
fn a_race_is_status_1_as_text_and_as_json_and_its_cure_is_status_0() {
    let folder = Folder::copy_of("examples/kernels");
    let (status, text, error) = folder.run(RUN);
    assert!(status == 1 && text.ends_with("the sanitizer has 1 finding\n"), "{text}");
    assert!(error.contains("at reverse.cu:4:5") && error.contains("at reverse.cu:5:5"), "{error}");

    let (status, text, error) = folder.run(&format!("{RUN} --json --schedule 3"));
    let report: Value = serde_json::from_str(&text).unwrap();
    let finding = &report["findings"][0];
    assert_eq!((status, &*error, &report["format"]), (1, "", &json!("ptxt-sanitize")));
    assert_eq!((&finding["kind"], &finding["count"]), (&json!("data-race"), &json!(64)));
    let mut lines = [0, 1].map(|end| finding["accesses"][end]["source"]["line"].as_u64().unwrap());
    lines.sort();
    assert_eq!(lines, [4, 5]);

    let cured = folder.read("reverse.ptx").replace("ld.shared", "bar.sync 0; ld.shared");
    let (status, text, _) = folder.run_on("run - --launch reverse.json --sanitize", &cured);
    assert!(status == 0 && text.ends_with("the sanitizer found nothing\n"), "{text}");
}

#[test]
fn a_print_marks_both_ends_of_a_race() {
    let (_, text, _) = Folder::copy_of("examples/kernels").run(&RUN.replace("run", "print"));
    let marked: Vec<_> = text.lines().filter(|line| line.contains("data race #1")).collect();
    assert!(
        matches!(marked[..], [one, other] if one.contains("st.shared") && other.contains("ld.shared")),
        "{text}"
    );
}

#[test]
fn a_cluster_comes_from_its_flag() {
    let kernel = ".version 8.0 .target sm_90 .address_size 64 .entry k(.param .u64 out) { .reg .b32 r, b; .reg .b64 a;
        ld.param.u64 a, [out]; mov.u32 b, %ctaid.x; mad.wide.u32 a, b, 4, a; mov.u32 r, %cluster_ctarank; st.u32 [a], r; }";
    let folder = Folder::with(&[("k.ptx", kernel)]);
    assert!(folder.run("run k.ptx --grid 4 --cluster 2 --arg u32[4]").1.contains("0 1 0 1"));
    assert!(folder.run("run k.ptx --grid 3 --cluster 2 --arg u32[4]").2.contains("`cluster`"));
}

#[test]
fn a_mistake_in_a_tensor_map_names_its_key() {
    let folder = Folder::with(&[(
        "k.ptx",
        ".version 8.3 .target sm_90 .address_size 64 .entry k(.param .align 64 .b8 map[128]) {}",
    )]);
    for (keys, message) in [
        ("box=64,8 dims=64,64", ""),
        ("dims=64x64", "map's `dims`"),
        ("dims=64 box=8 box=8", "`box` is given twice"),
    ] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_ptxt"));
        command.current_dir(folder.0.path()).args([
            "run",
            "k.ptx",
            "--arg",
            &format!("tensor_map:f16[4096] {keys}"),
        ]);
        let output = command.output().unwrap();
        assert_eq!(output.status.success(), message.is_empty(), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
}
