//! `.IF`, `.ELIF`, `.ELSE` and `.ENDIF`.

use super::{Expanded, Expander, Origin, Piece, evaluate, joined, quote, significant};
use crate::syntax::TokenKind;

/// The open `.IF`s of one text or macro body, innermost last.
#[derive(Default)]
pub(super) struct Conditionals(Vec<Conditional>);

struct Conditional {
    origin: Origin,
    state: State,
    has_else: bool,
}

#[derive(Copy, Clone, PartialEq, Eq)]
enum State {
    /// No condition has held yet.
    Seeking,
    Taken,
    /// An earlier branch was taken, or all of it is inside one that is not.
    Done,
}

impl Conditionals {
    pub(super) fn is_taken(&self) -> bool {
        self.0.last().is_none_or(|open| open.state == State::Taken)
    }

    pub(super) fn innermost(&self) -> Option<Origin> {
        self.0.last().map(|open| open.origin)
    }
}

impl<'a> Expander<'a> {
    /// Acts on one of the four directives, and gives what follows it.
    pub(super) fn conditional<'p>(
        &mut self,
        open: &mut Conditionals,
        directive: &Piece<'a>,
        after: &'p [Piece<'a>],
    ) -> Expanded<&'p [Piece<'a>]> {
        let name = &*directive.text;
        let length = match name {
            ".IF" | ".ELIF" => {
                after.iter().take_while(|next| !next.starts_line() && next.text != ";").count()
            }
            _ => 0,
        };
        let (condition, mut rest) = after.split_at(length);
        while let Some((next, later)) = rest.split_first()
            && !next.starts_line()
            && (next.text == ";" || next.is_trivia())
        {
            rest = later;
        }
        if name == ".IF" {
            let state = if open.is_taken() { State::Seeking } else { State::Done };
            open.0.push(Conditional { origin: directive.origin, state, has_else: false });
        }
        let current = open
            .0
            .last_mut()
            .ok_or_else(|| self.error(directive.origin, format!("this `{name}` has no `.IF`")))?;
        if name == ".ENDIF" {
            open.0.pop();
            return Ok(rest);
        }
        if current.has_else {
            return Err(self.error(directive.origin, format!("`{name}` cannot follow `.ELSE`")));
        }
        current.has_else = name == ".ELSE";
        current.state = match current.state {
            State::Seeking if current.has_else || self.holds(directive, condition)? => State::Taken,
            State::Seeking => State::Seeking,
            State::Taken | State::Done => State::Done,
        };
        Ok(rest)
    }

    fn holds(&mut self, directive: &Piece<'a>, condition: &[Piece<'a>]) -> Expanded<bool> {
        let condition = self.decide_defined(condition);
        let condition = self.with_symbols(&condition)?;
        let condition = self.decide_membership(&condition)?;
        if let Some(name) =
            condition.iter().find(|piece| piece.kind == TokenKind::Name && piece.text != "WARP_SZ")
        {
            let error =
                self.error(name.origin, format!("{} is not a number or a defined symbol", quote(&name.text)));
            let mut known: Vec<_> = self.symbols.keys().collect();
            known.sort_unstable();
            return Err(error
                .with_help("define it with `-D NAME=VALUE`; compare names with `.in`")
                .suggest(&name.text, known));
        }
        let why = match evaluate(&joined(&condition)).map(|value| value.as_integer()) {
            Ok(Some(value)) => return Ok(value != 0),
            Ok(None) => "it must be an integer".into(),
            Err(error) => error.message().replace("the file ends", "the line ends"),
        };
        Err(self.error(directive.origin, format!("this condition cannot be evaluated: {why}")))
    }

    /// Replaces each `defined(NAME)` by 0 or 1.
    fn decide_defined(&self, condition: &[Piece<'a>]) -> Vec<Piece<'a>> {
        let mut decided: Vec<Piece> = Vec::new();
        for piece in significant(condition) {
            if let [.., keyword, open, name] = decided.as_slice()
                && (&*keyword.text, &*open.text, &*piece.text) == ("defined", "(", ")")
            {
                let answer = truth(keyword, self.symbols.contains_key(&*name.text));
                decided.splice(decided.len() - 3.., [answer]);
            } else {
                decided.push(piece.clone());
            }
        }
        decided
    }

    /// Replaces each `x .in {a, b}` by 0 or 1.
    fn decide_membership(&self, mut rest: &[Piece<'a>]) -> Expanded<Vec<Piece<'a>>> {
        let mut decided: Vec<Piece> = Vec::new();
        while let Some((piece, after)) = rest.split_first() {
            rest = after;
            if piece.text != ".in" {
                decided.push(piece.clone());
                continue;
            }
            let closing = match after.first().map(|open| &*open.text) {
                Some("{") => after.iter().position(|close| close.text == "}"),
                _ => None,
            };
            let (Some(sought), Some(closing)) = (decided.pop(), closing) else {
                return Err(self.error(piece.origin, "this test must have the form `x .in {a, b}`"));
            };
            // A sign belongs to the number, so that a negative argument is found.
            let is_negated = decided.last().is_some_and(|sign| sign.text == "-")
                && decided
                    .iter()
                    .nth_back(1)
                    .is_none_or(|before| before.kind == TokenKind::Punctuation && before.text != ")");
            let sign = if is_negated { decided.pop().map_or("", |_| "-") } else { "" };
            let sought_key = comparison_key(format!("{sign}{}", sought.text));
            let mut members = after[1..closing].split(|comma| comma.text == ",");
            decided.push(truth(&sought, members.any(|member| comparison_key(joined(member)) == sought_key)));
            rest = &after[closing + 1..];
        }
        Ok(decided)
    }
}

/// Integers compare by value, and all else by spelling.
fn comparison_key(text: String) -> Result<u64, String> {
    evaluate(&text).ok().and_then(|value| value.as_integer()).ok_or_else(|| text.trim().into())
}

fn truth<'a>(place: &Piece<'a>, holds: bool) -> Piece<'a> {
    Piece { kind: TokenKind::Integer, text: if holds { "1" } else { "0" }.into(), space: " ", ..*place }
}
