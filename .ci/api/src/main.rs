//! Lists the public items of a crate, one on each line, from the JSON that rustdoc wrote.

use std::collections::{BTreeSet, HashSet};

/// Auto traits that no user names. `Send` and `Sync` stay: a type that loses one breaks its users.
const UNNAMED: [&str; 5] = ["Freeze", "Unpin", "UnsafeUnpin", "UnwindSafe", "StructuralPartialEq"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: ptxt-api RUSTDOC_JSON")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let lines: Vec<_> = api.items().map(|item| (item, item.to_string())).collect();

    let implemented = |line: &str| Some(line.strip_prefix("impl")?.split_once(" for ")?.0.to_owned());
    let trait_impls: HashSet<_> =
        lines.iter().filter(|(_, line)| implemented(line).is_some()).map(|(item, _)| item.id()).collect();
    let kept = lines.iter().filter(|(item, line)| match implemented(line) {
        Some(name) => !UNNAMED.iter().any(|unnamed| name.ends_with(unnamed)),
        // That a trait is implemented implies its methods.
        None if item.parent_id().is_some_and(|parent| trait_impls.contains(&parent)) => {
            line.starts_with("pub type")
        }
        None => true,
    });
    for line in kept.map(|(_, line)| line).collect::<BTreeSet<_>>() {
        println!("{line}");
    }
    Ok(())
}
