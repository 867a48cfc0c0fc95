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
