//! `print` and `view` with `--launch` or `--auto`.

use crate::Folder;

/// The line of a print that has `code`.
fn line<'t>(text: &'t str, code: &str) -> &'t str {
    text.lines().find(|line| line.contains(code)).unwrap()
}

#[test]
fn a_print_says_what_a_launch_did_and_still_reads_back() {
    let folder = Folder::copy_of("examples/kernels");
    assert_eq!(folder.run("print saxpy.ptx --launch saxpy.json -o saxpy.ir").0, 0);
    let text = folder.read("saxpy.ir");
    assert!(line(&text, "st.global").ends_with("  // 32×; store: 4 sectors"), "{text}");
    assert_eq!(folder.run("diff saxpy.ptx saxpy.ir").0, 0);

    // The launch follows a pass that changes the grid.
    let (status, text, error) =
        folder.run("print saxpy.ptx --launch saxpy.json -p coarsen-threads{factor=2}");
    assert!(status == 0 && line(&text, "ld.param").ends_with("// 16×"), "{text}{error}");
}

#[test]
fn made_up_launches_find_a_bank_conflict() {
    let (status, text, _) = Folder::copy_of("examples/kernels").run("print transpose.ptx -k *tiled --auto");
    assert!(status == 0 && line(&text, "ld.shared").contains("-way bank conflict"), "{text}");
}

#[test]
fn a_run_that_fails_is_reported_and_leaves_no_page() {
    let folder = Folder::copy_of("examples/kernels");
    let (status, _, error) = folder.run("view saxpy.ptx --launch saxpy.json --step-limit 9 -o page.html");
    assert!(status == 1 && error.contains("`--step-limit` allows more"), "{error}");
    assert!(!folder.0.path().join("page.html").exists());
    assert!(folder.run("view saxpy.ptx --launch saxpy.json -o saxpy.json").2.contains("would replace"));
    assert_eq!(folder.run("view saxpy.ptx --launch saxpy.json --auto -o page.html").0, 2);

    let (status, _, error) =
        folder.run_on("print - --auto", ".version 8.0 .target sm_80 .entry k() { trap; }");
    assert!(status == 1 && error.contains("no launch could be made up for `k`"), "{error}");
}
