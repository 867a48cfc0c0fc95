//! Reads what `nvdisasm -c -gp` prints:
//!
//! ```text
//!         .type           kernel,@function
//! kernel:
//! .text.kernel:
//!     //## File ".nv_debug_ptx_txt", line 63
//!         /*0000*/                   MOV R1, c[0x0][0x28] ;
//! .L_x_0:
//! ```

use rustc_hash::FxHashMap;

use super::Lifted;
use crate::analysis::SassLine;
use crate::ir::Func;

pub(super) fn read(text: &str, lifted: &Lifted<'_>) -> FxHashMap<Func, Vec<SassLine>> {
    let mut listings = FxHashMap::<Func, Vec<SassLine>>::default();
    let func_named = |name: &str| lifted.funcs.get(name).copied();
    // The function that has the section, the one that the next lines belong to, and the node that they are for.
    let (mut owner, mut current, mut origin) = ("", None, None);
    for line in text.lines().map(str::trim) {
        let (first, rest) =
            line.split_once([' ', '\t']).map_or((line, ""), |(first, rest)| (first, rest.trim()));
        let name = rest.split(',').next().unwrap_or_default();
        match (first, current) {
            (".section", _) => {
                owner = name.strip_prefix(".text.").unwrap_or_default();
                (current, origin) = (func_named(owner), None);
            }
            (".type", _) if rest.ends_with("@function") => {
                // A kernel's own copy of a function is `$kernel$function`.
                let copied = name.strip_prefix('$').and_then(|it| it.strip_prefix(owner)?.strip_prefix('$'));
                (current, origin) = (copied.and_then(func_named).or(func_named(owner)), None);
            }
            ("//##", _) => origin = rest.rsplit(' ').next().and_then(|it| lifted.nodes.get(it.parse().ok()?)),
            (_, Some(func)) if let Some(address) = address_in(first) => {
                let text = rest.trim_end_matches(';').trim_end().to_owned();
                listings.entry(func).or_default().push(SassLine { address: Some(address), text, origin });
            }
            (_, Some(func))
                if first.strip_suffix(':').is_some_and(|it| it.trim_start_matches(".text.") != owner) =>
            {
                listings.entry(func).or_default().push(SassLine {
                    address: None,
                    text: first.into(),
                    origin: None,
                });
            }
            _ => {}
        }
    }
    // A section is padded to its alignment, and ends in a label.
    for lines in listings.values_mut() {
        while lines.pop_if(|line| line.address.is_none() || line.text == "NOP").is_some() {}
    }
    listings
}

fn address_in(comment: &str) -> Option<u64> {
    u64::from_str_radix(comment.strip_prefix("/*")?.strip_suffix("*/")?, 16).ok()
}
