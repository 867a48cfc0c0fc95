//! Follows the `.reg` declarations of the output, so that arguments can be checked against typed parameters.

use rustc_hash::FxHashMap;

use super::Piece;
use crate::isa::ScalarType;
use crate::syntax::TokenKind;

/// The scalar registers in scope.
#[derive(Default)]
pub(super) struct Registers {
    /// How many braces are open.
    depth: usize,
    /// Each name, or prefix of a range, with its declarations, innermost last.
    by_name: FxHashMap<String, Vec<Declared>>,
    /// The names in order of declaration, with the depth of their scope.
    in_scope: Vec<(String, usize)>,
    reading: Reading,
}

struct Declared {
    /// `None` for a vector.
    ty: Option<ScalarType>,
    range: Option<u32>,
    depth: usize,
}

/// How far into a declaration the output is.
#[derive(Copy, Clone, Default)]
enum Reading {
    #[default]
    Nothing,
    Type,
    Names(Option<ScalarType>),
    Count(Option<ScalarType>),
}

/// `%r12` as `%r` and `12`.
pub(super) fn split_index(name: &str) -> (&str, &str) {
    name.split_at(name.trim_end_matches(|last: char| last.is_ascii_digit()).len())
}

impl Registers {
    pub(super) fn is_in_function(&self) -> bool {
        self.depth > 0
    }

    /// Takes note of the next token of the output.
    pub(super) fn observe(&mut self, piece: &Piece) {
        match (&*piece.text, self.reading) {
            ("{", _) => self.depth += 1,
            ("}", _) => self.leave_to(self.depth.saturating_sub(1)),
            (";" | ")" | ".param", _) => {
                self.reading = Reading::Nothing;
                if piece.text == ";" {
                    self.leave_to(self.depth); // Forgets the parameters of a function that has no body.
                }
            }
            (".reg", _) => self.reading = Reading::Type,
            (".v2" | ".v4", Reading::Type) => self.reading = Reading::Names(None),
            (text, Reading::Type) if let Some(ty) = ScalarType::from_name(text) => {
                self.reading = Reading::Names(Some(ty))
            }
            (name, Reading::Names(ty)) if piece.kind == TokenKind::Name => {
                let depth = self.depth.max(1); // Parameters belong to the body that follows.
                self.by_name.entry(name.into()).or_default().push(Declared { ty, range: None, depth });
                self.in_scope.push((name.into(), depth));
            }
            ("<", Reading::Names(ty)) => self.reading = Reading::Count(ty),
            (count, Reading::Count(ty)) => {
                let last = self.in_scope.last().and_then(|(name, _)| self.by_name.get_mut(name)?.last_mut());
                if let Some(last) = last {
                    last.range = Some(count.parse().unwrap_or(0));
                }
                self.reading = Reading::Names(ty);
            }
            _ => {}
        }
    }

    fn leave_to(&mut self, depth: usize) {
        self.depth = depth;
        while let Some((name, _)) = self.in_scope.pop_if(|(_, declared_depth)| *declared_depth > depth) {
            self.by_name.get_mut(&name).and_then(Vec::pop);
        }
    }

    /// The type of the scalar register `name`, if one is in scope.
    pub(super) fn type_of(&self, name: &str) -> Option<ScalarType> {
        let innermost = |name| self.by_name.get(name).and_then(|declarations| declarations.last());
        let (prefix, index) = split_index(name);
        let single = innermost(name).filter(|declared| declared.range.is_none());
        let in_range = innermost(prefix).filter(|declared| {
            declared.range.zip(index.parse::<u32>().ok()).is_some_and(|(count, index)| index < count)
        });
        in_range.into_iter().chain(single).max_by_key(|declared| declared.depth)?.ty
    }
}
