//! The promise of `format_version` 1, held against the files of `tests/cli_data/version-1`, which never change.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Folder, success};

/// Each stored report, and the command that writes it as `new.json`.
const REPORTS: [(&str, &str); 5] = [
    ("check.json", "check mistake.ptx --json -o new.json"),
    ("stats.json", "stats module.ptx --json -o new.json"),
    ("analyze.json", "analyze module.ptx --json -o new.json"),
    ("diff.json", "diff module.ptx echo.ptx --json -o new.json"),
    (
        "instrument.json",
        "instrument module.ptx --blocks --branches --memory --before st --call probe --map new.json",
    ),
];

fn folder() -> Folder {
    Folder::copy_of("tests/cli_data/version-1")
}

/// A stored report, and what its command writes today.
fn old_and_new((file, command): (&str, &str)) -> [Value; 2] {
    let folder = folder();
    folder.run(command);
    [file, "new.json"].map(|file| folder.read(file).parse().unwrap())
}

/// The keys that lead to each value, with the type of that. All the elements of a list have one path.
fn shape(value: &Value) -> BTreeSet<(Vec<&str>, &'static str)> {
    let (ty, parts): (_, Vec<_>) = match value {
        Value::Null => ("null", Vec::new()),
        Value::Bool(_) => ("boolean", Vec::new()),
        Value::Number(_) => ("number", Vec::new()),
        Value::String(_) => ("string", Vec::new()),
        Value::Array(elements) => ("list", elements.iter().map(|element| ("[]", element)).collect()),
        Value::Object(members) => ("object", members.iter().map(|(key, it)| (key.as_str(), it)).collect()),
    };
    let below = parts.into_iter().flat_map(|(key, part)| {
        shape(part).into_iter().map(move |(path, ty)| ([&[key], &path[..]].concat(), ty))
    });
    below.chain([(Vec::new(), ty)]).collect()
}

#[test]
fn every_stored_key_is_still_written_with_its_type() {
    for report in REPORTS {
        let [old, new] = old_and_new(report);
        assert_eq!([&new["format"], &new["format_version"]], [&old["format"], &1.into()]);
        let (old, new) = (shape(&old), shape(&new));
        let lost: Vec<_> = old
            .iter()
            .filter(|(path, ty)| !new.iter().any(|now| now.0 == *path && [now.1, "null"].contains(ty)))
            .collect();
        assert!(lost.is_empty(), "{} loses {lost:?}", report.0);
    }
}

#[test]
fn every_key_is_documented() {
    // Under these of `stats`, the keys are words of PTX.
    const TALLIES: [&str; 4] = ["variables", "memory", "registers", "instruction_mix"];
    for report in REPORTS {
        let [_, new] = old_and_new(report);
        for (path, _) in shape(&new) {
            match path[..] {
                [] | [.., "[]"] => {}
                [.., tally, _] if report.0 == "stats.json" && TALLIES.contains(&tally) => {}
                [.., key] => {
                    assert!(include_str!("../../docs/json.md").contains(&format!("`{key}`")), "{path:?}")
                }
            }
        }
    }
}

#[test]
fn a_stored_launch_file_means_what_it_did() {
    let results = "\
text    u8[8]   97 98 99 100 65 65 .. (65 to 100)
filled  s16[2]  -1 -1
random  f32[4]  -0.5 -2.0 1.75 0.25
the results are as expected
";
    assert_eq!(folder().run("run echo.ptx --launch launch.json"), success(results));
    assert_eq!(folder().run("run echo.ptx --launch launch.json --bench"), success("out  f32[2]  inf 2.5\n"));
}

#[test]
fn every_command_reads_ir_text_or_says_that_it_needs_ptx() {
    let folder = folder();
    for line in [
        "check",
        "opt",
        "opt -O",
        "stats",
        "analyze",
        "view",
        "print --dot",
        "link",
        "extract -k main",
        "instrument --blocks",
        "diff module.ir",
    ] {
        let (code, _, report) = folder.run(&format!("{line} module.ir"));
        assert_eq!(code, 0, "{line}: {report}");
    }
    for command in ["fmt", "tree", "expand"] {
        let (code, _, report) = folder.run(&format!("{command} module.ir"));
        assert!(code == 1 && report.contains("this is IR text"), "{command}: {report}");
    }
}
