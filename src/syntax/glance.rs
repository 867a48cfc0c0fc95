//! What a module is for and what it defines, read from as little of its text as can tell. Mistakes are passed over.

use memchr::memmem;

use super::{parse_outline, tokenize};
use crate::isa::{Arch, FuncKind, Version};

/// The `.version` and the architecture of the `.target`.
pub(crate) fn version_and_arch(text: &str) -> (Option<Version>, Option<Arch>) {
    /// The header comes first, and has no more.
    const HEADER_TOKENS: usize = 32;
    let words =
        || tokenize(text).filter(|token| !token.is_trivia()).take(HEADER_TOKENS).map(|token| token.text);
    let after = |directive| words().skip_while(move |&word| word != directive);
    let version = after(".version").nth(1).and_then(|number| {
        let (major, minor) = number.split_once('.')?;
        Some(Version::new(major.parse().ok()?, minor.parse().ok()?))
    });
    (version, after(".target").find_map(Arch::from_name))
}

/// The kernels and functions that have a body.
pub(crate) fn defined_funcs(text: &str) -> Vec<(FuncKind, &str)> {
    let find = |word: &str, end: usize| memmem::find(&text.as_bytes()[..end], word.as_bytes()).unwrap_or(end);
    // The tables before the first function can be most of a module. Within a comment there is no place to start.
    let first = find("/*", find(".func", find(".entry", text.len())));
    let start = text[..first].rfind('\n').map_or(0, |end| end + 1);
    let outline = parse_outline(&text[start..], &mut Vec::new());
    outline.functions().filter(|it| it.body.is_some()).map(|it| (it.kind, it.name.text)).collect()
}
