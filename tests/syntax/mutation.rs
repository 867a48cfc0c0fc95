//! Seeded damage to whole files. Nothing may panic, and what still parses must survive being rewritten.
//!
//! `PTXT_MUTATIONS` sets the number of runs.

use ptxt::syntax::{TokenKind, expand, format, parse_ptx, tokenize, tree_view};

use crate::{EVERYTHING, cases};

const INSERTIONS: &[&str] = &[
    " ",
    "\n",
    "\n\n",
    "\r\n",
    "/* c */",
    "/*\n*/",
    "// c\n",
    "\n// {\n",
    "\n# 1 \"f\"\n",
    "\u{a0}",
    "é",
    "\0",
    "\"",
    "/*",
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    "<",
    ">",
    ";",
    ",",
    ":",
    ".",
    "-",
    "+",
    "!",
    "%",
    "|",
    "=",
    "0",
    "_",
    "@",
    "@@DWARF",
    "WARP_SZ",
    "? 1 : 2",
];

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }
}

fn mutate(text: &mut String, random: &mut Random) {
    let spans: Vec<_> = tokenize(text).map(|token| token.span.range()).collect();
    if spans.is_empty() {
        return;
    }
    let (token, other) = (spans[random.below(spans.len())].clone(), spans[random.below(spans.len())].clone());
    let (anywhere, other) = (text.floor_char_boundary(random.below(text.len())), text[other].to_owned());
    let insertion = INSERTIONS[random.below(INSERTIONS.len())];
    match random.below(16) {
        0 => text.truncate(anywhere),
        1 => _ = text.remove(anywhere),
        2 => text.insert_str(anywhere, insertion),
        3 | 4 => text.replace_range(token, ""),
        5 | 6 => text.replace_range(token, &other),
        7 => text.replace_range(token.start..token.start + text[token.start..].find('\n').unwrap_or(0), ""),
        8..12 => text.insert_str(token.start, insertion),
        _ => text.insert_str(token.end, insertion),
    }
}

/// The tokens that formatting must keep exactly, and the number of the others.
fn essence(text: &str) -> Vec<&str> {
    let is_exact = |kind| {
        !matches!(kind, TokenKind::Comment | TokenKind::LineMarker | TokenKind::String | TokenKind::Raw)
    };
    tokenize(text).map(|token| if is_exact(token.kind) { token.text } else { "" }).collect()
}

/// Whether `text` parsed.
fn check(text: &str) -> bool {
    let expanded = expand(text, &["COUNT=3".parse().unwrap(), "TYPE=.f32".parse().unwrap()]);
    if let Ok(expanded) = &expanded {
        parse_ptx(expanded).unwrap_or_else(|error| panic!("{error}\n{text}"));
    }
    let module = match parse_ptx(text) {
        Ok(module) => module,
        Err(error) => {
            let labels =
                error.diagnostics().iter().flat_map(|found| found.related().iter().chain(found.primary()));
            labels.for_each(|label| assert!(text.get(label.span().range()).is_some(), "{error}\n{text}"));
            return false;
        }
    };
    let written = module.to_string();
    let reread = parse_ptx(&written).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert!(written.is_ascii() && reread.to_string() == written, "{text}");
    assert_eq!(tree_view(&reread).lines().count(), tree_view(&module).lines().count(), "{text}");
    let formatted = format(text).unwrap();
    assert!(essence(&formatted) == essence(text), "{text}");
    assert!(format(&formatted).unwrap() == formatted, "{text}");
    true
}

#[test]
fn damaged_files_are_refused_or_rewritten_faithfully() {
    let runs = std::env::var("PTXT_MUTATIONS").map_or(1500, |runs| runs.parse().unwrap());
    let mut seeds = vec![EVERYTHING.to_owned(); 3];
    seeds.extend(["format", "macros"].into_iter().flat_map(cases).map(|case| case.text().to_owned()));
    let (mut random, mut parsed) = (Random(1), 0);
    for _ in 0..runs {
        let mut text = seeds[random.below(seeds.len())].clone();
        (0..=random.below(3)).for_each(|_| mutate(&mut text, &mut random));
        parsed += usize::from(check(&text));
    }
    assert!((runs / 20..runs / 2).contains(&parsed), "{parsed} of {runs} parsed");
}
