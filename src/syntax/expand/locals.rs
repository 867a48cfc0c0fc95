//! Finds the names that a macro's body declares, so that each use can have its own.

use rustc_hash::FxHashSet;

use super::Piece;
use super::registers::split_index;
use crate::isa::StateSpace;
use crate::syntax::TokenKind;

/// What a token of a body needs when the body is copied.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(super) enum Renaming {
    None,
    /// A label, a register or a variable of the body.
    Name,
    /// A range of the body such as the `%t` of `%t<4>`, or one of its members.
    Range,
}

/// How far into a statement the reader is.
#[derive(Copy, Clone, PartialEq, Eq)]
enum Within {
    Start,
    /// Just after `@` or `@!`.
    Guard,
    /// A directive that has no `;`.
    Line,
    /// Where the names of a declaration stand, or this deep in brackets or an initialiser.
    Declaration {
        depth: usize,
    },
    Other,
}

/// One [`Renaming`] for each piece of `body`. Opcodes keep their spelling, even if a label shares it.
pub(super) fn renamings(body: &[Piece]) -> Vec<Renaming> {
    let (mut names, mut ranges) = (FxHashSet::default(), FxHashSet::default());
    let mut is_opcode = vec![false; body.len()];
    let mut within = Within::Start;
    let mut tokens = body.iter().enumerate().filter(|(_, piece)| !piece.is_trivia()).peekable();
    let mut previous = "";
    while let Some((index, piece)) = tokens.next() {
        let (text, is_name) = (&*piece.text, piece.kind == TokenKind::Name);
        let next = tokens.peek().map_or("", |(_, next)| &next.text);
        if within == Within::Line && piece.starts_line() {
            within = Within::Start;
        }
        within = match (within, text) {
            (_, ";") | (Within::Start, "{" | "}" | ":" | ".ELSE" | ".ENDIF") => Within::Start,
            (Within::Start, "@") | (Within::Guard, "!") => Within::Guard,
            (Within::Guard, _) => Within::Start,
            (Within::Start, ".IF" | ".ELIF" | ".loc" | ".loc_intermediate") => Within::Line,
            (Within::Start, _) if is_name && next == ":" => {
                names.insert(text);
                Within::Start
            }
            (Within::Start, _) if text == ".align" || StateSpace::from_name(text).is_some() => {
                Within::Declaration { depth: 0 }
            }
            (Within::Start, _) => {
                is_opcode[index] = true;
                Within::Other
            }
            (Within::Declaration { depth }, "[" | "(" | "{") => Within::Declaration { depth: depth + 1 },
            (Within::Declaration { depth }, "]" | ")" | "}") => {
                Within::Declaration { depth: depth.saturating_sub(1) }
            }
            (Within::Declaration { depth: 0 }, _)
                if is_name && (previous == "," || (previous.starts_with('.') && previous != ".align")) =>
            {
                if next == "<" { &mut ranges } else { &mut names }.insert(text);
                within
            }
            _ => within,
        };
        previous = text;
    }
    let renaming = |(piece, is_opcode): (&Piece, bool)| match &*piece.text {
        _ if is_opcode => Renaming::None,
        name if names.contains(name) => Renaming::Name,
        name if ranges.contains(split_index(name).0) => Renaming::Range,
        _ => Renaming::None,
    };
    body.iter().zip(is_opcode).map(renaming).collect()
}
