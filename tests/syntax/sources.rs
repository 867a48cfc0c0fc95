//! Files as editors, shells and `cuobjdump` leave them, and files that ptxt writes.

use std::fs;

use ptxt::syntax::{expand, format, parse_ptx};
use ptxt::{Source, write_file};

const CLEAN: &str = ".version 8.8\n.target sm_90\n// A note.\n.entry k()\n{\n\tmov.u32 %r1, 1 + 1;\n}\n";

fn banner(kind: &str) -> String {
    format!("\nFatbin {kind} code:\n================\narch = sm_90\ncompressed\nptxasOptions = \n")
}

/// The ways to save `text`, each with how many lines it puts before it.
fn saved(text: &str) -> Vec<(Vec<u8>, usize)> {
    let windows = text.replace('\n', "\r\n");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{windows}").encode_utf16().flat_map(bytes).collect();
    vec![
        (windows.clone().into(), 0),
        (utf16(u16::to_le_bytes), 0),
        (utf16(u16::to_be_bytes), 0),
        (format!("\u{feff}\u{feff}{text}").into(), 0),
        (format!("{text}\0\n\0").into(), 0),
        (text.trim_end().into(), 0),
        (text.replace("1 + 1", "1\u{a0}+\u{2003}1").replace('\t', "\x0c\u{a0}").into(), 0),
        (format!("{}{text}{}", banner("ptx"), banner("elf")).into(), 6),
        (
            format!("\nmember a.a:b.o:\n{}{}{text}", banner("elf"), banner("ptx"))
                .replace('\n', "\r\n")
                .into(),
            14,
        ),
    ]
}

#[test]
fn the_way_of_saving_changes_no_output() {
    let outputs =
        |text| (parse_ptx(text).unwrap().to_string(), format(text).unwrap(), expand(text, &[]).unwrap());
    let sources: Vec<_> = saved(CLEAN).into_iter().map(|(bytes, _)| Source::from_bytes("a", bytes)).collect();
    for source in &sources {
        assert_eq!(outputs(source.text()), outputs(CLEAN), "{:?}", source.text());
    }
}

#[test]
fn the_way_of_saving_changes_no_line_number() {
    for (bytes, lines_before) in saved(&CLEAN.replace("%r1,", "%r1")) {
        let error = parse_ptx(Source::from_bytes("a", bytes).text()).unwrap_err();
        assert_eq!(error.line_column_of(0).unwrap().0, lines_before + 6, "{error}");
    }
}

#[test]
fn strings_come_out_in_ascii() {
    let source = Source::from_bytes("a", b"// caf\xe9\n.file 1 \"C:\\new\\\xc3\xa9\"".as_slice());
    let expected = ".file 1 \"C:\\new\\\\303\\251\"\n";
    assert_eq!(parse_ptx(source.text()).unwrap().to_string(), expected);
    assert!(format(source.text()).unwrap().ends_with(expected));
}

#[test]
fn a_nul_before_the_end_is_an_error() {
    assert!(
        parse_ptx(".version 8.8\0.target sm_90").unwrap_err().to_string().starts_with("1:13: error: stray")
    );
}

#[test]
fn carriage_returns_alone_do_not_hide_the_code() {
    assert!(parse_ptx(&CLEAN.replace('\n', "\r")).unwrap_err().to_string().contains("LF or CRLF"));
}

#[test]
fn a_dump_is_a_list_of_modules_that_keep_their_lines() {
    let dump =
        Source::new("dump", [&banner("ptx"), CLEAN, &banner("elf"), &banner("ptx"), "\n  oops"].concat());
    assert!(dump.is_dump());
    assert!(
        parse_ptx(dump.text()).unwrap_err().to_string().contains("2 modules (pick one with `--module N`")
    );
    assert_eq!(
        dump.modules().map(|module| module.text().to_owned()).collect::<Vec<_>>(),
        [&format!("{CLEAN}\n"), "\n  oops"]
    );
    let second = dump.module(2).unwrap();
    assert!(
        parse_ptx(second.text()).unwrap_err().with_source(&second).to_string().starts_with("dump:27:3: ")
    );
    for missing in [0, 3] {
        assert!(dump.module(missing).unwrap_err().to_string().ends_with("holds modules 1 to 2"));
    }
    let plain = Source::new("plain", CLEAN);
    assert_eq!((plain.is_dump(), plain.modules().len(), plain.module(1).unwrap().text()), (false, 1, CLEAN));
}

#[test]
fn columns_count_characters_on_lines_of_any_length() {
    let source = Source::new("a", format!("{}{}x", "\n".repeat(5000), "é".repeat(9000)));
    assert_eq!(
        [0, 5000, 23_000, u32::MAX].map(|at| source.line_column(at)),
        [(1, 1), (5001, 1), (5001, 9001), (5001, 9002)]
    );
}

#[test]
fn a_failed_write_names_the_file_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().join("missing/out.ptx"), folder.path().into()] {
        assert!(write_file(&path, b"text").unwrap_err().to_string().contains(path.to_str().unwrap()));
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
#[cfg(unix)]
fn writing_follows_links_and_keeps_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [file, link, ordinary] = ["file", "link", "ordinary"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    symlink("file", &link).unwrap();
    fs::write(&ordinary, "").unwrap();

    write_file(&link, b"first and longer").unwrap();
    assert_eq!(mode(&file), mode(&ordinary));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o741)).unwrap();
    write_file(&link, b"second").unwrap();
    assert_eq!(
        (fs::read_to_string(&file).unwrap().as_str(), mode(&file), link.is_symlink()),
        ("second", 0o741, true)
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}
