//! `ptxt instrument`

use serde_json::{Value, json};

use crate::Folder;

const KERNEL: &str = ".version 8.0
.target sm_80
.address_size 64
.file 1 \"odd.cu\"
.visible .entry odd(.param .u64 out) {
    .reg .b32 %r; .reg .b64 %a; .reg .pred %p;
    mov.u32 %r, %tid.x;
    setp.lt.u32 %p, %r, 35;
    .loc 1 7 3
    @!%p bra DONE;
    ld.param.u64 %a, [out];
    .loc 1 8 5
    red.global.add.u32 [%a], %r;
DONE:
    ret;
}
.visible .entry other() { ret; }
";

const PROBE: &str = ".version 7.0 .target sm_70 .address_size 64
.global .u64 calls;
.visible .func tick() { red.global.add.u64 [calls], 1; }
.visible .func (.reg .b32 y) giving() { mov.b32 y, 1; }
";

#[test]
fn counts_come_with_a_map_of_their_lines() {
    let folder = Folder::with(&[("in.ptx", KERNEL), ("probe.ptx", PROBE)]);
    let flags = "--blocks --branches --memory --capacity 2 --before red --call probe.ptx:tick -k odd";
    assert_eq!(
        folder.run(&format!("instrument in.ptx {flags} --map map.json -o out.ptx")),
        (0, "".into(), "".into())
    );
    let (status, _, errors) = folder.run("run out.ptx -k odd --grid 1 --block 40 --arg u32[1] --out results");
    assert_eq!(status, 0, "{errors}");
    let words = |name: &str| -> Vec<u64> {
        let bytes = std::fs::read(folder.0.path().join(format!("results/{name}.bin"))).unwrap();
        bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
    };
    assert_eq!(words("ptxt_block_counts"), [2, 40, 2, 35, 2, 40]);
    assert_eq!(words("ptxt_branch_counts"), [2, 40, 35, 1]);
    assert_eq!((words("ptxt_trace")[0], words("calls")[0]), (35, 35));

    let map: Value = folder.read("map.json").parse().unwrap();
    let branch = json!({"function": "odd", "opcode": "bra", "line": 10, "source": {"file": "odd.cu", "line": 7, "column": 3}});
    assert_eq!([&map["format"], &map["format_version"]], [&json!("ptxt-instrument"), &json!(1)]);
    assert_eq!(map["branches"]["sites"], json!([branch]));
    let access = &map["memory"]["sites"][0];
    assert_eq!(
        [&access["source"]["line"], &access["space"], &access["size_bytes"]],
        [&json!(8), &json!("global"), &json!(4)]
    );
}

#[test]
fn mistakes_are_named_and_leave_the_output_alone() {
    let folder = Folder::with(&[("in.ptx", KERNEL), ("probe.ptx", PROBE), ("out.ptx", "old")]);
    folder.run("instrument in.ptx --blocks -o once.ptx");
    for (arguments, status, message) in [
        ("in.ptx", 2, "--blocks"),
        ("in.ptx --before ld", 2, "--call"),
        ("in.ptx --before ld --call probe.ptx:tock", 1, "tick"),
        ("in.ptx --before ld --call probe.ptx:giving", 1, "returns nothing"),
        ("in.ptx --before ld --call other", 1, "must be a `.func`"),
        ("once.ptx --blocks", 1, "already has `ptxt_block_counts`"),
    ] {
        let (found, _, errors) = folder.run(&format!("instrument {arguments} -o out.ptx"));
        assert!(found == status && errors.contains(message), "{arguments}: {errors}");
        assert_eq!(folder.read("out.ptx"), "old");
    }
    let (status, _, warnings) = folder.run("instrument in.ptx --memory=tex");
    assert!(status == 0 && warnings.contains("nothing to instrument matches `tex`"), "{warnings}");
}

/// The first line of what running the instrumented kernel `k` prints, with single spaces.
fn first_result(body: &str, flags: &str) -> String {
    let folder = Folder::with(&[("in.ptx", &format!("{}{body}", crate::HEADER))]);
    let (status, _, errors) = folder.run(&format!("instrument in.ptx {flags} -o out.ptx"));
    assert_eq!(status, 0, "{errors}");
    let (status, results, errors) = folder.run("run out.ptx");
    assert_eq!(status, 0, "{errors}");
    results.lines().next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_pattern_finds_a_state_space_however_it_is_written() {
    let body = ".global .u32 calls; .func tick() { red.global.add.u32 [calls], 1; }
        .entry k() {
            .shared .u32 s; .reg .b32 r;
            st.shared.u32 [s], 1; st.shared::cta.u32 [s], 1; st.volatile.shared.u32 [s], 1;
            st.relaxed.cta.shared::cta.u32 [s], 1; ld.shared.u32 r, [s]; ld.global.u32 r, [calls];
        }";
    for (pattern, count) in [("st.shared", 4), ("*.shared", 5), ("st.shared::cta", 2), ("st.volatile", 1)] {
        let counted = first_result(body, &format!("--before {pattern} --call tick"));
        assert_eq!(counted, format!("calls u32[1] {count}"), "{pattern}");
    }
}

#[test]
fn a_function_that_the_probe_calls_too_is_instrumented_for_the_kernel() {
    let body = ".global .u32 sum;
        .func add(.param .b32 n) { .reg .b32 r; ld.param.b32 r, [n]; red.global.add.u32 [sum], r; }
        .func tick() { .param .b32 n; st.param.b32 [n], 1; call add, (n); }
        .entry k() { .param .b32 n; st.param.b32 [n], 10; call add, (n); st.param.b32 [n], 20; call add, (n); }";
    assert_eq!(first_result(body, "--before red --call tick"), "sum u32[1] 32");

    let stateful =
        format!("{}{}", crate::HEADER, body.replace(".reg .b32 r;", ".reg .b32 r; .shared .u32 s;"));
    let (status, _, errors) = Folder::with(&[]).run_on("instrument - --before red --call tick", &stateful);
    assert!(
        status == 1 && errors.contains("both the probe and the code to instrument use `add`"),
        "{errors}"
    );
}

#[test]
fn a_chosen_kernel_takes_along_what_it_may_call_through_a_pointer() {
    let text = format!(
        "{}.func far() {{ membar.gl; }} .global .u64 slot;
        .entry set() {{ .reg .b64 a; mov.u64 a, far; st.global.u64 [slot], a; }}
        .entry k() {{ .reg .b64 a; ld.global.u64 a, [slot]; p: .callprototype _ (); call a, (), p; }}",
        crate::HEADER
    );
    let folder = Folder::with(&[("in.ptx", &text)]);
    let (status, _, errors) = folder.run("instrument in.ptx --blocks -k k --map map.json");
    assert_eq!(status, 0, "{errors}");
    let map: Value = serde_json::from_str(&folder.read("map.json")).unwrap();
    let functions: Vec<_> =
        map["blocks"]["sites"].as_array().unwrap().iter().map(|site| &site["function"]).collect();
    assert_eq!(functions, ["far", "k"]);
}
