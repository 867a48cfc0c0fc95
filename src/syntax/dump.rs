//! Finds the modules between the banners of a `cuobjdump -ptx` dump.
//!
//! Text is a dump if its first line that is not blank is a banner, so other text costs one comparison.

use std::ops::Range;

use memchr::memmem;

use super::token::is_odd_space;

const BANNER: &str = "Fatbin ";
const PTX_BANNER: &str = "Fatbin ptx code:";
const ARCHIVE_MEMBER: &str = "member ";

/// Where each module stands, in whole lines; `None` if the text is not a dump.
pub(crate) fn module_ranges(text: &str) -> Option<Vec<Range<usize>>> {
    let first = text.trim_start_matches(is_odd_space);
    if !first.starts_with(BANNER) && !first.starts_with(ARCHIVE_MEMBER) {
        return None;
    }
    let first_offset = text.len() - first.len();
    let starts_line = |at: &usize| *at == first_offset || text.as_bytes()[at - 1] == b'\n';
    let mut banners: Vec<usize> = ([BANNER, ARCHIVE_MEMBER].iter())
        .flat_map(|word| memmem::find_iter(text.as_bytes(), word))
        .filter(starts_line)
        .filter(|&at| text[at..].lines().next().is_some_and(|line| line.trim_end().ends_with(':')))
        .collect();
    if banners.is_empty() {
        return None;
    }
    banners.sort_unstable();
    banners.push(text.len());
    let modules = banners.windows(2).filter(|pair| text[pair[0]..].starts_with(PTX_BANNER));
    Some(modules.map(|pair| pair[0] + banner_length(&text[pair[0]..pair[1]])..pair[1]).collect())
}

/// A banner's `key = value` lines go on until one that is blank, a comment or a directive.
fn banner_length(section: &str) -> usize {
    let is_banner = |line: &&str| line.starts_with(|first: char| first.is_ascii_alphabetic() || first == '=');
    section.split_inclusive('\n').take_while(is_banner).map(str::len).sum()
}
