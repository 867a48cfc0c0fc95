//! `--ptxas`, with the stand-ins of `tests/cli_data/cuda`.
#![cfg(unix)]

use crate::Folder;

const SAXPY: &str = include_str!("../../examples/kernels/saxpy.ptx");

fn with_tools() -> Folder {
    let folder = Folder::with(&[("saxpy.ptx", SAXPY), ("page.html", "earlier")]);
    folder.write_script("ptxas", include_str!("../cli_data/cuda/ptxas"));
    folder.write_script("nvdisasm", include_str!("../cli_data/cuda/nvdisasm"));
    folder
}

#[test]
fn analyze_takes_registers_and_spills_from_ptxas() {
    let folder = with_tools();
    folder.write_script("nvdisasm", "exit 1");
    let (status, text, _) =
        folder.run("analyze saxpy.ptx --block 256 --ptxas --cuda-bin . --ptxas-arch sm_86");
    let spills = "spills     20 bytes of spill stores, 16 of spill loads, 24 bytes of stack";
    for part in ["registers  48 (from ptxas)", spills, "83% on sm_86: 40 of 48 warps"] {
        assert!(status == 0 && text.contains(part), "{text}");
    }
    let report: serde_json::Value =
        folder.run("analyze saxpy.ptx --ptxas --cuda-bin . --json").1.parse().unwrap();
    let usage = serde_json::json!({ "registers": 48, "stack_bytes": 24, "spill_store_bytes": 20, "spill_load_bytes": 16 });
    assert_eq!(report["functions"][0]["ptxas"], usage);
}

#[test]
fn the_page_has_the_code_of_the_last_version_as_text() {
    let folder = with_tools();
    assert_eq!(folder.run("view saxpy.ptx --sass --cuda-bin . -p convert-ifs -o page.html").0, 0);
    let page = folder.read("page.html");
    assert!(
        page.contains("FMA.RN.F32 &lt;R1&gt;</a>") && page.contains("48 registers") && !page.contains("NOP")
    );
}

#[test]
fn ptxas_gets_its_arguments_and_its_messages_point_at_the_input() {
    let folder = with_tools();
    let complaint = r#"for word; do input=${flag-} flag=${output-} output=$word; done
        echo "ptxas $input, line $(grep -n fma "$input" | cut -d: -f1); error   : no $2 with $4" >&2; exit 255"#;
    folder.write_script("ptxas", complaint);
    let (status, _, error) = folder.run("analyze saxpy.ptx --ptxas --cuda-bin . --ptxas-arg -O1;x");
    let line = 1 + SAXPY.lines().position(|line| line.contains("fma")).unwrap();
    assert!(status == 1 && error.contains("ptxas: no -arch=sm_80 with -O1;x"), "{error}");
    assert!(error.contains(&format!("saxpy.ptx:{line}:")), "{error}");
}

#[test]
fn a_program_that_is_missing_or_fails_is_named_and_leaves_the_page() {
    for (program, script, message) in [
        (
            "ptxas",
            "echo out of memory >&2; exit 3",
            "ptxas ends with exit status: 3, and says: out of memory",
        ),
        ("ptxas", "true", "ptxas reports on none of the kernels"),
        ("nvdisasm", "echo 'nvdisasm fatal   : too new' >&2; exit 1", "nvdisasm: too new"),
        ("nvdisasm", "echo nonsense", "nvdisasm lists none of the functions"),
    ] {
        let folder = with_tools();
        folder.write_script(program, script);
        let (status, _, error) = folder.run("view saxpy.ptx --ptxas --cuda-bin . -o page.html");
        assert!(status == 1 && error.contains(message), "{error}");
        assert_eq!(folder.read("page.html"), "earlier");
    }
    let (status, _, error) = with_tools().run("view saxpy.ptx --ptxas --cuda-bin none -o page.html");
    assert!(
        status == 1 && error.contains("cannot run `none/ptxas`") && error.contains("CUDA toolkit"),
        "{error}"
    );
}

#[test]
fn the_occupancy_of_the_page_is_that_of_the_real_registers() {
    let (status, page, _) =
        with_tools().run("view saxpy.ptx --block 256 --ptxas --cuda-bin . --ptxas-arch sm_86 -o -");
    assert!(
        status == 0 && page.contains("occupancy 83%") && page.contains("ptxas has allocated 48 registers")
    );
}
