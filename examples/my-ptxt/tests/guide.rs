//! The guide shows this crate as it is, and its commands do what it says.

#![expect(clippy::disallowed_methods, reason = "the list in clippy.toml is for the command")]

use std::path::Path;
use std::process::Command;

const GUIDE: &str = include_str!("../../../docs/writing-a-pass.md");

#[test]
fn the_guide_shows_the_source() {
    let (program, test) = include_str!("../src/main.rs").split_once("\n#[test]").unwrap();
    assert!(GUIDE.contains(program) && GUIDE.contains(test));
}

#[test]
fn the_commands_of_the_guide_work() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("my-ptxt");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("unpack.ptx"), include_str!("../../kernels/unpack.ptx")).unwrap();
    let mut shown = String::new();
    for line in GUIDE.lines().filter_map(|line| line.strip_prefix("cargo run -- ")) {
        let words = line.split_whitespace().take_while(|&word| word != "#");
        let done =
            Command::new(env!("CARGO_BIN_EXE_my-ptxt")).args(words).current_dir(&folder).output().unwrap();
        shown.extend([done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap()));
        assert!(done.status.success(), "{line}\n{shown}");
    }
    for expected in ["Turn a shift and a mask", "bfe.u32", "unpack: the same"] {
        assert!(shown.contains(expected), "{expected}\n{shown}");
    }
    assert!(
        std::fs::read_to_string(folder.join("page.html"))
            .unwrap()
            .contains("How many bytes each access moves")
    );
}
